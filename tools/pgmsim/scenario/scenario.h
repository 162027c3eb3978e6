/* A group to simulate, as pgmsim's flags describe it. Times are microseconds. */
#ifndef PGMSIM_SCENARIO_H
#define PGMSIM_SCENARIO_H

#include "world/sim.h"

#include <glib.h>

enum { MAX_MESSAGES = 100000000 };

typedef struct range {
    uint64_t least;
    uint64_t most;
} range;

/* How a program uses its socket. */
enum api { API_POLL, API_BLOCKING, API_CLASSIC, API_CLASSIC_BLOCKING };

/* One source or receiver, with a host of its own. */
typedef struct node_plan {
    const char *options;
    enum api api;
    uint64_t start;
    double burst;
    uint64_t queue;
    double no_buffer;
    double early_wake;
    bool lacks_multicast;

    uint64_t messages;
    range size;
    range interval;
    uint64_t idle;
    uint64_t hold;
    uint64_t until; /* 0: until all messages are sent */
    double shared_loss;
    uint64_t bottleneck;
    uint64_t card;

    double loss;
    double return_loss;
    uint64_t delay;
    uint64_t jitter;
    double reorder;
    double duplicate;
    double corrupt;
    uint64_t bandwidth;
    uint64_t port_mtu;
    uint64_t buffer;
    uint64_t read_time;
    uint64_t policer;
    uint64_t policer_burst;
    enum sim_tcp_kind tcp;
    uint64_t tcp_start;
    uint64_t skip_at;
} node_plan;

enum action {
    ACTION_CUT,
    ACTION_CUT_FIRST,
    ACTION_CUT_SECOND,
    ACTION_MUTE,
    ACTION_NO_MULTICAST,
    ACTION_DOWN,
    ACTION_FREEZE,
    ACTION_STALL,
    ACTION_KILL,
    ACTION_RESTART,
    ACTION_ABORT
};

typedef struct fault {
    uint64_t time;
    uint64_t duration; /* PGM_NEVER: for good */
    unsigned first_node;
    unsigned node_count;
    enum action action;
} fault;

/* A new value for a flag of some nodes' links. */
typedef struct link_change {
    uint64_t time;
    unsigned first_node;
    unsigned node_count;
    const struct flag *flag;
    const char *value;
} link_change;

typedef struct scenario {
    uint64_t seed;
    uint64_t sources;
    uint64_t receivers;
    uint64_t patience;
    uint64_t measure; /* PGM_NEVER if it is not given */
    uint64_t timeline;
    bool is_ipv6;
    bool is_raw;
    bool is_sealed;
    bool has_intruder;
    bool expects_all;
    bool is_traced;
    bool is_judged;
    uint64_t only_receiver; /* if above 0, the others never start; counted from 1 */
    node_plan *nodes;       /* the sources, then the receivers */
    GArray *faults;
    GArray *changes;
    GStringChunk *strings;
} scenario;

/* Reads words such as "--loss", "2%". Returns NULL with *error set, for g_free(), if one is bad. */
scenario *scenario_new(char *const *words, char **error);

/* The same from one line, quoted as for a shell. */
scenario *scenario_from_line(const char *line, char **error);
void scenario_free(scenario *plan);

void scenario_apply_change(const link_change *change, node_plan *target);

/* Appends a GOptionEntry for each flag, which hands the flag and its value to `callback`. */
void scenario_add_options(GArray *entries, GOptionArgFunc callback);

/* The flags of a scenario that mixes options and faults at random. Free with g_free(). */
char *scenario_random_line(uint64_t seed);

/* The same scenario, sealed and with an intruder. */
char *scenario_intruded_line(uint64_t seed);

/* The same for the judge, with a far wider range of rates, delays and limits. */
char *scenario_drawn_line(uint64_t seed);

/* Another draw, with fec=auto and streams that are long enough for it to act. */
char *scenario_drawn_line_with_auto_parity(uint64_t seed);

/* The same, with receivers that name their sources, and multicast that fails for some. */
char *scenario_mixed_line(uint64_t seed);

/* Whether a line of flags asks for congestion control. */
bool scenario_has_controller(const char *line);

/* Takes a line of flags, and returns one in which `controller` does that. */
char *scenario_with_controller(char *line, const char *controller);

#endif
