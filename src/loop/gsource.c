/* A socket as a GSource. It has a timerfd of its own, because GLib's time-outs count in
 * milliseconds, and the socket's descriptors would keep a loop awake for messages that it has no
 * callback to read. */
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
    set_watch(source, &source->pending_watch, callback ? source->pending : -1);
    if (!has_result || !callback)
        return G_SOURCE_CONTINUE;
    return ((pgm_gsource_func)(void (*)(void))callback)(sock, user_data);
}

static GSource *new_source(pgm_sock_t *sock)
{
    static GSourceFuncs functions = { .dispatch = dispatch, .finalize = finalize };
    const int pending = pgm_sock_descriptor(sock, PGM_FD_PENDING);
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
    pgm_host_poller_add_timekeeper(sock->poller, &source->timekeeper);

    g_source_add_unix_fd(&source->base, timer, G_IO_IN);
    set_watch(source, &source->pending_watch, pending);
    for (unsigned i = 0; i < sock->poller->links.input_count; i++)
        set_watch(source, &source->input_watches[i], sock->poller->links.inputs[i]);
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
