/* Hands lines to the program's log handler, never while a socket is locked.
 *
 * A handler may want a mutex that the program holds around its calls, or may be slow. So what a
 * running socket has to say goes through a queue and a thread, which lasts while there are lines.
 * What a call says about itself reaches the handler in the calling thread, once that has unlocked.
 */
#ifndef PGM_BASE_LOG_HANDLER_H
#define PGM_BASE_LOG_HANDLER_H

#include <stdbool.h>

typedef enum pgm_log_route {
    PGM_LOG_AT_ONCE,
    PGM_LOG_AFTER_UNLOCK,
    PGM_LOG_BY_THREAD /* but for lines about the call itself */
} pgm_log_route;

/* For the calling thread, until it calls pgm_log_release(). */
void pgm_log_hold(pgm_log_route route);
void pgm_log_release(void);

/* False if there is no handler. */
bool pgm_log_hand_over(int level, const char *line, bool is_about_call);

/* Waits for the queue to empty, but for at most a second: the handler may be waiting for us. */
void pgm_log_settle(void);

#endif
