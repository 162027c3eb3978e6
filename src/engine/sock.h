/* The socket, which joins the protocol to its links, and what the files of this layer share.
 *
 * One lock guards it all, and is released only while a call sleeps. Functions here expect it to be
 * held, unless they say otherwise. Each public call ends with pgm_sock_settle(), which leaves the
 * descriptors and the timer telling the truth. */
#ifndef PGM_ENGINE_SOCK_H
#define PGM_ENGINE_SOCK_H

#include "base/log.h"
#include "engine/batcher.h"
#include "engine/control.h"
#include "engine/spinner.h"
#include "engine/world.h"
#include "link/links.h"
#include "os/key_file.h"
#include "protocol/receive/receiver.h"
#include "protocol/send/source.h"
#include "seal/seal.h"
#include "wire/catch_up.h"

#include <pgm/ext.h>
#include <pthread.h>
#include <stdatomic.h>

/* A membership that waits for the bind. */
typedef struct pgm_early_membership {
    pgm_node link;
    pgm_membership request;
    pgm_addr sources[];
} pgm_early_membership;

typedef struct pgm_keeper pgm_keeper;
typedef struct pgm_catching_up pgm_catching_up;
typedef struct pgm_replay_server pgm_replay_server;

struct pgm_sock_t {
    pthread_mutex_t mutex;
    pthread_cond_t changed; /* a sender's turn came, or a blocked call ended */
    atomic_uint contenders;
    atomic_uint references;
    atomic_bool is_interrupted;
    atomic_bool bundles; /* it is worth trying pgm_send_into_bundle() */
    unsigned generation; /* of the process that made it */
    pgm_node in_registry;
    bool takes_turns;

    pgm_stage stage;
    bool is_closing;
    bool has_joined;
    int family;
    pgm_world *world;
    pgm_poller *poller;
    pgm_link_factory *link_factory; /* until the bind */
    pgm_links links;
    void *service;
    void *news_service;
    pgm_source *source;
    pgm_receiver *receiver;
    pgm_sizes sizes;
    pgm_node early_memberships;
    uint64_t stepped_at;
    uint64_t wall_read_at;
    uint64_t clock_state_due;
    uint64_t links_reviewed_at;
    uint64_t kernel_drops;
    unsigned unlisted_inputs; /* a bit for each link that has one */
    bool has_slept;           /* since the last step, so any input may be what woke it */

    /* Sealing */
    pgm_key_file *key_file; /* from the bind on, or NULL */
    pgm_seal *seal;         /* then set whenever the socket is connected */
    uint64_t keys_reviewed_at;
    bool was_seal_wasted;

    /* Journal */
    pgm_keeper *keeper;          /* or NULL */
    const char *journal_failure; /* the keeper's; why sends fail for now, or NULL */

    /* Catching up. An inner socket has the same of these as its owner, which frees them. */
    pgm_catching_up *catching_up;
    pgm_replay_server *server;
    uint64_t refers_at; /* to that server */

    /* Output */
    pgm_batcher batcher;
    pthread_t sender;    /* that the batcher last looked at */
    uint64_t idle_after; /* so many messages */
    size_t run_packets;  /* that fill a run, if they are of this size */
    size_t run_packet_size;
    pgm_send_result blockage; /* PGM_SENT if there is none */
    uint64_t retry_at;
    uint64_t link_down_at;
    uint64_t path_mtu_told_at;
    bool lost_data_to_mtu;  /* and the program has yet to be told */
    uint64_t passed_at;     /* when the firewall last let a packet out */
    uint64_t data_refusals; /* by the firewall, since it last let data or a repair out */
    bool has_passed_data;
    uint64_t linger_began;
    bool is_finished;
    bool finished_well;
    char *finish_failure; /* for a later call to say again; or NULL */

    /* Senders take turns, so that no message enters between the fragments of another. */
    unsigned next_turn;
    unsigned current_turn;
    pgm_admission refusal;
    uint64_t refused_at;
    bool is_send_asleep; /* and can be woken, unlike a stream that is ending */
    bool can_resume;
    bool told_resume;
    uint64_t resumable_at;
    bool is_polled;      /* the program has fetched a descriptor for input */
    bool wants_resume;   /* the program polls pgm_fd() */
    bool awaits_results; /* it polls PGM_FD_RESULT, and leaves all packets to the service thread */
    bool is_behind;      /* that thread found results still waiting, and some have ever since */

    /* Input */
    unsigned readers; /* blocked in a receive call */
    pgm_spinner spinner;
    bool is_spinning;
    uint64_t taken_at_clock;
    bool repeats_reset; /* for good with abort-on-reset; once if the report could not be made */
    struct pgm_event last_event;

