/* What a relay needs of the world: of a process, or of the simulator. Times are microseconds. */
#ifndef PGMRELAY_HOST_H
#define PGMRELAY_HOST_H

#include "config/endpoint.h"

#include <glib.h>
#include <pgm/ext.h>

typedef struct relay_host relay_host;

struct relay_host {
    /* As pgm_open_configured(), with pgm_last_error() set on failure. Until the socket is closed,
     * the host calls relay_attend() while its pgm_fd() is readable. */
    pgm_sock_t *(*open)(relay_host *self, const pgm_endpoint *endpoint, const pgm_config *config);
    void (*close)(relay_host *self, pgm_sock_t *sock);

    uint64_t (*now)(relay_host *self);
    void (*say)(relay_host *self, bool is_trouble, const char *line);
};

#endif
