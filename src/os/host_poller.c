/* Descriptors are scarce, keeping one true costs system calls, and a socket inside an epoll set
 * costs its sender time with every packet. So each is opened only when it is asked for, and one,
 * the bell, stands for the timer and for most signals. */
#include "os/host_poller.h"

#include "base/numbers.h"
#include "os/clock.h"
#include "os/system.h"
#include "os/thread.h"
#include "os/wakers.h"

#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>

#define BIT(name) (1U << PGM_FD_##name)
#define RINGING (BIT(PENDING) | BIT(STOP) | BIT(REVIEW))
#define RESULTS (BIT(PENDING) | BIT(STOP))
#define LONGEST_SLEEP_WITHOUT_WAKER (10 * PGM_MS)

typedef struct host_poller {
    pgm_poller public;
    pgm_wakers *wakers;
    _Atomic(pgm_waker *) last_waker;
    atomic_uint sleepers;
    int repair_flag;
    int ack_flag;
    atomic_int result_flag;
    int everything; /* an epoll set */
    bool receives_by_set;
    atomic_int bell;

    pthread_mutex_t mutex; /* for the rest, which news of an interface reaches from any thread */
    uint64_t deadline;
    bool is_ringing;
    uint64_t bell_deadline;
    pgm_node timekeepers;
} host_poller;

static host_poller *host_of(pgm_poller *poller)
{
    return (host_poller *)poller;
}

static uint64_t read_now(pgm_poller *poller)
{
    (void)poller;
    return pgm_clock_read(CLOCK_MONOTONIC);
}

static uint64_t read_wall_clock(pgm_poller *poller)
{
    (void)poller;
    return pgm_clock_read(CLOCK_REALTIME);
}

static pgm_clock_state read_clock_state(pgm_poller *poller, bool is_wanted)
{
    (void)poller;
    return (pgm_clock_state){ pgm_clock_host(), pgm_clock_is_synchronised(is_wanted) };
}

static void update_bell(host_poller *self)
{
    if (self->bell < 0)
        return;
    if (!(self->public.raised & RINGING) &&
        (self->is_ringing || self->bell_deadline != self->deadline)) {
        pgm_timer_set(self->bell, self->bell_deadline = self->deadline);
        self->is_ringing = false;
    }
    /* Looked at again, since a signal handler may have rung just before that silenced it. */
    if ((self->public.raised & RINGING) && !self->is_ringing) {
        pgm_timer_ring(self->bell);
        self->is_ringing = true;
    }
}

static uint64_t deadline_to_keep(host_poller *self)
{
    return self->public.raised & BIT(REVIEW) ? 1 : self->deadline;
}

static void tell_timekeepers(host_poller *self)
{
    const pgm_node *keepers = &self->timekeepers;
    for (pgm_node *node = pgm_chain_first(keepers); node; node = pgm_chain_after(keepers, node)) {
        pgm_timekeeper *keeper = PGM_OWNER(node, pgm_timekeeper, node);
        keeper->set_timer(keeper, deadline_to_keep(self));
    }
}

void pgm_host_poller_add_timekeeper(pgm_poller *poller, pgm_timekeeper *keeper)
{
    host_poller *self = host_of(poller);
    pthread_mutex_lock(&self->mutex);
    pgm_chain_append(&self->timekeepers, &keeper->node);
    keeper->set_timer(keeper, deadline_to_keep(self));
    pthread_mutex_unlock(&self->mutex);
}

void pgm_host_poller_remove_timekeeper(pgm_poller *poller, pgm_timekeeper *keeper)
{
    host_poller *self = host_of(poller);
    pthread_mutex_lock(&self->mutex);
    pgm_node_remove(&keeper->node);
    pthread_mutex_unlock(&self->mutex);
}

static void set_timer(pgm_poller *poller, uint64_t deadline)
{
    host_poller *self = host_of(poller);
    pthread_mutex_lock(&self->mutex);
    if (deadline != self->deadline) {
        self->deadline = deadline;
        update_bell(self);
        tell_timekeepers(self);
    }
    pthread_mutex_unlock(&self->mutex);
}

static void set_flag(int flag, bool is_raised)
{
    eventfd_t count = 1;
    if (flag >= 0)
        (void)(is_raised ? eventfd_write(flag, count) : eventfd_read(flag, &count));
}

