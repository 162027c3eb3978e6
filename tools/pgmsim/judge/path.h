/* What the scenario says of the way between one source and one receiver. */
#ifndef PGMSIM_PATH_H
#define PGMSIM_PATH_H

#include "judge/witness.h"

#define HOPELESS_FAILURE 0.5

typedef struct path {
    view *seen;
    const party *source;
    const party *receiver;
    double loss;        /* towards the receiver */
    double failure;     /* the chance that a NAK or its repair is lost */
    bool is_overloaded; /* the rates that the user chose do not fit its links */
    bool is_hopeless;   /* overloaded, or most tries fail */
    bool is_waited_for; /* the user asked both ends for flow control */
    bool has_staged_pause;
    uint64_t shortest_trip;  /* there and back */
    uint64_t queue_time;     /* of its full queues */
    uint64_t try_time;       /* ample for one NAK and its repair */
    uint64_t repair_time;    /* ample for as many as it takes, behind all other repairs */
    uint64_t bytes_a_second; /* the least of the limits on repairs; 0: none */
    GArray *outages;         /* of period: it cannot ask, or cannot be answered */
    GArray *pauses;          /* those, and the times when its program does not read */
} path;

/* `group_losses` is how many copies of the stream's packets all receivers missed. */
path path_of(view *seen, uint64_t group_losses);
void path_clear(path *way);

/* How many times a packet for all may have to cross its link. */
uint64_t copies_sent_by(const party *source);

bool strikes(const fault *staged, const party *who);
period period_of(const fault *staged);

/* True if the path worked between the two times for as long as a repair can need. */
bool path_gave_a_chance(const path *way, uint64_t from, uint64_t to);

/* The time that these periods cover between the two times. Overlaps count twice. */
uint64_t time_within(const GArray *periods, uint64_t from, uint64_t to);

/* The time that so many bytes take; 0 if the rate is. */
uint64_t time_to_send(uint64_t bytes, uint64_t rate);

/* The lower of two rates, of which 0 means no limit. */
uint64_t lower_rate(uint64_t a, uint64_t b);

bool user_set(const party *who, int option);

#endif
