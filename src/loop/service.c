/* A thread has one epoll set and one timer, with a heap of its sockets' deadlines behind that. So a
 * socket costs it no descriptor, and an idle one no time. GLib's loop would look at every socket in
 * every round. */
#include "loop/service.h"

#include "base/deadline_heap.h"
#include "config/local.h"
#include "engine/sock.h"
#include "os/clock.h"
#include "os/host_poller.h"
#include "os/interface_monitor.h"
#include "os/shared.h"
#include "os/system.h"
#include "os/thread.h"

#include <glib.h>
#include <sys/epoll.h>

#define AT_ONCE 1
#define RETRY_WAIT (5 * PGM_MS)

enum { MAX_EVENTS = 64 };

typedef struct service_thread {
    pgm_shared shared;
    pthread_t id;
    bool is_running;
    bool reads_files;
    int epoll;
    int timer;
    pgm_interface_monitor *monitor;

    pthread_mutex_t mutex; /* for the rest, and for the times and `is_retired` of each client */
    pthread_cond_t has_retired_one;
    pgm_deadline_heap deadlines;
    uint64_t timer_deadline;
    bool is_in_round; /* and sets the timer at its end */
    bool is_stopping;
} service_thread;

typedef struct client {
    pgm_timekeeper timekeeper;
    pgm_sock_t *sock;
    service_thread *thread;
    pgm_node in_round;
    bool is_watched; /* its links are in the epoll set */

    pgm_deadline in_heap;
    uint64_t socket_deadline;
    uint64_t own_deadline; /* of a visit that the socket has not asked for */
    bool is_retired;
} client;

static void update_timer(service_thread *thread)
{
    const uint64_t earliest = thread->is_stopping ? AT_ONCE : pgm_heap_earliest(&thread->deadlines);
    if (!thread->is_in_round && earliest != thread->timer_deadline)
        pgm_timer_set(thread->timer, thread->timer_deadline = earliest);
}

static void set_deadline(client *self, uint64_t *which, uint64_t time)
{
    service_thread *thread = self->thread;
    pthread_mutex_lock(&thread->mutex);
    *which = time;
    if (!self->is_retired) {
        pgm_heap_move(&thread->deadlines, &self->in_heap,
                      pgm_min(self->socket_deadline, self->own_deadline));
        update_timer(thread);
    }
    pthread_mutex_unlock(&thread->mutex);
}

static void keep_time(pgm_timekeeper *timekeeper, uint64_t deadline)
{
    client *self = PGM_OWNER(timekeeper, client, timekeeper);
    set_deadline(self, &self->socket_deadline, deadline);
}

static bool add_to_set(const service_thread *thread, int fd, void *owner)
{
    struct epoll_event event = { .events = EPOLLIN, .data.ptr = owner };
    return epoll_ctl(thread->epoll, EPOLL_CTL_ADD, fd, &event) == 0;
}

/* A socket inside an epoll set costs its sender time with every packet, so a busy one leaves it. */
static void unwatch(client *self)
{
    const pgm_poll_set *links = &self->sock->poller->links;
    for (unsigned i = 0; self->is_watched && i < links->input_count; i++)
        (void)epoll_ctl(self->thread->epoll, EPOLL_CTL_DEL, links->inputs[i], NULL);
    self->is_watched = false;
}

static bool watch(client *self)
{
    const pgm_poll_set *links = &self->sock->poller->links;
    if (self->is_watched)
        return true;
    self->is_watched = true;
    for (unsigned i = 0; self->is_watched && i < links->input_count; i++) {
        if (!add_to_set(self->thread, links->inputs[i], self))
            unwatch(self);
    }
    return self->is_watched;
}

static void retire(client *self)
{
    service_thread *thread = self->thread;
    pthread_mutex_lock(&thread->mutex);
    pgm_heap_remove(&thread->deadlines, &self->in_heap);
    self->is_retired = true;
    pthread_cond_broadcast(&thread->has_retired_one);
    pthread_mutex_unlock(&thread->mutex);
}

