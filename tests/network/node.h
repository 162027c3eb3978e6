/* One socket on the public API, driven a line at a time by nodes.py. */
#ifndef NETWORK_NODE_H
#define NETWORK_NODE_H

#include <glib.h>
#include <pgm/ext.h>
#include <pthread.h>
#include <stdatomic.h>

enum { MAX_STREAMS = 16, MAX_EVENTS = 256, MAX_ARRIVALS = 65536 };

/* Messages are numbered from 0 by each sender. */
typedef struct stream {
    pgm_tsi_t tsi;
    uint64_t next;
} stream;

/* What the threads saw, under node.lock. */
typedef struct tally {
    uint64_t sent;
    bool is_sending;
    char send_error[256];
    uint64_t received;
    uint64_t corrupt;
    uint64_t backwards; /* duplicated or out of order */
    stream streams[MAX_STREAMS];
    size_t stream_count;
    struct pgm_event events[MAX_EVENTS];
    size_t event_count;
    uint64_t arrivals[MAX_ARRIVALS];
} tally;

typedef struct node {
    pgm_sock_t *sock;
    pthread_mutex_t lock;
    tally tally;

    pthread_t sender;
    bool has_sender;
    atomic_uint_fast64_t to_send;
    size_t shortest;
    size_t longest;

    pthread_t reader;
    bool has_reader;
    unsigned read_pause_us;
} node;

/* `where` is an endpoint, or a libpgm network string and options as in "eth0;239.1.1.1?ttl=2". */
pgm_sock_t *open_socket(const char *where, int roles, pgm_error_t **error);

/* The threads. Each takes the node. */
void *send_messages(void *argument);
void *read_messages(void *argument);

/* Each prints one line of JSON. */
void print_report(node *self);
void print_arrivals(node *self);
void print_outcome(bool succeeded, const char *why);

#endif