/* Looks again after clearing, since a signal handler may raise PGM_FD_STOP at any moment. */
static void show_result(host_poller *self, bool is_raised)
{
    if (!is_raised)
        set_flag(self->result_flag, false);
    if (self->public.raised & RESULTS)
        set_flag(self->result_flag, true);
}

static void show_signal(host_poller *self, pgm_descriptor which, bool is_raised)
{
    if (which == PGM_FD_REPAIR || which == PGM_FD_ACK) {
        set_flag(which == PGM_FD_ACK ? self->ack_flag : self->repair_flag, is_raised);
    } else if (which == PGM_FD_STOP && is_raised) {
        if (self->bell >= 0)
            pgm_timer_ring(self->bell);
    } else if (which == PGM_FD_REVIEW || (self->bell >= 0 && (RINGING >> which & 1))) {
        pthread_mutex_lock(&self->mutex);
        self->is_ringing |= which == PGM_FD_STOP; /* it was rung without the lock */
        update_bell(self);
        if (which == PGM_FD_REVIEW)
            tell_timekeepers(self);
        pthread_mutex_unlock(&self->mutex);
    }
}

static void set_signal(pgm_poller *poller, pgm_descriptor which, bool is_raised)
{
    host_poller *self = host_of(poller);
    const unsigned bit = 1U << which;
    const unsigned before =
        is_raised ? atomic_fetch_or(&poller->raised, bit) : atomic_fetch_and(&poller->raised, ~bit);
    if (((before & bit) != 0) == is_raised)
        return;
    const int reason = errno; /* this may be a signal handler */
    if (is_raised && self->sleepers > 0)
        pgm_wakers_wake(self->wakers, self, bit);
    show_signal(self, which, is_raised);
    if (bit & RESULTS)
        show_result(self, is_raised);
    errno = reason;
}

static void sleep_on(struct pollfd *polled, unsigned count, uint64_t deadline)
{
    if (deadline == PGM_NEVER) {
        (void)ppoll(polled, count, NULL, NULL);
        return;
    }
    const uint64_t now = pgm_clock_read(CLOCK_MONOTONIC);
    const struct timespec span = pgm_to_timespec(deadline > now ? deadline - now : 0);
    (void)ppoll(polled, count, &span, NULL);
}

static void wait_for(pgm_poller *poller, unsigned descriptors, uint64_t deadline)
{
    enum { WAKER, NEWS, OUTPUT, INPUTS };
    host_poller *self = host_of(poller);
    const pgm_poll_set *links = &poller->links;
    const unsigned signals = descriptors | BIT(STOP) | BIT(REVIEW);
    pgm_waker *waker = pgm_wakers_borrow(self->wakers, self->last_waker, self, signals);
    if (waker)
        atomic_store_explicit(&self->last_waker, waker, memory_order_release);
    else
        deadline = pgm_min(deadline, read_now(poller) + LONGEST_SLEEP_WITHOUT_WAKER);

    struct pollfd polled[INPUTS + PGM_MAX_INPUTS] = {
        [WAKER] = { waker ? waker->fd : -1, POLLIN, 0 },
        [NEWS] = { descriptors & BIT(REVIEW) ? links->interface_news : -1, POLLIN, 0 },
        [OUTPUT] = { descriptors & BIT(SEND) ? links->output : -1, POLLOUT, 0 },
    };
    for (unsigned i = 0; i < links->input_count; i++)
        polled[INPUTS + i] = (struct pollfd){ links->inputs[i], POLLIN, 0 };

    /* Either set_signal() sees the sleeper and wakes it, or the signal is seen here. */
    self->sleepers++;
    errno = 0;
    if (!(poller->raised & signals))
        sleep_on(polled, INPUTS + links->input_count, deadline);
    const int reason = errno;
    self->sleepers--;
    if (waker)
        pgm_waker_return(waker, polled[WAKER].revents);
    if (polled[NEWS].revents)
        set_signal(poller, PGM_FD_REVIEW, true);
    errno = reason;
}

static int open_bell(host_poller *self)
{
    if (self->bell < 0) {
        pthread_mutex_lock(&self->mutex);
        self->bell = pgm_timer_open();
        update_bell(self);
        pthread_mutex_unlock(&self->mutex);
    }
    return self->bell;
}

