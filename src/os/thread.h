/* The library's threads and locks. */
#ifndef PGM_OS_THREAD_H
#define PGM_OS_THREAD_H

#include <pthread.h>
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

#endif
