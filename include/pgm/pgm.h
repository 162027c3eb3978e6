/* The whole libpgm 5.3 interface. <pgm/ext.h> has what pgmcast adds to it. */
#ifndef PGM_PGM_H
#define PGM_PGM_H

#include <pgm/atomic.h>
#include <pgm/engine.h>
#include <pgm/error.h>
#include <pgm/gsi.h>
#include <pgm/if.h>
#include <pgm/macros.h>
#include <pgm/mem.h>
#include <pgm/messages.h>
#include <pgm/msgv.h>
#include <pgm/packet.h>
#include <pgm/skbuff.h>
#include <pgm/socket.h>
#include <pgm/time.h>
#include <pgm/tsi.h>
#include <pgm/types.h>
#include <pgm/version.h>

#endif
