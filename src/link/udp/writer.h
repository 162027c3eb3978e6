/* Hands packets for one address to the kernel in as few system calls as it allows.
 *
 * A run is a series of packets of one length, of which the last may be shorter. It crosses the
 * network stack as one message, and UDP_SEGMENT cuts it up again as late as possible. */
#ifndef PGM_LINK_UDP_WRITER_H
#define PGM_LINK_UDP_WRITER_H

#include "link/link.h"

typedef struct pgm_writer {
    int fd;
    int family;
    bool can_segment;
    const pgm_config *config;
    struct pgm_socket_stats *stats;
    const char *interface_name;
    struct pgm_write_batch *batch;
} pgm_writer;

typedef struct pgm_target {
    pgm_addr address;
    pgm_addr local;    /* to send from; AF_UNSPEC: the socket's address, or the kernel's choice */
    bool is_connected; /* the socket is connected to it */
} pgm_target;

/* Leaves it with no descriptor. False when out of memory. */
bool pgm_writer_init(pgm_writer *writer);

/* Closes the descriptor too. */
void pgm_writer_free(pgm_writer *writer);

/* Ignores the packets' own `to`. Returns how many are dealt with; if that is not all, errno says
 * why. */
size_t pgm_writer_send(pgm_writer *writer, const pgm_target *target, const pgm_outgoing *packets,
                       size_t count);

#endif
