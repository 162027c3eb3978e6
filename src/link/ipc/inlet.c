#include "link/ipc/inlet.h"

#include "config/text.h"
#include "link/ipc/seat.h"
#include "os/clock.h"
#include "os/system.h"

#include <limits.h>
#include <sys/inotify.h>
#include <unistd.h>

#define FOLDER_GONE (IN_DELETE_SELF | IN_MOVE_SELF | IN_IGNORED)

/* Why a search found a source that it could not have. */
typedef struct refusal {
    int reason; /* 0: there was none */
    uid_t user;
} refusal;

static void answer_door(pgm_ipc_watch *watch)
{
    pgm_ipc_inlet *inlet = PGM_OWNER(watch, pgm_ipc_inlet, door);
    pgm_ipc_hub *hub = inlet->feeds.hub;
    for (unsigned i = 0; i <= PGM_IPC_SEATS; i++) {
        int connection = pgm_ipc_accept(watch->fd);
        if (connection < 0 && errno == EAGAIN)
            return;
        if (connection < 0)
            break;
        /* Only the file shows that another user's source belongs to a path. */
        if (pgm_ipc_is_path(&hub->place) ? pgm_ipc_user_of(connection) == hub->place.user
                                         : pgm_ipc_allows(&hub->place, connection)) {
            pgm_ipc_feeds_add(&inlet->feeds, connection, PGM_IPC_SEATS);
        } else {
            pgm_close_descriptor(&connection);
            inlet->must_search = true;
        }
    }
    pgm_ipc_retry_later(hub);
}

static void read_folder_news(pgm_ipc_watch *watch)
{
    pgm_ipc_inlet *inlet = PGM_OWNER(watch, pgm_ipc_inlet, folder);
    pgm_ipc_hub *hub = inlet->feeds.hub;
    const char *file = strrchr(hub->place.name, '/') + 1;
    char news[16 * (sizeof(struct inotify_event) + NAME_MAX + 1)];
    const ssize_t length = read(watch->fd, news, sizeof news);
    struct inotify_event event;
    for (ssize_t at = 0; at < length; at += (ssize_t)(sizeof event + event.len)) {
        memcpy(&event, news + at, sizeof event);
        inlet->must_search |= event.len == 0 || g_str_has_prefix(news + at + sizeof event, file);
        if (event.mask & FOLDER_GONE)
            pgm_ipc_watch_close(hub, watch);
    }
}

static int watch_folder(const pgm_ipc_place *place)
{
    int fd = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);
    if (fd >= 0 &&
        inotify_add_watch(fd, place->folder, IN_ATTRIB | IN_DELETE_SELF | IN_MOVE_SELF) < 0)
        pgm_close_descriptor(&fd);
    return fd;
}

/* Listening starts before looking, so that no source comes between the two. */
static void listen_for_sources(pgm_ipc_inlet *inlet)
{
    pgm_ipc_hub *hub = inlet->feeds.hub;
    const bool is_path = pgm_ipc_is_path(&hub->place);
    if (is_path && inlet->folder.fd < 0 &&
        pgm_ipc_watch_open(hub, &inlet->folder, watch_folder(&hub->place))) {
        pgm_ipc_watch_close(hub, &inlet->door);
        (void)pgm_ipc_find_folder(&hub->place);
    }
    if (inlet->door.fd < 0)
        pgm_ipc_watch_listener(hub, &inlet->door, pgm_ipc_open_door(&hub->place));
    if ((is_path ? inlet->folder.fd : inlet->door.fd) < 0)
        pgm_ipc_retry_later(hub);
    if (inlet->door.fd >= 0)
        answer_door(&inlet->door);
}

static refusal search(pgm_ipc_inlet *inlet)
{
    pgm_ipc_hub *hub = inlet->feeds.hub;
    refusal last = { 0 };
    int fd = -1;
    listen_for_sources(inlet);
    inlet->must_search = inlet->feeds.has_vacancy = false;
    for (unsigned seat = 0; seat < PGM_IPC_SEATS; seat++) {
        if (pgm_ipc_feeds_have_seat(&inlet->feeds, seat))
            continue;
        const pgm_ipc_address address = pgm_ipc_seat_address(&hub->place, seat);
        if ((fd < 0 && (fd = pgm_ipc_socket()) < 0) || !pgm_ipc_dial(fd, &address)) {
            if (errno == EACCES || errno == EPROTOTYPE || errno == ENOTDIR)
                last.reason = errno;
            else if (errno != ECONNREFUSED && errno != ENOENT)
                pgm_ipc_retry_later(hub);
        } else if (pgm_ipc_trusts_seat(&hub->place, fd, seat)) {
            pgm_ipc_feeds_add(&inlet->feeds, fd, seat);
            fd = -1;
        } else {
            last = (refusal){ EPERM, pgm_ipc_user_of(fd) };
            pgm_close_descriptor(&fd);
        }
    }
    pgm_close_descriptor(&fd);
    return last;
}

void pgm_ipc_inlet_review(pgm_ipc_inlet *inlet)
{
    if (!inlet->must_search && !inlet->feeds.has_vacancy)
        return;
    pgm_ipc_sweep_seats(&inlet->feeds.hub->place);
    const refusal last = search(inlet);
    if (last.reason)
        pgm_ipc_feeds_warn(&inlet->feeds, last.reason);
}

static bool explain(const pgm_ipc_place *place, refusal last, pgm_error_t **error)
{
    const pgm_quoted name = pgm_quote(place->name);
    errno = last.reason;
    if (last.reason == EPERM)
        return pgm_system_fail(error,
                               "the source at %s is run by user %u; to share it, give both sides "
                               "ipc-access=group or ipc-access=any",
                               name.text, (unsigned)last.user);
    if (last.reason == EACCES)
        return pgm_system_fail(error,
                               "the mode of %s or of its folder keeps this user out; see the "
                               "source's ipc-access",
                               name.text);
    return pgm_system_fail(error, "%s is not a pgmcast source", name.text);
}

bool pgm_ipc_inlet_open(pgm_ipc_inlet *inlet, pgm_ipc_hub *hub, pgm_error_t **error)
{
    *inlet = (pgm_ipc_inlet){ .feeds = { .hub = hub, .since = pgm_clock_read(CLOCK_MONOTONIC) },
                              .door = { -1, answer_door },
                              .folder = { -1, read_folder_news } };
    struct stat file;
    if (pgm_ipc_is_path(&hub->place) && stat(hub->place.name, &file) == 0 &&
        !S_ISSOCK(file.st_mode))
        return explain(&hub->place, (refusal){ .reason = ENOTSOCK }, error);
    const refusal last = search(inlet);
    return last.reason == 0 || inlet->feeds.count > 0 || explain(&hub->place, last, error);
}

void pgm_ipc_inlet_close(pgm_ipc_inlet *inlet)
{
    pgm_ipc_watch_close(inlet->feeds.hub, &inlet->door);
    pgm_ipc_feeds_close(&inlet->feeds);
    pgm_ipc_watch_close(inlet->feeds.hub, &inlet->folder);
}

void pgm_ipc_inlet_disown(pgm_ipc_inlet *inlet)
{
    pgm_close_descriptor(&inlet->door.fd);
    pgm_close_descriptor(&inlet->folder.fd);
    pgm_ipc_feeds_disown(&inlet->feeds);
}
