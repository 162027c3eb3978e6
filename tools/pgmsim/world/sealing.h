/* Sealed streams in the simulator. Filters see the PGM packet inside a sealed one, and the world
 * always fails if a socket with a key sends in the clear, or uses a key and a nonce twice. */
#ifndef PGMSIM_SEALING_H
#define PGMSIM_SEALING_H

#include "world/sim.h"

/* "key-file=PATH", for a key that is no secret. */
const char *sim_key_option(void);

/* Before any socket opens. The world then also fails if a sealed socket takes a packet that no
 * socket sent, takes one more often than it was sent, or takes one from before it listened. */
void sim_audit_sealing(sim_world *world);

/* Sends any bytes from a host, with the addresses and the path of `like`. */
void sim_inject(sim_host *host, const sim_packet *like, const void *bytes, size_t length);

/* Adds a host that overhears every packet. It sends them again, at once or much later, whole,
 * altered or opened, and adds recordings of other sessions and streams that had the same
 * key. It also holds some packets back on their way. */
void sim_add_intruder(sim_world *world, uint64_t seed);

#endif
