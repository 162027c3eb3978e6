/* The receiving end. This thread reads the stream, answers, and writes the chunks that come. A
 * worker does whatever takes long, so that the host is heard meanwhile and holds nobody up. */
#include "pgmsync.h"

#include "logic/follower.h"
#include "progress.h"

#include <errno.h>
#include <fcntl.h>
#include <netinet/in.h>
#include <poll.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <sys/file.h>
#include <unistd.h>

#define RECEIPT_PATIENCE (5 * SECOND)

enum { BATCH = 4, RUNNING = -1 };

struct receiver {
    const struct request *request;
    pgm_sock_t *sock;
    char *folder; /* canonical */
    int root;
    struct follower follower;
    pgm_tsi_t source;
    pgm_tsi_t stranger; /* the latest source of another version */
    uint64_t began_at;  /* the transfer, or the wait for one */
    struct update *update;
    GThread *worker;
    int worker_done;                /* an eventfd */
    _Atomic clockid_t worker_clock; /* its processor time; or 0 */
    atomic_bool has_worked;
    bool is_staged;
    int status;
};

/* The user's own path may have links in it. Between transfers it may also be removed or replaced.
 */
static bool open_folder(struct receiver *receiver)
{
    const struct request *request = receiver->request;
    close_if_open(&receiver->root);
    g_clear_pointer(&receiver->folder, g_free);
    if ((!request->is_dry_run && g_mkdir_with_parents(request->path, 0777) != 0) ||
        (receiver->folder = realpath(request->path, NULL)) == NULL)
        return false;
    receiver->root = open(receiver->folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (receiver->root >= 0 && flock(receiver->root, LOCK_EX | LOCK_NB) != 0 &&
        errno == EWOULDBLOCK)
        close_if_open(&receiver->root);
    return receiver->root >= 0;
}

static char *why_not_open(const struct receiver *receiver)
{
    return g_strdup_printf("cannot use %s: %s", receiver->request->path,
                           errno == EWOULDBLOCK ? "another pgmsync receives into it"
                                                : g_strerror(errno));
}

/* The same after a restart, and another for each folder of a machine. */
static uint64_t host_id(const struct receiver *receiver)
{
    g_autofree char *machine = NULL;
    (void)g_file_get_contents("/etc/machine-id", &machine, NULL, NULL);
    g_autofree char *all = g_strjoin("\n", receiver->request->name, machine != NULL ? machine : "",
                                     receiver->folder, NULL);
    const struct digest digest = digest_of(all, strlen(all));
    return take_id(&(struct reader){ digest.bytes, sizeof digest.bytes, false });
}

static void begin_work(struct receiver *receiver)
{
    clockid_t clock = 0;
    if (pthread_getcpuclockid(pthread_self(), &clock) == 0)
        receiver->worker_clock = clock;
}

/* So that the sender can tell a long job from a disk or a command that hangs. */
static void note_work(struct receiver *receiver)
{
    const clockid_t clock = receiver->worker_clock;
    struct timespec used;
    if (clock != 0 && clock_gettime(clock, &used) == 0)
        receiver->follower.work = (uint64_t)used.tv_sec * SECOND + (uint64_t)used.tv_nsec / 1000;
}

static gpointer end_work(struct receiver *receiver)
{
    receiver->worker_clock = 0;
    receiver->has_worked = true;
    (void)eventfd_write(receiver->worker_done, 1);
    return NULL;
}

static gpointer check(gpointer data)
{
    struct receiver *receiver = data;
    struct update *update = receiver->update;
    begin_work(receiver);
    update_survey(update, receiver->folder);
    receiver->is_staged = !update->is_cancelled && update_stage(update);
    index_save(&update->index, &update->beneath);
    return end_work(receiver);
}

static gpointer store(gpointer data)
{
    struct receiver *receiver = data;
    begin_work(receiver);
    update_install(receiver->update);
    if (receiver->request->command != NULL && receiver->update->outcome.failures == 0)
        run_command(receiver->request->command, receiver->folder, receiver->update);
    return end_work(receiver);
}

static void list_dry_run(const struct update *update)
{
    const guint entries = update->manifest->entries->len;
    for (guint i = 0; i < entries + update->extras->len; i++) {
        if (i < entries && update->tasks[i].action < ACTION_RETOUCH)
            continue;
        g_autofree char *path = tool_printable(i < entries ? ENTRY(update->manifest, i)->path
                                                           : update->extras->pdata[i - entries],
                                               -1);
        printf("%s %s\n", i < entries ? "update" : "delete", path[0] != '\0' ? path : ".");
    }
    (void)tool_flush();
}

static void finish(struct receiver *receiver)
{
    const struct update *update = receiver->update;
    struct outcome outcome = update->outcome;
    if (!receiver->is_staged)
        outcome.changed = 0;
    if (update->is_dry_run)
        list_dry_run(update);
    if (outcome.failures > 0)
        complain("the folder is not as the sender has it: %u failure%s", outcome.failures,
                 outcome.failures == 1 ? "" : "s");
    else
        say("%s: %u changed, %u deleted, %s fetched, in %s",
            update->is_dry_run ? "dry run" : "whole", outcome.changed, outcome.deleted,
            tool_size(outcome.needed_bytes).text,
            tool_duration((double)(now_us() - receiver->began_at) / SECOND).text);
    if (update->is_dry_run && !(receiver->follower.call.flags & CALL_DRY_RUN))
        outcome_fail(&outcome, "it has --dry-run, and stored nothing");
    follower_finish(&receiver->follower, &outcome, now_us());
}

static void start_checking(struct receiver *receiver)
{
    struct follower *follower = &receiver->follower;
    if (!open_folder(receiver)) {
        struct outcome outcome = { 0 };
        g_autofree char *cause = why_not_open(receiver);
        outcome_fail(&outcome, cause);
        complain("%s", cause);
        follower_finish(follower, &outcome, now_us());
        return;
    }
    receiver->update = update_new(&receiver->request->policy, follower->manifest, receiver->root);
    receiver->update->is_dry_run =
        receiver->request->is_dry_run || follower->call.flags & CALL_DRY_RUN;
    receiver->update->must_delete = follower->call.flags & CALL_DEMANDS_DELETION;
    receiver->worker = g_thread_new("check", check, receiver);
}

static void start_storing(struct receiver *receiver)
{
    progress_stop();
    follower_store(&receiver->follower, now_us());
    receiver->worker = g_thread_new("store", store, receiver);
}

static void join_worker(struct receiver *receiver)
{
    eventfd_t unused = 0;
    g_thread_join(g_steal_pointer(&receiver->worker));
    (void)eventfd_read(receiver->worker_done, &unused);
    receiver->has_worked = false;
}

static void go_on_after_work(struct receiver *receiver)
{
    struct update *update = receiver->update;
    join_worker(receiver);
    if (receiver->follower.status.stage == STAGE_STORING || update->is_dry_run ||
        !receiver->is_staged) {
        finish(receiver);
    } else if (update->lacking.count == 0) {
        start_storing(receiver);
    } else {
        progress_start(update->outcome.needed_bytes);
        follower_fetch(&receiver->follower, update->lacking, update->outcome.needed_bytes,
                       now_us());
        update->lacking = (struct bits){ 0 };
    }
}

static void take_chunk(void *owner, uint32_t chunk, const uint8_t *data)
{
    update_take_chunk(((struct receiver *)owner)->update, chunk, data);
}

/* `reason` is why, if the transfer is not finished. One that has all its chunks is finished first.
 */
static void leave(struct receiver *receiver, const char *reason)
{
    struct follower *follower = &receiver->follower;
    if (receiver->worker != NULL && follower->status.stage == STAGE_STORING) {
        go_on_after_work(receiver);
    } else if (receiver->worker != NULL) {
        receiver->update->is_cancelled = true;
        join_worker(receiver);
    }
    progress_stop();
    const bool is_final = stage_is_final(follower->status.stage);
    if (is_final)
        (void)pgm_ignore_source(receiver->sock, &receiver->source);
    else
        complain("%s; nothing is changed, and what has come is kept for the next time", reason);
    const struct outcome *outcome =
        receiver->update != NULL ? &receiver->update->outcome : &follower->status.outcome;
    if (!receiver->request->stays)
        receiver->status = is_final && outcome->failures == 0 ? TOOL_OK : PGMSYNC_INCOMPLETE;
    g_clear_pointer(&receiver->update, update_free);
    follower_leave(follower);
    receiver->began_at = now_us();
}

static void answer_other_version(struct receiver *receiver, const struct pgm_message *message)
{
    struct header header;
    g_autoptr(GByteArray) reply = g_byte_array_new();
    (void)take_header(&(struct reader){ message->data, message->length, false }, &header);
    put_header(reply, MESSAGE_STATUS, header.transfer);
    (void)pgm_send_reply(receiver->sock, &message->tsi, reply->data, reply->len);
    if (!pgm_tsi_equal(&message->tsi, &receiver->stranger))
        complain("a sender speaks version %u of the exchange, and this pgmsync version %d",
                 header.version, EXCHANGE_VERSION);
    receiver->stranger = message->tsi;
}

static void take_message(struct receiver *receiver, const struct pgm_message *message)
{
    struct follower *follower = &receiver->follower;
    const bool was_following = follower->is_following;
    const enum news news = follower_take(follower, message->data, message->length, now_us());
    if (follower->is_following && !was_following) {
        receiver->source = message->tsi;
        receiver->began_at = now_us();
    }
    if (news == NEWS_MANIFEST) {
        start_checking(receiver);
    } else if (news == NEWS_REFUSED) {
        complain("%s", follower->status.outcome.cause);
    } else if (news == NEWS_FETCHED) {
        start_storing(receiver);
    } else if (news == NEWS_RECEIPT) {
        leave(receiver, NULL);
    } else if (news == NEWS_RIVAL) {
        const bool was_cut_short = follower->status.stage < STAGE_STORING;
        leave(receiver, "the sender fell silent, and another has begun");
        receiver->status = was_cut_short ? RUNNING : receiver->status;
    } else if (news == NEWS_OTHER_VERSION) {
        answer_other_version(receiver, message);
    }
}

static void take_event(struct receiver *receiver)
{
    struct pgm_event event;
    char text[512];
    if (!pgm_last_event(receiver->sock, &event))
        return;
    if (event.type == PGM_EVENT_UNICAST_FALLBACK || event.type == PGM_EVENT_MULTICAST_RESTORED)
        say("%s", pgm_event_describe(&event, text, sizeof text));
    if (!receiver->follower.is_following || !pgm_tsi_equal(&event.tsi, &receiver->source))
        return;
    if (event.type == PGM_EVENT_SOURCE_ENDED)
        leave(receiver, "the sender has ended without this host");
    else if (event.type == PGM_EVENT_SOURCE_ABORTED)
        leave(receiver, "the sender was stopped");
    else if (event.type == PGM_EVENT_SOURCE_GONE)
        leave(receiver, "the sender has gone");
}

/* When to stop waiting for a sender, or for one to confirm the outcome. */
static uint64_t patience(const struct receiver *receiver)
{
    const struct follower *follower = &receiver->follower;
    if (follower->is_following)
        return stage_is_final(follower->status.stage) ? follower->heard_at + RECEIPT_PATIENCE
                                                      : NEVER;
    return receiver->request->timeout_us > 0 ? receiver->began_at + receiver->request->timeout_us
                                             : NEVER;
}

static void run_out_of_patience(struct receiver *receiver)
{
    if (receiver->follower.is_following) {
        leave(receiver, NULL);
        return;
    }
    complain("no sender came within %s",
             tool_duration((double)receiver->request->timeout_us / SECOND).text);
    (void)explain_mismatch(receiver->sock);
    receiver->status = PGMSYNC_INCOMPLETE;
}

static void skip_if_starved(struct receiver *receiver)
{
    struct follower *follower = &receiver->follower;
    struct pgm_lag lag;
    if (follower->is_following && now_us() >= follower->heard_at + SECOND &&
        pgm_get_lag(receiver->sock, &receiver->source, &lag, sizeof lag) &&
        follower_gives_up_backlog(follower, lag.packets, now_us()))
        (void)pgm_skip_backlog(receiver->sock, &receiver->source);
}

static void sleep_for_work(struct receiver *receiver)
{
    struct pollfd ready[] = { { pgm_fd(receiver->sock), POLLIN, 0 },
                              { receiver->worker_done, POLLIN, 0 },
                              { tool_stop_fd(), POLLIN, 0 } };
    const uint64_t now = now_us();
    const uint64_t deadline = MIN(follower_deadline(&receiver->follower), patience(receiver));
    const uint64_t wait = deadline - MIN(deadline, now);
    const struct timespec timeout = { (time_t)(wait / SECOND), (long)(wait % SECOND * 1000) };
    (void)ppoll(ready, G_N_ELEMENTS(ready), deadline == NEVER ? NULL : &timeout, NULL);
}

static void step(struct receiver *receiver, GByteArray *reply)
{
    struct pgm_message messages[BATCH];
    size_t count = 0;
    if (receiver->has_worked)
        go_on_after_work(receiver);
    note_work(receiver);
    while (follower_next_reply(&receiver->follower, reply, now_us()))
        (void)pgm_send_reply(receiver->sock, &receiver->source, reply->data, reply->len);
    const int status = pgm_recv_batch(receiver->sock, messages, BATCH, MSG_DONTWAIT, &count);
    for (size_t i = 0; i < count && receiver->status == RUNNING; i++)
        take_message(receiver, &messages[i]);
    progress_update(receiver->follower.fetched_bytes);
    if (status == PGM_IO_STATUS_ERROR || status == PGM_IO_STATUS_EOF) {
        complain("cannot receive: %s", pgm_last_error());
        receiver->status = TOOL_FAILED;
    } else if (status == PGM_IO_STATUS_EVENT) {
        take_event(receiver);
    } else if (receiver->status == RUNNING && now_us() >= patience(receiver)) {
        run_out_of_patience(receiver);
    } else if (status != PGM_IO_STATUS_NORMAL && status != PGM_IO_STATUS_RESET) {
        skip_if_starved(receiver);
        sleep_for_work(receiver);
    }
}

static void warn_if_open(const struct receiver *receiver)
{
    struct pgm_socket_stats stats = { 0 };
    if (pgm_get_stats(receiver->sock, &stats, sizeof stats) && stats.keys == 0)
        complain("without key-file, anyone on the network can write to %s%s", receiver->folder,
                 receiver->request->command != NULL ? " and have its command run" : "");
}

int receive_trees(const struct request *request)
{
    struct receiver receiver = { .request = request, .root = -1, .status = RUNNING };
    receiver.sock = open_receiver(request);
    if (!open_folder(&receiver))
        tool_fail("%s", why_not_open(&receiver));
    if ((receiver.worker_done = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)) < 0)
        tool_fail("cannot make an eventfd: %s", g_strerror(errno));
    tool_catch_signals();
    follower_init(&receiver.follower, host_id(&receiver), request->name, random_id(), take_chunk,
                  &receiver);
    warn_if_open(&receiver);
    say("waiting for a sender");
    receiver.began_at = now_us();

    g_autoptr(GByteArray) reply = g_byte_array_new();
    while (receiver.status == RUNNING && !tool_stopping())
        step(&receiver, reply);
    const int status = receiver.status;
    if (receiver.follower.is_following)
        leave(&receiver, "stopped");
    follower_clear(&receiver.follower);
    pgm_close(receiver.sock, false);
    close_if_open(&receiver.worker_done);
    close_if_open(&receiver.root);
    g_free(receiver.folder);
    if (status != RUNNING)
        return status;
    return request->stays || receiver.status == TOOL_OK ? TOOL_OK : TOOL_FAILED;
}
