/* pgmsync uses the library's public API alone. logic/ does no I/O and reads no clock, disk/ knows
 * nothing of the network, and the files here join the two to a socket. */
#ifndef PGMSYNC_H
#define PGMSYNC_H

#include "disk/update.h"
#include "tool.h"

#include <pgm/ext.h>

enum { PGMSYNC_INCOMPLETE = 3 };

/* The command line. */
struct request {
    const char *endpoint;
    const char *path;
    uint64_t timeout_us; /* 0: none */
    bool is_dry_run;
    struct policy policy; /* a sender uses its patterns, and `deletes` to demand that */

    unsigned receivers;
    char **names; /* or NULL */
    bool prints_json;

    const char *name;
    const char *command; /* or NULL */
    bool stays;
};

/* Each returns the exit status. */
int send_tree(const struct request *request);
int receive_trees(const struct request *request);

/* endpoint.c; these exit with the cause if they cannot open the socket */

pgm_sock_t *open_sender(const struct request *request);
pgm_sock_t *open_receiver(const struct request *request);

/* Whether the endpoint or PGM_OPTIONS has this option. */
bool is_given(const struct request *request, const char *option);

static inline uint64_t now_us(void)
{
    return (uint64_t)g_get_monotonic_time();
}

static inline uint64_t random_id(void)
{
    return (uint64_t)g_random_int() << 32 | g_random_int();
}

/* command.c */

/* Runs --run's command to its end. Counts a failure in the update's outcome. */
void run_command(const char *command, const char *folder, struct update *update);

#endif
