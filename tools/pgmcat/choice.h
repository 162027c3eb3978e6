/* Which of the sources on a group and port a receiver may take its transfer from. A source hears of
 * the receiver only once it is chosen, so it never counts one that is there for another. */
#ifndef PGMCAT_CHOICE_H
#define PGMCAT_CHOICE_H

#include "pgmcat.h"

#include <pgm/ext.h>

struct choice {
    pgm_sock_t *sock;
    const struct request *request;
    GArray *candidates; /* of struct pgm_event, as each started: chosen, and yet to send anything */
    char *passed_over;  /* why the latest source would not do, or NULL */
    bool warned;
};

void choice_init(struct choice *choice, pgm_sock_t *sock, const struct request *request);
void choice_clear(struct choice *choice);

/* Makes a source that has started a candidate, or ignores it and returns false. */
bool choice_consider(struct choice *choice, const struct pgm_event *started);

/* Ignores a source for not having the name that was asked for. */
void choice_refuse_name(struct choice *choice, const pgm_tsi_t *tsi);

/* Ignores a source, and complains of the first. */
void choice_refuse(struct choice *choice, const pgm_tsi_t *tsi, const char *why);

bool choice_is_candidate(const struct choice *choice, const pgm_tsi_t *tsi);

/* A candidate has gone away. */
void choice_forget(struct choice *choice, const pgm_tsi_t *tsi);

/* Ignores every other candidate. */
void choice_settle(struct choice *choice, const pgm_tsi_t *tsi);

/* The source's statistics; all zero but for an address if it is unknown. */
struct pgm_source_stats find_source(pgm_sock_t *sock, const pgm_tsi_t *tsi);

#endif
