/* The library's threads and locks. */
#ifndef PGM_OS_THREAD_H
#define PGM_OS_THREAD_H

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

/* A mutex that inherits priority. A real-time thread that wants it sleeps, and lends its priority
 * to the holder. An unlock hands it straight to the first waiter, so a thread that calls flat out
 * cannot keep it from the others. */
void pgm_mutex_init(pthread_mutex_t *mutex);

/* With all signals blocked, since those are the program's, and under SCHED_FIFO unless `priority`
 * is 0. These two return 0 or an errno. */
int pgm_thread_start(pthread_t *thread, unsigned priority, void *(*run)(void *), void *argument);
int pgm_thread_pin(pthread_t thread, unsigned cpu);

/* Equal for threads that are scheduled alike: same processors, policy, priority and niceness. */
uint64_t pgm_thread_manner(void);

/* Of the calling thread. Capabilities belong to a thread, so the program cannot drop ours. */
void pgm_thread_drop_capabilities(void);

/* The same, for a thread that must go on using files where the program could. */
void pgm_thread_keep_only_file_access(void);

/* Whether those two would differ for a thread that the calling one starts. */
bool pgm_thread_overrides_file_modes(void);

/* Wakes one thread. Zeroed memory is a bell, and ringing it takes no lock. */
typedef atomic_uint pgm_bell;
void pgm_bell_ring(pgm_bell *bell);

/* Returns once it has rung since the last return, or after so many microseconds. UINT64_MAX is for
 * ever. */
void pgm_bell_wait(pgm_bell *bell, uint64_t longest);

#endif
