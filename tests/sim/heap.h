/* Counts the library's own allocations, and makes them fail. The linker's --wrap brings them here;
 * the simulator allocates through GLib, which does not. */
#ifndef TESTS_SIM_HEAP_H
#define TESTS_SIM_HEAP_H

#include <stdint.h>

typedef struct heap_watch {
    int64_t bytes; /* allocated less freed */
    int64_t peak;
    uint64_t calls;
    uint64_t fail_from; /* calls from this number, counted from 0, and below fail_until fail */
    uint64_t fail_until;
    uint64_t failures;
} heap_watch;

/* Zero it to measure from now. */
extern heap_watch heap;

#endif
