/* The world of this host, and the choice of another. */
#ifndef PGM_LOOP_WORLDS_H
#define PGM_LOOP_WORLDS_H

#include "engine/world.h"

extern pgm_world pgm_host_world;

/* Sockets made from now on live in `world`, or on this host again for NULL. Not thread-safe. */
void pgm_use_world(pgm_world *world);
pgm_world *pgm_current_world(void);

#endif
