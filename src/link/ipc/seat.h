/* Taking a seat (place.h), and for a path, making and removing its file. */
#ifndef PGM_LINK_IPC_SEAT_H
#define PGM_LINK_IPC_SEAT_H

#include "link/ipc/place.h"

typedef struct pgm_ipc_seat {
    unsigned number;
    struct stat file; /* st_ino is 0 for none */
} pgm_ipc_seat;

/* Listens at the first free one of `count` seats. Returns the socket, or -1 with *error set. */
int pgm_ipc_take_seat(pgm_ipc_seat *seat, const pgm_ipc_place *place, unsigned count,
                      pgm_error_t **error);

/* Removes the file, if it is still this seat's. */
void pgm_ipc_leave_seat(pgm_ipc_seat *seat, const pgm_ipc_place *place);

/* Removes the files of sources that died, as far as this process may. Never waits. */
void pgm_ipc_sweep_seats(const pgm_ipc_place *place);

#endif
