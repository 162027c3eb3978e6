/* What pgmcast adds to the libpgm API of <pgm/pgm.h>. Both work on the same sockets.
 *
 * Threads: any call may come from any thread, and one thread may send while another receives.
 * Received data is valid until the next receive call on the socket, so receive from one thread at
 * a time. pgm_close() ends calls that are blocked; no call may start after it. A log handler
 * never runs inside a socket's lock, but must not call into a socket, which may be closing.
 *
 * Fork: in a child, every call on a socket of the parent fails, but for pgm_close().
 *
 * Blocking: calls block unless the socket has `nonblock=on` (PGM_NOBLOCK). Statuses are the
 * PGM_IO_STATUS_* values. After PGM_IO_STATUS_ERROR, pgm_last_error() names the cause. */
#ifndef PGM_EXT_H
#define PGM_EXT_H

#include <pgm/event.h>
#include <pgm/options.h>
#include <pgm/pgm.h>
#include <pgm/reply.h>
#include <pgm/stats.h>

PGM_BEGIN_DECLS

enum pgm_role { PGM_SENDER = 1, PGM_RECEIVER = 2 };

/* Returned by receive calls, in order with the data, but only with `events=on`. */
enum { PGM_IO_STATUS_EVENT = 0x100 };

/* One received message. The library owns the bytes until the next receive call or pgm_close(). */
struct pgm_message {
    const void *data;
    size_t length;
    pgm_tsi_t tsi;       /* its source */
    uint32_t sqn;        /* its first packet */
    uint32_t index;      /* its place in a bundle, else 0 */
    uint64_t arrival_ns; /* with `timestamps=on`, when the kernel got that packet, since 1970 */
    uint64_t reserved;   /* the library's, for pgm_get_message_info() */
};

/* What else a source has said of a message. Later releases add fields at the end. */
struct pgm_message_info {
    uint64_t sent_ns; /* with `send-timestamps=on` there, its send call's time since 1970; else 0 */
    const char *topic; /* not NUL-terminated, and valid as long as the data; NULL if it has none */
    size_t topic_length;
    uint64_t position; /* counts the stream's messages from 1; 0 if the stream has no positions */
    uint64_t stream;   /* names a durable stream, which outlasts its source's restarts; else 0 */
};

enum { PGM_MAX_TOPIC = 200 };

/* What a source says of the messages of one call. Later releases add fields at the end. */
struct pgm_send_info {
    const char *topic; /* up to PGM_MAX_TOPIC bytes of any value; a length of 0 means none */
    size_t topic_length;
    /* Of the first message; the others, and those of later calls, count on from it. 0 means the
     * next one, or none if the stream has never had one. It may not go back. A jump forward
     * declares a gap, which receivers get as one exact loss report. */
    uint64_t position;
    uint64_t stream;  /* holds from then on and cannot change; positions then start at 1 at least */
    uint64_t sent_ns; /* with `send-timestamps=on`, stands in for the call's time unless it is 0 */
};

/* Opens a connected socket, as in pgm_open("epgm://eth0;239.192.0.1:7500?rate=100Mbit", ...).
 * `roles` is PGM_SENDER, PGM_RECEIVER or both. Needs no pgm_init(). Blocks only to look up a host
 * name, and to read a key file, a journal or a cursor. End it with pgm_close(). Returns NULL on
 * failure, with *error set (if error is not NULL) for the caller to free with pgm_error_free(). */
pgm_sock_t *pgm_open(const char *endpoint, int roles, pgm_error_t **error);

/* Sets options as an endpoint does ("batch=on&order=arrival") on a socket from pgm_socket() that
 * is not yet bound. Never blocks. On failure nothing changes and *error names the option. */
bool pgm_configure(pgm_sock_t *sock, const char *options, pgm_error_t **error);

/* Sends `count` messages, copying them, and stores how many were taken in *sent whatever the
 * status. Go on from messages[*sent] after RATE_LIMITED, WOULD_BLOCK or CONGESTION. */