    /* Readiness */
    uint64_t reader_wakes_at; /* PGM_NEVER unless such a call sleeps */
    uint64_t writer_wakes_at;
    unsigned sleepers;
    uint64_t attended_at;     /* when the program last did the service thread's work */
    bool service_stands_back; /* it watches only the timer, which must call it back */
    uint64_t timer_at;
    uint64_t timer_set_at;
    unsigned raised;       /* a bit for each pgm_descriptor */
    bool has_shown_input;  /* PGM_FD_PENDING has risen for what waits to be received, */
    bool has_shown_resume; /* and for the send that can go on */

    pgm_config config;
    pgm_context context;
};

/* Sets pgm_last_error() and returns PGM_IO_STATUS_ERROR. */
static inline int pgm_refuse(const char *reason)
{
    pgm_fail("%s", reason);
    return PGM_IO_STATUS_ERROR;
}

/* NULL unless it is the program's socket, is connected, and catches up. */
static inline pgm_catching_up *pgm_sock_catching_up(const pgm_sock_t *sock)
{
    return sock->receiver && sock->receiver->splice ? sock->catching_up : NULL;
}

/* lock.c */

void pgm_sock_lock(pgm_sock_t *sock);

bool pgm_sock_try_lock(pgm_sock_t *sock);

/* False if a call still holds the lock after a moment. */
bool pgm_sock_lock_unless_busy(pgm_sock_t *sock);

/* pgm_sock_enter() for calls that need a connected socket, and one that receives. */
bool pgm_sock_enter_connected(pgm_sock_t *sock);
bool pgm_sock_enter_receiver(pgm_sock_t *sock);

/* Lets threads that wait for the lock have it. */
void pgm_sock_give_way(pgm_sock_t *sock);

static inline bool pgm_sock_is_stopping(pgm_sock_t *sock)
{
    return sock->is_closing || atomic_load_explicit(&sock->is_interrupted, memory_order_relaxed);
}

/* registry.c; none of these wants the socket's lock */

extern unsigned pgm_process_generation;

void pgm_registry_add(pgm_sock_t *sock);
void pgm_registry_remove(pgm_sock_t *sock);

/* Of sockets that take turns to look for news of interfaces. Removing one ends its turns. */
void pgm_registry_add_turn(pgm_sock_t *sock);
unsigned pgm_registry_turns(void);

/* For when libcrypto ends before the sockets do: sends what they hold, and stops their sealing. */
void pgm_registry_end_sealing(void);

/* Takes out a socket that has the habit closes_at_shutdown, or returns NULL. */
pgm_sock_t *pgm_registry_take_for_shutdown(void);

static inline bool pgm_sock_is_inherited(const pgm_sock_t *sock)
{
    return sock->generation != pgm_process_generation;
}

/* step.c */

/* A socket that is stepping anyway looks this often for news of its interfaces. */
#define PGM_REVIEW_INTERVAL (10 * PGM_MS)

void pgm_sock_read_clock(pgm_sock_t *sock);

/* Tells the receiver if the kernel has dropped packets since the last call, and returns that. */
static inline bool pgm_sock_note_drops(pgm_sock_t *sock)
{
    if (sock->context.stats->kernel_drops == sock->kernel_drops)
        return false;
    sock->kernel_drops = sock->context.stats->kernel_drops;
    sock->receiver->kernel_dropped_at = sock->context.now;
    return true;
}

/* Fires the timers that are due and sends what they and the packets read have called for. */
void pgm_sock_run(pgm_sock_t *sock);

/* Reads the clock and all that the links hold, and runs nothing. */
void pgm_sock_drain(pgm_sock_t *sock);

/* Reads packets and the clock, then runs. Returns true if the kernel may hold more. */
bool pgm_sock_step(pgm_sock_t *sock);

/* The same, by a program that will soon be back, so that the service thread can stand back. */
bool pgm_sock_attend(pgm_sock_t *sock);

/* Over ipc, spins for a few microseconds on nothing but the rings. True if it has read packets,
 * and they need no step before the program has them. */
bool pgm_sock_watch_memory(pgm_sock_t *sock);

/* When pgm_sock_run() next has work. */
uint64_t pgm_sock_deadline(const pgm_sock_t *sock);

/* skip.c, for a socket that receives */

/* pgm_skip_backlog(), and the same for each source whose backlog has outlived `max-age`. */
bool pgm_sock_skip(pgm_sock_t *sock, const pgm_tsi_t *tsi);
void pgm_sock_skip_stale(pgm_sock_t *sock);

/* dispatch.c */
void pgm_sock_take(pgm_sock_t *sock, const pgm_incoming *datagram);

/* One packet that needs no opening, or has had it, and that came `held` microseconds ago. */
void pgm_sock_take_plain(pgm_sock_t *sock, const uint8_t *bytes, size_t length,
                         const pgm_incoming *origin, uint64_t held);

/* sealing.c */

/* At bind and at connect. They do nothing without `key-file`. */
bool pgm_sock_load_keys(pgm_sock_t *sock, pgm_error_t **error);
bool pgm_sock_start_seal(pgm_sock_t *sock, pgm_error_t **error);

