/* What a host knows of its clock for the time of day. */
#ifndef PGM_BASE_CLOCK_STATE_H
#define PGM_BASE_CLOCK_STATE_H

#include <stdbool.h>
#include <stdint.h>

typedef struct pgm_clock_state {
    uint64_t host; /* the same for all who read the same clock; 0 if not known */
    bool is_synchronised;
} pgm_clock_state;

#endif
