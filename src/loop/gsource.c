/* A socket as a GSource. It has a timerfd of its own, because GLib's time-outs count in
 * milliseconds, and the socket's descriptors would keep a loop awake for messages that it has no
 * callback to read. Where a service thread does the socket's work, a source with a callback watches
 * only for results. */
#include "engine/sock.h"
#include "os/clock.h"
#include "os/host_poller.h"
#include "os/system.h"

#include <pgm/gsource.h>

typedef struct socket_source {
    GSource base;
    pgm_sock_t *sock; /* retained; NULL once it was seen closed */
    pgm_timekeeper timekeeper;
    int timer;
    int pending;
    bool is_served; /* by a thread */
    bool does_the_work;
    gpointer pending_watch; /* while there is a callback */
    gpointer input_watches[PGM_MAX_INPUTS];
} socket_source;

static void keep_time(pgm_timekeeper *timekeeper, uint64_t deadline)
{
    pgm_timer_set(PGM_OWNER(timekeeper, socket_source, timekeeper)->timer, deadline);
}

static void set_watch(socket_source *source, gpointer *watch, int fd)
{
    if (*watch && fd < 0)
        g_source_remove_unix_fd(&source->base, g_steal_pointer(watch));
    else if (!*watch && fd >= 0)
        *watch = g_source_add_unix_fd(&source->base, fd, G_IO_IN);
}

/* One that does not watch for results needs the timer, to see the socket close. */
static void choose_watches(socket_source *source, bool has_callback)
{
    pgm_poller *poller = source->sock->poller;
    const bool does_the_work = !source->is_served || !has_callback;
    set_watch(source, &source->pending_watch, has_callback ? source->pending : -1);
    if (does_the_work == source->does_the_work)
        return;
    source->does_the_work = does_the_work;
    for (unsigned i = 0; i < poller->links.input_count; i++)
        set_watch(source, &source->input_watches[i], does_the_work ? poller->links.inputs[i] : -1);
    if (does_the_work) {
        pgm_host_poller_add_timekeeper(poller, &source->timekeeper);
    } else {
        pgm_host_poller_remove_timekeeper(poller, &source->timekeeper);
        pgm_timer_set(source->timer, PGM_NEVER);
    }
}

static void release_socket(socket_source *source)
{
    if (!source->sock || pgm_sock_is_inherited(source->sock))
        return;
    pgm_host_poller_remove_timekeeper(source->sock->poller, &source->timekeeper);
    pgm_sock_release(g_steal_pointer(&source->sock));
}

static void finalize(GSource *base)
{
    socket_source *source = (socket_source *)base;
    release_socket(source);
    pgm_close_descriptor(&source->timer);
}

static gboolean let_go(socket_source *source)
{
    if (!g_source_is_destroyed(&source->base)) {
        set_watch(source, &source->pending_watch, -1);
        for (unsigned i = 0; i < PGM_MAX_INPUTS; i++)
            set_watch(source, &source->input_watches[i], -1);
    }
    release_socket(source);
    return G_SOURCE_REMOVE;
}

static gboolean dispatch(GSource *base, GSourceFunc callback, gpointer user_data)
{
    socket_source *source = (socket_source *)base;
    pgm_sock_t *sock = source->sock;
    if (pgm_sock_is_inherited(sock))
        return let_go(source);
    pgm_sock_lock(sock);
    const bool is_open = sock->stage == PGM_CONNECTED;
    const bool has_result = is_open && pgm_sock_catch_up(sock);
    pgm_sock_leave(sock);
    if (!is_open)
        return let_go(source);
    choose_watches(source, callback != NULL);
    if (!has_result || !callback)
        return G_SOURCE_CONTINUE;
    return ((pgm_gsource_func)(void (*)(void))callback)(sock, user_data);
}

static GSource *new_source(pgm_sock_t *sock)
{
    static GSourceFuncs functions = { .dispatch = dispatch, .finalize = finalize };
    const int pending = pgm_sock_descriptor(sock, sock->service ? PGM_FD_RESULT : PGM_FD_PENDING);
    const int timer = pending >= 0 ? pgm_timer_open() : -1;
    if (timer < 0) {
        pgm_fail("cannot make a GSource: %s", g_strerror(errno));
        return NULL;
    }
    socket_source *source = (socket_source *)g_source_new(&functions, sizeof *source);
    g_source_set_name(&source->base, "pgmcast");
    pgm_sock_retain(sock);
    source->sock = sock;
    source->pending = pending;
    source->timer = timer;
    source->timekeeper.set_timer = keep_time;
    source->is_served = sock->service != NULL;

    g_source_add_unix_fd(&source->base, timer, G_IO_IN);
    choose_watches(source, true);
    return &source->base;
}

GSource *pgm_gsource_new(pgm_sock_t *sock)
{
    if (!pgm_sock_enter_connected(sock))
        return NULL;
    GSource *source = new_source(sock);
    pgm_sock_leave(sock);
    return source;
}