int pgm_send_batch(pgm_sock_t *sock, const struct pgm_iovec *messages, size_t count, size_t *sent);

/* pgm_send_batch() with *info, whose sizeof is `size`, for all of the messages; NULL says nothing.
 * The topic is copied. To go on from messages[*sent], add *sent to a position that was given. With
 * a `count` of 0 it only sets the stream and the next position. */
int pgm_send_messages(pgm_sock_t *sock, const struct pgm_iovec *messages, size_t count,
                      const struct pgm_send_info *info, size_t size, size_t *sent);

/* Tells receivers that messages are missing at this point of the stream: `messages` of them if
 * `is_exact`, else at least so many. Positions, if the stream has them, move on by that number.
 * Receivers get a loss report with PGM_LOSS_DECLARED and the `causes`, which are bits of
 * enum pgm_loss_cause. Waits, or returns a status, as a send does. */
int pgm_declare_gap(pgm_sock_t *sock, uint64_t messages, bool is_exact, uint32_t causes);

/* Gives *buffer, room in the transmit window for one message of up to `length` bytes, which is at
 * most PGM_MSS. Waits, or returns a status, as a send does. Write the message there and call
 * pgm_send_commit() before any other send; a second reservation replaces the first. */
int pgm_send_reserve(pgm_sock_t *sock, size_t length, void **buffer);

/* Sends the first `length` bytes of the reservation and ends it. ERROR if there is none or it is
 * shorter. Never waits for the rate limit. */
int pgm_send_commit(pgm_sock_t *sock, size_t length);

/* Hands the kernel everything that batching, bundling or a journal holds back. WOULD_BLOCK if a
 * non-blocking socket could not; the rest then leaves as soon as it can. */
int pgm_flush(pgm_sock_t *sock);

/* Receives up to `capacity` messages without copying them, and stores how many in *count.
 * `flags` is 0 or MSG_DONTWAIT; MSG_PEEK is an ERROR. Statuses are those of pgm_recvmsgv(): NORMAL
 * with at least one message; RESET for a loss and EVENT for other news (see pgm_last_event()),
 * after which receiving goes on; WOULD_BLOCK or TIMER_PENDING with nothing to read, or when
 * `timeout` passed; EOF after pgm_interrupt() or pgm_close(). */
int pgm_recv_batch(pgm_sock_t *sock, struct pgm_message *messages, size_t capacity, int flags,
                   size_t *count);

/* Fills *info, whose sizeof is `size`, for a message from pgm_recv_batch() whose data is still
 * valid. False for a NULL argument. Never blocks; any thread. */
bool pgm_get_message_info(const struct pgm_message *message, struct pgm_message_info *info,
                          size_t size);

/* Replaces the socket's `topics`: from now on receive calls give only messages whose topic starts
 * with one of the prefixes, which are copied. An empty prefix matches every message, with a topic
 * or without, and a `count` of 0 matches none. Losses and other events are reported as before. A
 * new prefix is sure to apply only to messages that have yet to arrive. False, with nothing
 * changed, if the socket does not receive or a limit is passed. Never blocks; any thread. */
bool pgm_set_topics(pgm_sock_t *sock, const struct pgm_iovec *prefixes, size_t count);

/* With `cursor`, a receive call says that the program has finished with all that earlier ones gave.
 * This says so without another, as before closing: of the messages of its stream up to `last`,
 * which is from the latest pgm_recv_batch(), or with NULL of all. Writes the file, and so may wait
 * for the disk. False if that fails, or the socket has no cursor. Any thread. */
bool pgm_save_cursor(pgm_sock_t *sock, const struct pgm_message *last);

/* Copies out the event behind the latest RESET or EVENT status. False if there has been none.
 * Never blocks. */
bool pgm_last_event(pgm_sock_t *sock, struct pgm_event *event);

/* With `choose=on`, a source under flow control neither counts this receiver nor waits for it until
 * this call, which usually answers PGM_EVENT_SOURCE_STARTED. Its messages are delivered either way.
 * False if the source is not known, or is ignored. Never blocks. */