static void serve(client *self)
{
    const pgm_service_advice advice = pgm_sock_serve(self->sock);
    if (advice != PGM_WATCH_PACKETS)
        unwatch(self);
    if (advice == PGM_WATCH_NOTHING) {
        retire(self);
        return;
    }
    const bool must_return =
        advice == PGM_COME_BACK_SOON || (advice == PGM_WATCH_PACKETS && !watch(self));
    service_thread *thread = self->thread;
    pthread_mutex_lock(&thread->mutex);
    /* Its own deadline has passed, and would keep this thread waiting at the socket's lock. */
    const uint64_t time = must_return ? pgm_clock_read(CLOCK_MONOTONIC) + RETRY_WAIT : PGM_NEVER;
    if (self->own_deadline != AT_ONCE)
        self->own_deadline = time;
    pgm_heap_move(&thread->deadlines, &self->in_heap,
                  pgm_min(self->own_deadline, must_return ? time : self->socket_deadline));
    pthread_mutex_unlock(&thread->mutex);
}

static void begin_round(service_thread *thread, pgm_node *round)
{
    const uint64_t now = pgm_clock_read(CLOCK_MONOTONIC);
    pthread_mutex_lock(&thread->mutex);
    thread->is_in_round = true;
    while (pgm_heap_earliest(&thread->deadlines) <= now) {
        client *due = PGM_OWNER(thread->deadlines.entries[0], client, in_heap);
        pgm_heap_move(&thread->deadlines, &due->in_heap, PGM_NEVER);
        pgm_chain_append(round, &due->in_round);
    }
    pthread_mutex_unlock(&thread->mutex);
}

/* Returns whether to go on. */
static bool end_round(service_thread *thread)
{
    pthread_mutex_lock(&thread->mutex);
    thread->is_in_round = false;
    update_timer(thread);
    const bool goes_on = !thread->is_stopping;
    pthread_mutex_unlock(&thread->mutex);
    return goes_on;
}

static void *run(void *argument)
{
    service_thread *thread = argument;
    if (thread->reads_files)
        pgm_thread_keep_only_file_access();
    else
        pgm_thread_drop_capabilities();
    pthread_setname_np(pthread_self(), "pgmcast");
    do {
        struct epoll_event events[MAX_EVENTS];
        pgm_node round;
        pgm_chain_init(&round);
        const int count = epoll_wait(thread->epoll, events, MAX_EVENTS, -1);
        begin_round(thread, &round);
        for (int i = 0; i < count; i++) {
            void *owner = events[i].data.ptr;
            if (owner == thread->monitor)
                pgm_monitor_read(owner);
            else if (owner != thread)
                pgm_chain_append(&round, &((client *)owner)->in_round);
        }
        for (pgm_node *node; (node = pgm_chain_first(&round));) {
            pgm_node_remove(node);
            serve(PGM_OWNER(node, client, in_round));
        }
    } while (end_round(thread));
    return NULL;
}

static void close_descriptors(pgm_shared *shared)
{
    service_thread *thread = (service_thread *)shared;
    pgm_close_descriptor(&thread->epoll);
    pgm_close_descriptor(&thread->timer);
}

static void end_thread(pgm_shared *shared)
{
    service_thread *thread = (service_thread *)shared;
    if (thread->is_running) {
        pthread_mutex_lock(&thread->mutex);
        thread->is_stopping = true;
        update_timer(thread);
        pthread_mutex_unlock(&thread->mutex);
        pthread_join(thread->id, NULL);
    }
    close_descriptors(shared);
    pgm_monitor_put(thread->monitor);
    pgm_heap_free(&thread->deadlines);
    pthread_cond_destroy(&thread->has_retired_one);
    pthread_mutex_destroy(&thread->mutex);
    free(thread);
}

static bool open_descriptors(service_thread *thread)
{
    thread->timer = pgm_timer_open();
    thread->epoll = epoll_create1(EPOLL_CLOEXEC);
    thread->monitor = pgm_monitor_get();
    if (thread->timer < 0 || thread->epoll < 0 || !thread->monitor)
        return false;
    const int news = pgm_monitor_descriptor(thread->monitor);
    return add_to_set(thread, thread->timer, thread) &&
           (news < 0 || add_to_set(thread, news, thread->monitor));
}

/* NULL with errno set. `cpu` is -1 for any. */
static service_thread *start_thread(int cpu, unsigned priority, bool reads_files)
{
    service_thread *thread = calloc(1, sizeof *thread);
    if (!thread)
        return NULL;
    pgm_mutex_init(&thread->mutex);
    pthread_cond_init(&thread->has_retired_one, NULL);
    thread->timer_deadline = PGM_NEVER;
    thread->reads_files = reads_files;
    int reason =
        open_descriptors(thread) ? pgm_thread_start(&thread->id, priority, run, thread) : errno;
    thread->is_running = reason == 0;
    if (reason == 0 && cpu >= 0)
        reason = pgm_thread_pin(thread->id, (unsigned)cpu);
    if (reason == 0)
        return thread;
    end_thread(&thread->shared);
    errno = reason;
    return NULL;
}

