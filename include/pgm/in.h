/* group_req, group_source_req and group_filter (RFC 3678), which the C library defines. */
#ifndef PGM_IN_H
#define PGM_IN_H

#include <netinet/in.h>
#include <sys/socket.h>

#include <pgm/types.h>

#endif
