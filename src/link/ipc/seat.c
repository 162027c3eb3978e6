#include "link/ipc/seat.h"

#include "config/text.h"
#include "os/system.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <time.h>
#include <unistd.h>

enum { LOCK_TRIES = 200, LOCK_PAUSE_NS = 1000000 };

/* Between seeing that a file is dead and removing it, nobody else may put a live one there.
 * Returns a descriptor for unlock_folder(), or -1. */
static int lock_folder(const pgm_ipc_place *place, unsigned tries)
{
    int fd = open(place->folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    while (fd >= 0 && flock(fd, LOCK_EX | LOCK_NB) != 0) {
        if (errno != EWOULDBLOCK || --tries == 0)
            pgm_close_descriptor(&fd);
        else
            nanosleep(&(struct timespec){ .tv_nsec = LOCK_PAUSE_NS }, NULL);
    }
    return fd;
}

/* A child that was forked meanwhile would keep a lock that is only closed. */
static void unlock_folder(int fd)
{
    if (fd >= 0)
        (void)flock(fd, LOCK_UN);
    pgm_close_descriptor(&fd);
}

/* A live socket of another type answers EPROTOTYPE, and hears nothing of it. */
static bool is_dead_socket(const pgm_ipc_address *address)
{
    struct stat file;
    if (lstat(address->name.sun_path, &file) != 0 || !S_ISSOCK(file.st_mode))
        return false;
    int probe = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    const bool is_dead = probe >= 0 && !pgm_ipc_dial(probe, address) && errno == ECONNREFUSED;
    pgm_close_descriptor(&probe);
    return is_dead;
}

static void remove_dead(const pgm_ipc_place *place)
{
    for (unsigned seat = 0; seat < PGM_IPC_SEATS; seat++) {
        const pgm_ipc_address address = pgm_ipc_seat_address(place, seat);
        if (is_dead_socket(&address))
            (void)unlink(address.name.sun_path);
    }
}

void pgm_ipc_sweep_seats(const pgm_ipc_place *place)
{
    const int lock = pgm_ipc_is_path(place) ? lock_folder(place, 1) : -1;
    if (lock >= 0)
        remove_dead(place);
    unlock_folder(lock);
}

/* The file is never more open than was asked. Setting its mode after listen() undoes the umask,
 * and is what wakes readers that watch the folder. */
static bool listen_at(int fd, pgm_ipc_seat *seat, const pgm_ipc_place *place)
{
    static const mode_t modes[] = {
        [PGM_IPC_USER] = 0600, [PGM_IPC_GROUP] = 0660, [PGM_IPC_ANYONE] = 0666
    };
    const pgm_ipc_address address = pgm_ipc_seat_address(place, seat->number);
    const char *path = address.name.sun_path;
    if (fchmod(fd, modes[place->access]) != 0 ||
        bind(fd, (const struct sockaddr *)&address.name, address.length) != 0) {
        struct stat other;
        if (errno == EADDRINUSE && pgm_ipc_is_path(place))
            errno = lstat(path, &other) == 0 && !S_ISSOCK(other.st_mode) ? EEXIST : EADDRINUSE;
        return false;
    }
    if (!pgm_ipc_is_path(place))
        return listen(fd, SOMAXCONN) == 0;
    return lstat(path, &seat->file) == 0 && listen(fd, SOMAXCONN) == 0 &&
           chmod(path, modes[place->access]) == 0;
}

static void explain(const pgm_ipc_place *place, unsigned count, pgm_error_t **error)
{
    const int reason = errno;
    const pgm_quoted name = pgm_quote(place->name);
    errno = reason;
    if (reason == EADDRINUSE && count == 1)
        pgm_system_fail(error,
                        "another socket has the ipc name %s; give each its own, as with "
                        "ipc=feed-{group}-{port}",
                        name.text);
    else if (reason == EADDRINUSE)
        pgm_system_fail(error, "the ipc name %s already has %u sources", name.text, count);
    else if (reason == EEXIST)
        pgm_system_fail(error, "%s is in the way: it is not a socket", name.text);
    else
        pgm_system_fail(error, "cannot listen at %s", name.text);
}

int pgm_ipc_take_seat(pgm_ipc_seat *seat, const pgm_ipc_place *place, unsigned count,
                      pgm_error_t **error)
{
    *seat = (pgm_ipc_seat){ 0 };
    /* Another program may hold the folder's lock for good, so a source goes on without it. */
    const int lock = pgm_ipc_is_path(place) ? lock_folder(place, LOCK_TRIES) : -1;
    if (pgm_ipc_is_path(place))
        remove_dead(place);
    int fd = pgm_ipc_socket();
    while (fd >= 0 && !listen_at(fd, seat, place)) {
        if (errno != EADDRINUSE || ++seat->number == count)
            pgm_close_descriptor(&fd);
    }
    if (fd < 0) {
        explain(place, count, error);
        pgm_ipc_leave_seat(seat, place);
    }
    unlock_folder(lock);
    return fd;
}

void pgm_ipc_leave_seat(pgm_ipc_seat *seat, const pgm_ipc_place *place)
{
    const pgm_ipc_address address = pgm_ipc_seat_address(place, seat->number);
    struct stat file;
    if (seat->file.st_ino && lstat(address.name.sun_path, &file) == 0 &&
        file.st_ino == seat->file.st_ino && file.st_dev == seat->file.st_dev)
        (void)unlink(address.name.sun_path);
    seat->file.st_ino = 0;
}
