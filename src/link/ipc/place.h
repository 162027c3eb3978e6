/* Where the sources and readers of one name find each other, with no daemon, and whom they trust.
 *
 * Each source listens at a *seat*: the first is the name itself, and the others are NAME@1 and so
 * on. A seat is an abstract socket, or for a path a socket file. A reader that opens tries every
 * seat. It also listens at a *door*, which is always abstract, and a source that opens tries every
 * door. So whichever comes second makes the connection, without waiting for the other to run. */
#ifndef PGM_LINK_IPC_PLACE_H
#define PGM_LINK_IPC_PLACE_H

#include "config/config.h"

#include <sys/stat.h>
#include <sys/un.h>

enum { PGM_IPC_SEATS = 64, PGM_IPC_DOORS = 256 };

typedef struct pgm_ipc_place {
    char name[PGM_IPC_NAME_SIZE];   /* a path is absolute */
    char folder[PGM_IPC_NAME_SIZE]; /* of a path; else "" */
    char doors[PGM_IPC_NAME_SIZE];  /* what their names start with */
    enum pgm_ipc_access access;
    uid_t user; /* as at the opening, for a program may give up root after that */
    gid_t group;
} pgm_ipc_place;

typedef struct pgm_ipc_address {
    struct sockaddr_un name;
    socklen_t length;
} pgm_ipc_address;

bool pgm_ipc_place_init(pgm_ipc_place *place, const char *name, enum pgm_ipc_access access,
                        pgm_error_t **error);

static inline bool pgm_ipc_is_path(const pgm_ipc_place *place)
{
    return place->folder[0] != '\0';
}

/* Names the doors again, since a path's folder may have been replaced. False with errno set. */
bool pgm_ipc_find_folder(pgm_ipc_place *place);

pgm_ipc_address pgm_ipc_seat_address(const pgm_ipc_place *place, unsigned seat);
pgm_ipc_address pgm_ipc_door_address(const pgm_ipc_place *place, unsigned door);

/* These return a socket that never blocks, or -1 with errno set. */
int pgm_ipc_socket(void);
int pgm_ipc_accept(int listener);
int pgm_ipc_open_door(const pgm_ipc_place *place);

/* False with errno set, after which the socket can try another address. */
bool pgm_ipc_dial(int fd, const pgm_ipc_address *address);

/* Of the other end of a connection; -1 if that cannot be had. */
uid_t pgm_ipc_user_of(int connection);

/* Whether `ipc-access` lets in the process at the other end. */
bool pgm_ipc_allows(const pgm_ipc_place *place, int connection);

/* Whether a reader should believe the source that it has reached at this seat. */
bool pgm_ipc_trusts_seat(const pgm_ipc_place *place, int connection, unsigned seat);

#endif