bool pgm_follow_source(pgm_sock_t *sock, const pgm_tsi_t *tsi);

/* Stops following a source: drops its messages, held and to come, reports nothing more of it, and
 * tells it, if it waits for this receiver, that the receiver left. False if it is not known.
 * Never blocks. */
bool pgm_ignore_source(pgm_sock_t *sock, const pgm_tsi_t *tsi);

/* How far a receiver is behind what has reached its host. Later releases add fields at the end. */
struct pgm_lag {
    uint64_t messages; /* that have begun to arrive, and that the program has not had */
    uint64_t bytes;    /* of their payload that is here, with the framing of bundles */
    uint64_t packets;  /* known to have been sent and not yet read, missing ones included */
    uint64_t time_us;  /* how long the oldest has waited; in the kernel too with `timestamps=on` */
};

/* Takes in what the kernel holds, and tells how far behind the source `tsi` the program is; with
 * NULL, behind all sources together. `size` is sizeof *lag. False if the socket does not receive or
 * the source is not known. Never blocks; any thread. */
bool pgm_get_lag(pgm_sock_t *sock, const pgm_tsi_t *tsi, struct pgm_lag *lag, size_t size);

/* Drops the unread messages of the source `tsi`, or with NULL of every source, those that the
 * kernel holds included, and goes on at the live edge. Receive calls then report what each source
 * lost as one loss, with the cause PGM_LOSS_SKIPPED. Other events, a message that is still
 * arriving, and data that the program has already received all stay. False if the socket does not
 * receive or the source is not known. Never blocks; any thread. */
bool pgm_skip_backlog(pgm_sock_t *sock, const pgm_tsi_t *tsi);

/* Why this thread's latest call returned PGM_IO_STATUS_ERROR or false, or "". The library owns the
 * text, which lasts until the thread's next failing call. Never blocks. */
const char *pgm_last_error(void);

/* One descriptor to poll for input. It is readable while a receive call would give a message, an
 * event or EOF, and once when a refused send can go on. With `service=off` it is also readable for
 * each packet and timer, which the program's calls must then attend to. On a socket that only
 * sends, answer it with pgm_service(), or with a receive call to get events. The socket owns it. -1
 * unless connected. Never blocks. */
int pgm_fd(pgm_sock_t *sock);

/* Reads waiting packets, runs due timers and sends repairs, without taking any message. Send and
 * receive calls and the service thread do the same. Returns true if a message, an event or EOF
 * waits for a receive call; false if none does, or the socket is not connected. Never blocks. */
bool pgm_service(pgm_sock_t *sock);

/* Makes blocked and later send and receive calls return EOF, and cuts pgm_finish() short. The
 * socket still needs pgm_close(). Never blocks, and is safe in a signal handler. */
void pgm_interrupt(pgm_sock_t *sock);

/* Ends one wait, as its timeout would: that of a receive call for PGM_RECEIVER in `roles`, and of a
 * send call for PGM_SENDER. If no such call is waiting, it ends the next that would. The socket
 * goes on working. Never blocks, and is safe in a signal handler. */
void pgm_wake(pgm_sock_t *sock, int roles);

/* Ends the stream as pgm_close(sock, true) does, but keeps the socket for its statistics: flushes,
 * announces the end, and blocks to serve repairs for up to `linger`; under flow control, for as
 * long as receivers keep reading. Returns false if data stayed unsent or this host's firewall
 * refused it, repairs were still wanted, or a receiver under flow control did not confirm the whole
 * stream. It also syncs and closes a journal, and returns false if that fails. */
bool pgm_finish(pgm_sock_t *sock);

/* Ends the stream as failed: receivers get PGM_EVENT_SOURCE_ABORTED with `code` (0 to 63), and no
 * more repairs. Never blocks. The socket still needs pgm_close(). False for a code out of that
 * range, or a socket that does not send. */
bool pgm_abort(pgm_sock_t *sock, unsigned code);

/* The release of pgmcast, such as "1.0.0", as a static string. */
const char *pgm_library_version(void);

PGM_END_DECLS

#endif
