/* Reads a link's datagrams in batches, and makes sense of what the kernel says about each. */
#ifndef PGM_LINK_UDP_READER_H
#define PGM_LINK_UDP_READER_H

#include "link/link.h"

enum { PGM_MAX_SIDE_INPUTS = 3 };

typedef struct pgm_input {
    int fd;
    uint16_t port;
    bool has_ip_header;
    bool hears_every_address; /* of this host, however many links do */
    bool hears_all_groups;
    uint32_t drops; /* the kernel's count, as last seen */
} pgm_input;

typedef struct pgm_reader pgm_reader;
struct pgm_reader {
    pgm_input data;                       /* fd -1 if there is none */
    pgm_input sides[PGM_MAX_SIDE_INPUTS]; /* where only requests arrive */
    unsigned side_count;
    bool was_data_drained; /* set by each read that leaves `data` empty */

    /* Whether the protocol is to see a datagram that came in on the interface with this index. */
    bool (*admit)(pgm_reader *self, pgm_input *input, pgm_incoming *datagram, uint32_t interface);
    struct pgm_socket_stats *stats;
    uint8_t path;
    struct pgm_slots *slots;
};

/* Leaves it with no inputs. False when out of memory. */
bool pgm_reader_init(pgm_reader *reader);

void pgm_reader_close_inputs(pgm_reader *reader);

/* Closes the inputs too. */
void pgm_reader_free(pgm_reader *reader);

/* Has the kernel describe each datagram of a socket of this family as the reader needs. */
void pgm_input_prepare(const pgm_input *input, int family, const pgm_config *config);

/* Has the kernel give an IPv4 socket every group of the host, to be filtered here. Then no packet
 * is for just one socket of the port, and so none goes astray. */
void pgm_input_hear_all_groups(pgm_input *input);

pgm_arrivals pgm_reader_read(pgm_reader *reader, bool is_spinning);

/* As a link's count_drops(). */
void pgm_reader_count_drops(pgm_reader *reader);

#endif
