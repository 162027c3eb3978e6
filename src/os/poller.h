/* A socket's clock, its way to sleep, and the descriptors that its program polls: the host's, or
 * the simulator's.
 *
 * Calls come under the socket's lock, but for wait(), which several threads may be in, and raising
 * PGM_FD_REVIEW, PGM_FD_STOP or PGM_FD_WAKE_*. All but the first are safe in a signal handler. */
#ifndef PGM_OS_POLLER_H
#define PGM_OS_POLLER_H

#include "base/clock_state.h"
#include "base/datagram.h"

#include <stdatomic.h>

/* Signals are flags that hold from signal(true) to signal(false). A descriptor is the same for the
 * socket's life. It may be readable for more than it says here, but only if a receive call would
 * then make progress. */
typedef enum pgm_descriptor {
    PGM_FD_PENDING, /* signal: a receive call has something to return; readable for the timer too */
    PGM_FD_REPAIR,  /* signal: repairs can go out */
    PGM_FD_ACK,     /* signal: congestion or flow control lets data through */
    PGM_FD_STOP,    /* signal: ends every wait() */
    PGM_FD_REVIEW,  /* signal: an interface has changed; ends every wait(), and acts as the timer */
    PGM_FD_WAKE_READER, /* signals: each ends a wait() that asks for it, and shows nowhere */
    PGM_FD_WAKE_WRITER,
    PGM_FD_RECEIVE, /* this or PGM_FD_REPAIR is readable when a link has packets */
    PGM_FD_ANY,     /* readable for packets, the timer, PGM_FD_PENDING, _STOP and _REVIEW */
    PGM_FD_RESULT,  /* readable for the signals PGM_FD_PENDING and _STOP, and nothing else */
    PGM_FD_SEND     /* writable when the first link would not say PGM_SEND_FULL */
} pgm_descriptor;

enum { PGM_MAX_INPUTS = 3 * PGM_MAX_PATHS + 2 };

/* The descriptors of a socket's links. */
typedef struct pgm_poll_set {
    int inputs[PGM_MAX_INPUTS];
    unsigned input_count;
    int output;
    int interface_news; /* the whole process's; -1 if no link follows an interface */
} pgm_poll_set;

typedef struct pgm_poller pgm_poller;

typedef struct pgm_poller_ops {
    uint64_t (*now)(pgm_poller *self);
    uint64_t (*wall_clock)(pgm_poller *self); /* microseconds since 1970 */

    /* `is_wanted`: the socket's own options call for it, and not only a packet. */
    pgm_clock_state (*clock_state)(pgm_poller *self, bool is_wanted);

    /* Sleeps until the deadline, a packet, PGM_FD_STOP, PGM_FD_REVIEW or one of `descriptors`, a
     * set of 1 << PGM_FD_PENDING, _ACK, _WAKE_* and _SEND. With 1 << PGM_FD_REVIEW it also watches
     * for news of interfaces, and raises that signal for any. May return early, and leaves EINTR in
     * errno if that was for a signal handler. The timer does not end it. */
    void (*wait)(pgm_poller *self, unsigned descriptors, uint64_t deadline);

    /* The timer is due from this time until it is set again. */
    void (*set_timer)(pgm_poller *self, uint64_t deadline);
    void (*signal)(pgm_poller *self, pgm_descriptor which, bool is_raised);

    /* Opens it if need be, and so may return -1 with errno set. */
    int (*descriptor)(pgm_poller *self, pgm_descriptor which);

    /* From now on the packets of the other's links count as this one's. Before the first wait() or
     * descriptor(), and once. */
    void (*watch_also)(pgm_poller *self, pgm_poller *other);

    /* Changes nothing that a parent process shares after fork. */
    void (*destroy)(pgm_poller *self);
} pgm_poller_ops;

struct pgm_poller {
    const pgm_poller_ops *ops;
    uint64_t seed;      /* for all of the socket's random numbers */
    atomic_uint raised; /* 1 << pgm_descriptor, for each signal */

    /* The owner sets these once, before the first wait() or descriptor(). */
    pgm_poll_set links;
    /* How many of PGM_FD_RECEIVE and PGM_FD_REPAIR the program has a use for. If that is enough,
     * they can be the links' own descriptors, and cost none. */
    unsigned lendable_inputs;

    /* The program is sure to poll both, and PGM_FD_PENDING. If it is not by the time that it first
     * asks for PGM_FD_RECEIVE, that is PGM_FD_ANY for good. */
    bool polls_each_input;
};

static inline bool pgm_poller_is_raised(pgm_poller *poller, pgm_descriptor which)
{
    return atomic_load_explicit(&poller->raised, memory_order_relaxed) >> which & 1;
}

#endif
