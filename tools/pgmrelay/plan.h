/* A relay's endpoints, and the configuration that each of its sockets gets from them. */
#ifndef PGMRELAY_PLAN_H
#define PGMRELAY_PLAN_H

#include "base/prefix_set.h"
#include "engine/relay.h"
#include "host.h"

enum { MOST_OUTPUTS = 64 };

typedef struct relay_end {
    char *name; /* the endpoint without its options */
    pgm_endpoint endpoint;
    pgm_config asked;
    pgm_config finished;    /* what a socket makes of that */
    pgm_prefix_set *topics; /* of an output; NULL for all */
    uint32_t place;   /* the same for ends where a stream might be heard again; 0 for unicast */
    pgm_addr address; /* this host's there, once a socket has been opened */
} relay_end;

typedef struct relay_plan {
    uint32_t id;
    relay_end from;
    size_t count;
    relay_end to[];
} relay_plan;

/* NULL, with a reason to g_free() in *problem, for endpoints that are wrong or cannot be joined. */
relay_plan *plan_new(const char *from, const char *const *to, const char *host_name,
                     char **problem);
void plan_free(relay_plan *plan);

/* NULL, or a reason to g_free(). For an output whose `address` has just become known, and which may
 * so turn out to be FROM or an earlier output under another name. */
char *plan_check_addresses(const relay_plan *plan, size_t index);

/* Whether sockets for the outputs, which are opened as streams come, need root or its files. */
bool plan_needs_capabilities(const relay_plan *plan);
bool plan_needs_user(const relay_plan *plan);

pgm_config plan_input(const relay_plan *plan);

/* The output of a stream follows its source in all that the endpoint leaves open. */
pgm_config plan_output(const relay_plan *plan, size_t index, const pgm_tsi_t *tsi,
                       const pgm_upstream *upstream);

/* Whether the stream's source is on this host, with a port that the output cannot do without. */
bool plan_clashes_with_source(const relay_plan *plan, const relay_end *to,
                              const pgm_upstream *upstream);

/* For a socket that only hears what is sent to that output. */
pgm_config plan_listener(const relay_end *to);

/* Names the messages that the output takes from this session of the input. */
uint32_t plan_token(const relay_plan *plan, size_t index, uint32_t nonce);

#endif