static pgm_shared *start_common_thread(void)
{
    return (pgm_shared *)start_thread(-1, 0, false);
}

static pgm_shared *start_common_thread_for_files(void)
{
    return (pgm_shared *)start_thread(-1, 0, true);
}

/* A thread is scheduled as its maker is, which must not decide it for the sockets of others. */
static service_thread *get_common_thread(bool reads_files)
{
    static const pgm_shared_kind kinds[] = {
        [false] = { start_common_thread, end_thread, close_descriptors },
        [true] = { start_common_thread_for_files, end_thread, close_descriptors }
    };
    return (service_thread *)pgm_shared_get(&kinds[reads_files], pgm_thread_manner());
}

/* What the program's calls could open, the thread must be able to open in their place. */
static bool needs_right_to_files(const pgm_config *config)
{
    return (config->part == PGM_PART_REPLAY_SERVER || config->key_file[0] != '\0' ||
            pgm_local_name_is_path(config->local_name)) &&
           pgm_thread_overrides_file_modes();
}

static service_thread *get_thread(const pgm_config *config)
{
    static const pgm_shared_kind own = { NULL, end_thread, close_descriptors };
    const bool reads_files = needs_right_to_files(config);
    if (config->cpu < 0 && config->priority == 0 && config->part != PGM_PART_REPLAY_SERVER)
        return get_common_thread(reads_files);
    return (service_thread *)pgm_shared_adopt(
        &own, (pgm_shared *)start_thread(config->cpu, config->priority, reads_files));
}

void *pgm_service_start_news(pgm_world *world)
{
    (void)world;
    return get_common_thread(false);
}

void pgm_service_stop_news(pgm_world *world, void *news)
{
    (void)world;
    pgm_shared_put(news);
}

static void *fail_to_start(const pgm_config *config, int reason, pgm_error_t **error)
{
    const int code = pgm_error_from_errno(reason);
    if (reason == EPERM && config->priority > 0)
        pgm_set_error(error, PGM_ERROR_DOMAIN_SOCKET, code,
                      "priority=%u needs CAP_SYS_NICE or a real-time limit (ulimit -r) that high",
                      config->priority);
    else if (reason == EINVAL && config->cpu >= 0)
        pgm_set_error(error, PGM_ERROR_DOMAIN_SOCKET, code,
                      "cpu=%d is not a processor that this process may use", config->cpu);
    else
        pgm_set_error(error, PGM_ERROR_DOMAIN_SOCKET, code, "cannot start the service thread: %s",
                      g_strerror(reason));
    return NULL;
}

static void free_client(client *self)
{
    pgm_shared_put((pgm_shared *)self->thread);
    free(self);
}

/* The thread's first visit starts it watching the socket's links. */
static bool enrol(client *self)
{
    service_thread *thread = self->thread;
    pthread_mutex_lock(&thread->mutex);
    self->socket_deadline = PGM_NEVER;
    self->own_deadline = pgm_clock_read(CLOCK_MONOTONIC);
    const bool is_added = pgm_heap_add(&thread->deadlines, &self->in_heap, PGM_NEVER);
    pthread_mutex_unlock(&thread->mutex);
    if (is_added)
        pgm_host_poller_add_timekeeper(self->sock->poller, &self->timekeeper);
    return is_added;
}

void *pgm_service_start(pgm_world *world, pgm_sock_t *sock, pgm_error_t **error)
{
    (void)world;
    const pgm_config *config = &sock->config;
    client *self = calloc(1, sizeof *self);
    if (!self)
        return fail_to_start(config, errno, error);
    self->timekeeper.set_timer = keep_time;
    self->sock = sock;
    self->thread = get_thread(config);
    if (self->thread && enrol(self))
        return self;
    const int reason = errno;
    free_client(self);
    return fail_to_start(config, reason, error);
}

/* The socket is closed by now, which the thread sees at its next visit. */
void pgm_service_stop(pgm_world *world, void *service)
{
    (void)world;
    client *self = service;
    service_thread *thread = self->thread;
    pgm_host_poller_remove_timekeeper(self->sock->poller, &self->timekeeper);
    set_deadline(self, &self->own_deadline, AT_ONCE);
    pthread_mutex_lock(&thread->mutex);
    while (!self->is_retired)
        pthread_cond_wait(&thread->has_retired_one, &thread->mutex);
    pthread_mutex_unlock(&thread->mutex);
    free_client(self);
}
