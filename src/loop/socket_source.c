/* A socket as a GSource. It waits only for descriptors, one of which is a timerfd, because GLib's
 * own time-outs count in milliseconds. */
#include "loop/socket_source.h"

#include "engine/sock.h"

typedef struct socket_source {
    GSource base;
    pgm_sock_t *sock; /* retained; NULL once it was seen closed */
    int busy_fd;      /* for when there is a callback, or nobody else reads the packets */
    int quiet_fd;
    int watched_fd;
    gpointer watch;
} socket_source;

static void watch(socket_source *source, int fd)
{
    if (fd == source->watched_fd)
        return;
    if (source->watch)
        g_source_remove_unix_fd(&source->base, source->watch);
    source->watch = fd >= 0 ? g_source_add_unix_fd(&source->base, fd, G_IO_IN) : NULL;
    source->watched_fd = fd;
}

static void finalize(GSource *base)
{
    socket_source *source = (socket_source *)base;
    if (source->sock)
        pgm_sock_release(source->sock);
    source->sock = NULL;
}

static gboolean let_go(socket_source *source)
{
    if (!g_source_is_destroyed(&source->base))
        watch(source, -1);
    finalize(&source->base);
    return G_SOURCE_REMOVE;
}

static bool is_open(pgm_sock_t *sock)
{
    if (sock->generation != pgm_process_generation)
        return false;
    pgm_sock_lock(sock);
    const bool is_connected = sock->stage == PGM_CONNECTED;
    pgm_sock_leave(sock);
    return is_connected;
}

static gboolean dispatch_to_program(GSource *base, GSourceFunc callback, gpointer user_data)
{
    socket_source *source = (socket_source *)base;
    if (!is_open(source->sock))
        return let_go(source);
    /* Messages that nobody here will read must not keep the loop awake. */
    watch(source, callback ? source->busy_fd : source->quiet_fd);
    if (!pgm_service(source->sock) || !callback)
        return G_SOURCE_CONTINUE;
    return ((pgm_gsource_func)(void (*)(void))callback)(source->sock, user_data);
}

static gboolean dispatch_to_service(GSource *base, GSourceFunc callback, gpointer user_data)
{
    socket_source *source = (socket_source *)base;
    const pgm_service_advice advice = pgm_sock_serve(source->sock);
    if (advice == PGM_WATCH_NOTHING) {
        callback(user_data);
        return let_go(source);
    }
    watch(source, advice == PGM_WATCH_PACKETS ? source->busy_fd : source->quiet_fd);
    return G_SOURCE_CONTINUE;
}

static GSource *new_source(pgm_sock_t *sock, GSourceFuncs *functions, pgm_descriptor busy,
                           pgm_descriptor quiet)
{
    const int busy_fd = pgm_sock_descriptor(sock, busy);
    const int quiet_fd = pgm_sock_descriptor(sock, quiet);
    if (busy_fd < 0 || quiet_fd < 0)
        return NULL;
    socket_source *source = (socket_source *)g_source_new(functions, sizeof *source);
    g_source_set_name(&source->base, "pgmcast");
    pgm_sock_retain(sock);
    source->sock = sock;
    source->busy_fd = busy_fd;
    source->quiet_fd = quiet_fd;
    source->watched_fd = -1;
    watch(source, busy_fd);
    return &source->base;
}

GSource *pgm_service_source_new(pgm_sock_t *sock)
{
    static GSourceFuncs functions = { .dispatch = dispatch_to_service, .finalize = finalize };
    return new_source(sock, &functions, PGM_FD_RECEIVE, PGM_FD_TIMER);
}

GSource *pgm_gsource_new(pgm_sock_t *sock)
{
    static GSourceFuncs functions = { .dispatch = dispatch_to_program, .finalize = finalize };
    if (!pgm_sock_enter_connected(sock))
        return NULL;
    GSource *source = new_source(sock, &functions, PGM_FD_ANY, PGM_FD_RECEIVE);
    pgm_sock_leave(sock);
    return source;
}
