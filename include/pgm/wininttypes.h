/* For programs that include libpgm's stand-in for <inttypes.h>. */
#ifndef PGM_WININTTYPES_H
#define PGM_WININTTYPES_H

#include <inttypes.h>

#endif
