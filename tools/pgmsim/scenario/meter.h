/* Measures a stretch of a run: what each flow got, how full the queues were, and the feedback.
 * It begins at --measure, and ends when a source has handed over its last message. */
#ifndef PGMSIM_METER_H
#define PGMSIM_METER_H

#include "world/sim.h"

#include <glib.h>

typedef struct run run;
typedef struct node node;

typedef struct flow_figures {
    const node *who; /* a source, or the receiver of a TCP flow */
    double goodput;  /* payload bytes a second; a source's is that of its slowest receiver */
    double share;    /* of the sum over all flows */
} flow_figures;

typedef struct figures {
    uint64_t from; /* counted from the start of the run */
    uint64_t to;
    flow_figures *flows; /* the sources, then the TCP flows */
    unsigned flow_count;
    double fairness; /* Jain's index of the flows */

    /* Of the link with the longest median queue; times are up to 5% high. */
    uint64_t queue_median;
    uint64_t queue_p99;

    double loss;     /* on the link towards a receiver, or from a source, that lost most */
    double feedback; /* packets from receivers for each packet of new data */
} figures;

typedef struct meter meter;

/* NULL if the scenario asks for no measurement. */
meter *meter_new(run *owner);
void meter_stop(meter *self);
void meter_free(meter *self);

/* NULL if the sources were done before the stretch began. */
const figures *meter_whole(const meter *self);

/* Of `figures`: one for each whole step of --timeline. */
const GArray *meter_steps(const meter *self);

#endif
