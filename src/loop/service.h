/* The threads that serve sockets for their programs: one for the whole process, and one for each
 * socket that sets `cpu` or `priority`, or that serves replays. */
#ifndef PGM_LOOP_SERVICE_H
#define PGM_LOOP_SERVICE_H

#include "engine/world.h"

/* As pgm_world's start_service() and stop_service(). */
void *pgm_service_start(pgm_world *world, pgm_sock_t *sock, pgm_error_t **error);
void pgm_service_stop(pgm_world *world, void *service);

/* As start_news() and stop_news(). */
void *pgm_service_start_news(pgm_world *world);
void pgm_service_stop_news(pgm_world *world, void *news);

#endif
