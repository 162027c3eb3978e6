/* A way to carry messages. pgmperf has pgmcast and plain UDP; the benchmark adds other libraries,
 * so that all are driven and checked by the same code. Failures end the program with a message. */
#ifndef PGMPERF_LINK_H
#define PGMPERF_LINK_H

#include "report.h"

#include <stddef.h>
#include <sys/uio.h>

enum { LINK_SENDS = 1, LINK_RECEIVES = 2 };
enum { LINK_SEND_BATCH = 64, LINK_RECEIVE_BATCH = 256, LINK_WAIT_MS = 100 };

struct arrival {
    const void *data; /* lasts until the next receive */
    size_t length;
    uint64_t source; /* tells senders apart */
};

struct link {
    /* Sends up to LINK_SEND_BATCH messages and returns how many: fewer only if tool_stopping(). */
    size_t (*send)(struct link *self, const struct iovec *messages, size_t count);

    /* Waits about LINK_WAIT_MS at most, and returns up to LINK_RECEIVE_BATCH messages. */
    size_t (*receive)(struct link *self, struct arrival *arrivals);

    /* The rest may be NULL. */

    /* Does the protocol's own work, while a sender spins until its next message is due. */
    void (*serve)(struct link *self);

    /* Sends what is held back and stays for repairs. */
    void (*finish)(struct link *self);

    void (*describe)(struct link *self, struct report *report);
    void (*close)(struct link *self);

    /* Labels the messages of each send call with the next of so many topics. */
    void (*use_topics)(struct link *self, unsigned count);

    bool is_unreliable;

    /* If set, a gap may still be filled after a stream's END, until sources_done counts it. */
    bool tracks_sources;
    unsigned sources_done;
};

typedef struct link *link_opener(const char *endpoint, int roles);

link_opener link_open_pgm;
link_opener link_open_udp;

#endif
