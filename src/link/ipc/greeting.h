/* What a source and a reader agree on. Whichever of them connects, the source speaks first, with a
 * greeting that brings its ring and a slip. After that it sends only single bytes, to wake the
 * reader, and the reader sends PGM packets. Each sees the other's death as the connection's end. */
#ifndef PGM_LINK_IPC_GREETING_H
#define PGM_LINK_IPC_GREETING_H

#include "base/addr.h"

#include <stdatomic.h>

enum { PGM_IPC_VERSION = 0x70676d01 };

enum pgm_ipc_answer { PGM_IPC_WELCOME, PGM_IPC_NOT_ALLOWED, PGM_IPC_FULL };

typedef struct pgm_ipc_greeting {
    uint32_t version;
    uint16_t answer;
    uint16_t seat;
    uint64_t wall_offset; /* a time in the ring plus this is the wall clock, modulo 2^64 */
    uint64_t time_namespace;
    pgm_addr group; /* that its packets are made for */
} pgm_ipc_greeting;

/* All the memory that a reader can write. Each has its own, and any content is harmless. */
typedef struct pgm_ipc_slip {
    atomic_uint wants_waking; /* the source clears it as it wakes the reader */
    atomic_uint is_reading;   /* if the connection ends while this is set, the reader has died */
} pgm_ipc_slip;

enum { PGM_IPC_RING_FD, PGM_IPC_SLIP_FD, PGM_IPC_FD_COUNT };

/* `fds` is NULL for a refusal. Never blocks; false with errno set. */
bool pgm_ipc_greet(int connection, const pgm_ipc_greeting *greeting, const int *fds);

/* Returns 0 or an errno: EAGAIN if it has yet to come, ECONNRESET if it never will, EPROTO if
 * something else came. The caller closes `fds`, in which -1 stands for none, in every case. */
int pgm_ipc_take_greeting(int connection, pgm_ipc_greeting *greeting, int fds[PGM_IPC_FD_COUNT]);

#endif