static int open_flag(host_poller *self, int *flag, pgm_descriptor which)
{
    if (*flag < 0)
        *flag = eventfd(pgm_poller_is_raised(&self->public, which), EFD_NONBLOCK | EFD_CLOEXEC);
    return *flag;
}

static int open_result(host_poller *self)
{
    if (self->result_flag < 0) {
        self->result_flag = eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC);
        show_result(self, true);
    }
    return self->result_flag;
}

static bool watch(int set, int fd)
{
    return fd >= 0 &&
           epoll_ctl(set, EPOLL_CTL_ADD, fd, &(struct epoll_event){ .events = EPOLLIN }) == 0;
}

/* News of interfaces stays out: the kernel lets one descriptor into only 500 nested sets. */
static int open_everything(host_poller *self)
{
    const pgm_poll_set *links = &self->public.links;
    if (self->everything >= 0)
        return self->everything;
    self->everything = epoll_create1(EPOLL_CLOEXEC);
    bool is_whole = self->everything >= 0 && watch(self->everything, open_bell(self));
    for (unsigned i = 0; is_whole && i < links->input_count; i++)
        is_whole = watch(self->everything, links->inputs[i]);
    if (!is_whole)
        pgm_close_descriptor(&self->everything);
    return self->everything;
}

/* A source's program polls for output too, and libzmq needs each descriptor to be distinct. */
static bool lends_inputs(const pgm_poller *poller)
{
    return poller->links.input_count <= poller->lendable_inputs &&
           (poller->lendable_inputs == 1 || poller->links.inputs[0] != poller->links.output);
}

static int descriptor(pgm_poller *poller, pgm_descriptor which)
{
    host_poller *self = host_of(poller);
    switch (which) {
    case PGM_FD_SEND:
        return poller->links.output;
    case PGM_FD_ACK:
        return open_flag(self, &self->ack_flag, which);
    case PGM_FD_REPAIR:
        return lends_inputs(poller) && poller->links.input_count > 1
                   ? poller->links.inputs[1]
                   : open_flag(self, &self->repair_flag, which);
    case PGM_FD_RECEIVE:
        self->receives_by_set |= !poller->polls_each_input || !lends_inputs(poller);
        return self->receives_by_set ? open_everything(self) : poller->links.inputs[0];
    case PGM_FD_RESULT:
        return open_result(self);
    case PGM_FD_ANY:
        return open_everything(self);
    default:
        return open_bell(self);
    }
}

static void watch_also(pgm_poller *poller, pgm_poller *other)
{
    for (unsigned i = 0; i < other->links.input_count; i++)
        poller->links.inputs[poller->links.input_count++] = other->links.inputs[i];
}

static void destroy(pgm_poller *poller)
{
    host_poller *self = host_of(poller);
    int bell = self->bell;
    int result = self->result_flag;
    pgm_close_descriptor(&result);
    pgm_close_descriptor(&self->everything);
    pgm_close_descriptor(&self->repair_flag);
    pgm_close_descriptor(&self->ack_flag);
    pgm_close_descriptor(&bell);
    pgm_wakers_put(self->wakers);
    free(self);
}

pgm_poller *pgm_host_poller_new(pgm_error_t **error)
{
    static const pgm_poller_ops ops = { .now = read_now,
                                        .wall_clock = read_wall_clock,
                                        .clock_state = read_clock_state,
                                        .wait = wait_for,
                                        .set_timer = set_timer,
                                        .signal = set_signal,
                                        .descriptor = descriptor,
                                        .watch_also = watch_also,
                                        .destroy = destroy };
    host_poller *self = calloc(1, sizeof *self);
    if (!self || !(self->wakers = pgm_wakers_get())) {
        pgm_system_fail(error, "cannot make a socket");
        free(self);
        return NULL;
    }
    self->public.ops = &ops;
    self->public.seed = pgm_random_seed();
    self->bell = self->everything = self->repair_flag = self->ack_flag = -1;
    self->result_flag = -1;
    self->deadline = self->bell_deadline = PGM_NEVER;
    pgm_mutex_init(&self->mutex);
    pgm_chain_init(&self->timekeepers);
    return &self->public;
}
