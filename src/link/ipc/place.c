#include "link/ipc/place.h"

#include "config/local.h"
#include "config/text.h"
#include "os/system.h"

#include <errno.h>
#include <stdio.h>
#include <unistd.h>

#define PREFIX "pgmcast/"

bool pgm_ipc_find_folder(pgm_ipc_place *place)
{
    struct stat folder;
    if (stat(place->folder, &folder) != 0)
        return false;
    /* Containers may know one folder by different paths, and different folders by one. */
    g_autofree char *file =
        g_compute_checksum_for_string(G_CHECKSUM_SHA256, strrchr(place->name, '/'), -1);
    (void)snprintf(place->doors, sizeof place->doors, "%llx/%llx/%.32s",
                   (unsigned long long)folder.st_dev, (unsigned long long)folder.st_ino, file);
    return true;
}

bool pgm_ipc_place_init(pgm_ipc_place *place, const char *name, enum pgm_ipc_access access,
                        pgm_error_t **error)
{
    *place = (pgm_ipc_place){ .access = access, .user = geteuid(), .group = getegid() };
    const bool is_path = pgm_local_name_is_path(name);
    g_autofree char *here = is_path && name[0] != '/' ? g_get_current_dir() : NULL;
    g_autofree char *whole =
        here ? g_build_filename(here, name + (g_str_has_prefix(name, "./") ? 2 : 0), NULL)
             : g_strdup(name);
    const size_t longest = is_path ? PGM_IPC_LONGEST_PATH : PGM_IPC_LONGEST_NAME;
    errno = ENAMETOOLONG;
    if (strlen(whole) > longest)
        return pgm_system_fail(error, "%s has more than the %zu bytes that ipc can take",
                               pgm_quote(whole).text, longest);
    g_strlcpy(place->name, whole, sizeof place->name);
    g_strlcpy(place->doors, whole, sizeof place->doors);
    if (!is_path)
        return true;
    g_autofree char *folder = g_path_get_dirname(whole);
    g_strlcpy(place->folder, folder, sizeof place->folder);
    return pgm_ipc_find_folder(place) ||
           pgm_system_fail(error, "cannot use the folder %s for ipc", pgm_quote(folder).text);
}

static pgm_ipc_address address_of(bool is_file, const char *name, const char *suffix)
{
    pgm_ipc_address address = { .name.sun_family = AF_UNIX };
    char *text = address.name.sun_path + !is_file;
    (void)g_snprintf(text, sizeof address.name.sun_path - !is_file, "%s%s%s", is_file ? "" : PREFIX,
                     name, suffix);
    address.length = (socklen_t)(offsetof(struct sockaddr_un, sun_path) + 1 + strlen(text));
    return address;
}

pgm_ipc_address pgm_ipc_seat_address(const pgm_ipc_place *place, unsigned seat)
{
    char suffix[16] = "";
    if (seat > 0)
        (void)snprintf(suffix, sizeof suffix, "@%u", seat);
    return address_of(pgm_ipc_is_path(place), place->name, suffix);
}

pgm_ipc_address pgm_ipc_door_address(const pgm_ipc_place *place, unsigned door)
{
    char suffix[16];
    (void)snprintf(suffix, sizeof suffix, "@door%u", door);
    return address_of(false, place->doors, suffix);
}

int pgm_ipc_socket(void)
{
    return socket(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
}

int pgm_ipc_accept(int listener)
{
    return accept4(listener, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
}

int pgm_ipc_open_door(const pgm_ipc_place *place)
{
    int fd = pgm_ipc_socket();
    for (unsigned door = 0; fd >= 0 && door < PGM_IPC_DOORS; door++) {
        const pgm_ipc_address address = pgm_ipc_door_address(place, door);
        if (bind(fd, (const struct sockaddr *)&address.name, address.length) == 0 &&
            listen(fd, PGM_IPC_SEATS) == 0)
            return fd;
    }
    pgm_close_descriptor(&fd);
    return -1;
}

bool pgm_ipc_dial(int fd, const pgm_ipc_address *address)
{
    return connect(fd, (const struct sockaddr *)&address->name, address->length) == 0;
}

static struct ucred credentials_of(int connection)
{
    struct ucred other = { .uid = (uid_t)-1, .gid = (gid_t)-1 };
    (void)getsockopt(connection, SOL_SOCKET, SO_PEERCRED, &other, &(socklen_t){ sizeof other });
    return other;
}

uid_t pgm_ipc_user_of(int connection)
{
    return credentials_of(connection).uid;
}

bool pgm_ipc_allows(const pgm_ipc_place *place, int connection)
{
    const struct ucred other = credentials_of(connection);
    return other.uid == place->user || place->access == PGM_IPC_ANYONE ||
           (place->access == PGM_IPC_GROUP && other.gid == place->group);
}

/* A file's mode speaks for its owner, unless anybody could have put the file there. */
bool pgm_ipc_trusts_seat(const pgm_ipc_place *place, int connection, unsigned seat)
{
    if (pgm_ipc_allows(place, connection))
        return true;
    const uid_t user = pgm_ipc_user_of(connection);
    struct stat file;
    struct stat folder;
    return pgm_ipc_is_path(place) &&
           stat(pgm_ipc_seat_address(place, seat).name.sun_path, &file) == 0 &&
           (file.st_mode & (S_IWGRP | S_IWOTH) || file.st_uid == place->user) &&
           stat(place->folder, &folder) == 0 &&
           (!(folder.st_mode & S_IWOTH) || user == 0 || user == folder.st_uid);
}
