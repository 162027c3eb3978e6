/* The hosts that have answered a sender, and those that it expects. */
#ifndef PGMSYNC_FLEET_H
#define PGMSYNC_FLEET_H

#include "messages.h"

#include <pgm/reply.h>

enum { MOST_HOSTS = 100000 };

enum standing {
    HOST_ACTIVE,
    HOST_WHOLE,
    HOST_FAILED,
    HOST_SILENT, /* for the timeout */
    HOST_STUCK   /* heard, but no further after the timeout and several passes */
};

struct host {
    struct status status; /* the latest, but that of a whole host stays until another ends */
    char address[PGM_ADDRESS_STRLEN];
    uint32_t receiver; /* the socket that it is heard through, which may be a relay's */
    enum standing standing;
    bool is_expected;
    unsigned restarts;
    uint64_t run;
    uint32_t sequence;
    uint64_t heard_at;
    uint64_t gained_at;
    uint32_t gained_in_turn;
};

struct fleet {
    GPtrArray *hosts;
    GHashTable *by_id;
    GHashTable *runs;
    GPtrArray *names;       /* that are expected, or empty */
    GHashTable *unanswered; /* those of them that no host has */
    GHashTable *spellings;  /* each of them by itself, and by its first part */
    unsigned expected;
    unsigned present; /* of the hosts that count towards that */
    uint64_t timeout;
};

/* What the sender knows as it hears or judges a host. */
struct moment {
    uint64_t now;
    uint32_t call;
    uint32_t turn; /* grows with each chance that a host has had to get what it lacks */
};

/* `names` may be NULL; otherwise they are copied, and stand in for `expected`. */
void fleet_init(struct fleet *fleet, unsigned expected, char *const *names, uint64_t timeout);
void fleet_clear(struct fleet *fleet);

/* NULL if the status is stale, or there is no room for its host. */
struct host *fleet_hear(struct fleet *fleet, const struct status *status,
                        const struct pgm_reply *reply, const struct moment *moment);

/* The host that is on this run now, or NULL. */
struct host *fleet_find(const struct fleet *fleet, uint64_t run);

struct census {
    unsigned active;
    unsigned unready; /* of those, the ones that have yet to say which chunks they lack */
    unsigned whole;   /* these two count only expected hosts */
    unsigned failed;
    unsigned absent;
};

/* Gives up on hosts that are silent or stuck, until they are heard to gain again. */
void fleet_judge(struct fleet *fleet, const struct moment *moment);
struct census fleet_count(const struct fleet *fleet);

#endif