/* Why nothing can leave, or NULL. */
static inline const char *pgm_sock_seal_failure(const pgm_sock_t *sock)
{
    return sock->seal ? sock->seal->failure : NULL;
}

/* Reads the key file again, if that is due. */
void pgm_sock_review_keys(pgm_sock_t *sock);

void pgm_sock_open_sealed(pgm_sock_t *sock, const pgm_incoming *packet);

/* As pgm_links_send(), but it may stop after one run with *result still PGM_SENT. */
size_t pgm_sock_send_sealed(pgm_sock_t *sock, const pgm_outgoing *packets, size_t count,
                            pgm_send_result *result);

/* transmit.c */

/* Sends control packets, repairs and up to `data_limit` packets of new data, as far as the kernel
 * takes them. A journal has its say in that: see pgm_keeper_exchange(). */
void pgm_sock_transmit(pgm_sock_t *sock, size_t data_limit);

/* The same for all data, the open bundle included. */
void pgm_sock_transmit_all(pgm_sock_t *sock);

/* A call has found nothing for the program, which may be waiting for the answer to what it has just
 * sent. If so, sends what the batcher holds. */
void pgm_sock_note_idle(pgm_sock_t *sock, bool will_wait);

/* True if a bundle is open, and waits for nothing but the batcher. */
static inline bool pgm_sock_bundle_is_batched(const pgm_sock_t *sock)
{
    return sock->source->bundle.packet && !sock->config.bundle_waits &&
           pgm_source_bundle_wait(sock->source) == 0;
}

/* True while the kernel refuses data, and no more is to be admitted. */
static inline bool pgm_sock_is_backed_up(const pgm_sock_t *sock)
{
    return sock->blockage != PGM_SENT &&
           (pgm_source_sendable(sock->source) > 0 ||
            pgm_spread_is_unfinished(&sock->source->spread) || pgm_links_owe(&sock->links));
}

static inline bool pgm_sock_has_backlog(const pgm_sock_t *sock)
{
    return sock->source && !pgm_backlog_is_empty(&sock->source->backlog);
}

/* PGM_ADMITTED if no earlier data stands in the way of a new message. */
static inline pgm_admission pgm_sock_clear_way(pgm_sock_t *sock)
{
    if (pgm_sock_is_backed_up(sock))
        return PGM_WAIT_FOR_OUTPUT;
    return pgm_sock_has_backlog(sock) ? pgm_backlog_admit(sock->source) : PGM_ADMITTED;
}

/* True if the kernel refuses packets for a reason that soon passes. */
static inline bool pgm_sock_is_short_of_buffers(const pgm_sock_t *sock)
{
    return sock->blockage == PGM_SEND_FULL || sock->blockage == PGM_SEND_NO_BUFFER;
}

/* After the FIN: whether this host's firewall has kept the end of the stream in. */
bool pgm_sock_is_walled_in(const pgm_sock_t *sock);

/* When data that is held back must go. */
uint64_t pgm_sock_held_until(const pgm_sock_t *sock);

/* readiness.c */

/* Whether a receive call has something to return. */
bool pgm_sock_has_item(pgm_sock_t *sock);
void pgm_sock_settle(pgm_sock_t *sock);

/* At the start of a call that answers a readable descriptor. */
void pgm_sock_note_call(pgm_sock_t *sock);

/* pgm_service() on a socket that is entered. */
bool pgm_sock_catch_up(pgm_sock_t *sock);

/* Keeps the timer from waking anyone while the caller is busy for about that time. */
void pgm_sock_put_off_timer(pgm_sock_t *sock, uint64_t busy_for);

/* Whether pgm_wake() has raised this signal, which then counts as answered. */
bool pgm_sock_take_wake(pgm_sock_t *sock, pgm_descriptor which);

/* Sleeps, unlocked, until there may be work or until `limit`. True if a signal handler ran. */
bool pgm_sock_wait(pgm_sock_t *sock, bool is_reader, uint64_t limit);

/* finish.c */
/* While a stream ends, reports can reach another thread, which has no way to wake this one. */
#define PGM_REPORT_POLL (20 * PGM_MS)

bool pgm_sock_finish(pgm_sock_t *sock);

/* The same without waiting. Call it every few milliseconds until `is_finished`. */
void pgm_sock_work_on_finish(pgm_sock_t *sock);

/* held_data.c */

/* Waits until the backlog is in the window, for as long as `linger` allows; if `is_patient`, also
 * while it moves or a limit holds it back. If some is left, aborts the stream and returns false. */
bool pgm_sock_await_backlog(pgm_sock_t *sock, bool is_patient);

/* Hands the kernel what send calls accepted, for as long as it keeps taking some. */
void pgm_sock_send_held_data(pgm_sock_t *sock);

/* bind.c */
void pgm_sock_drop_early_memberships(pgm_sock_t *sock);

#endif
