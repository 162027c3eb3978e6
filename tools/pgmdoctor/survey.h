/* A sample of the multicast PGM on this host's interfaces, whatever its group and port. It is taken
 * below the firewall, so it needs CAP_NET_RAW. */
#ifndef PGMDOCTOR_SURVEY_H
#define PGMDOCTOR_SURVEY_H

#include "patient.h"
#include "wire/sealed.h"

enum { SURVEY_MOST_STREAMS = 256, SURVEY_STEP_US = 20000 };

typedef struct sighting {
    pgm_addr group;    /* with the UDP port, or 0 for raw IP */
    uint16_t pgm_port; /* for a probe, the one that it stands for */
    uint32_t interface;
    bool is_outgoing;
    pgm_addr sender;
    unsigned packets;
    bool is_probe;
    bool is_sealed;
    pgm_sealed seal; /* then the first packet's header, and when it came */
    uint64_t seen_ms;
} sighting;

typedef struct survey {
    int fd;
    size_t count;
    sighting streams[SURVEY_MOST_STREAMS];
} survey;

/* Sets self->survey, if this user may. With `all_groups`, the interface also lets in the groups
 * that nobody here has joined, until the survey ends. */
void survey_begin(patient *self, bool all_groups);

/* Takes in what has come. Call it about each SURVEY_STEP_US. `self` may be NULL. */
void survey_read(survey *self);
void survey_end(patient *self);

/* Adds those that were seen to send on the endpoint to self->peers. */
void survey_add_peers(patient *self);

/* Gives the true cause, as far as the survey shows it, to a finding that nothing is heard. With no
 * such finding, notes a stream that may be the one that was meant. */
void judge_survey(patient *self, finding *silence, const drop_counters *now);

/* For a stream on the endpoint itself. */
void judge_sealing(patient *self, const sighting *seen);

#endif
