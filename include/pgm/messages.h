/* Logging. Lines go to the program's handler. With none the library is silent, unless
 * PGM_MIN_LOG_LEVEL is set: then they go to standard error. */
#ifndef PGM_MESSAGES_H
#define PGM_MESSAGES_H

#include <pgm/types.h>

PGM_BEGIN_DECLS

/* Subjects of DEBUG and TRACE lines, as bits of pgm_log_mask. */
enum {
    PGM_LOG_ROLE_MEMORY = 1 << 0,
    PGM_LOG_ROLE_NETWORK = 1 << 1,
    PGM_LOG_ROLE_CONFIGURATION = 1 << 2,
    PGM_LOG_ROLE_SESSION = 1 << 4,
    PGM_LOG_ROLE_NAK = 1 << 5,
    PGM_LOG_ROLE_RATE_CONTROL = 1 << 6,
    PGM_LOG_ROLE_TX_WINDOW = 1 << 7,
    PGM_LOG_ROLE_RX_WINDOW = 1 << 8,
    PGM_LOG_ROLE_FEC = 1 << 10,
    PGM_LOG_ROLE_CONGESTION_CONTROL = 1 << 11
};

enum {
    PGM_LOG_LEVEL_DEBUG,
    PGM_LOG_LEVEL_TRACE,
    PGM_LOG_LEVEL_MINOR,
    PGM_LOG_LEVEL_NORMAL,
    PGM_LOG_LEVEL_WARNING,
    PGM_LOG_LEVEL_ERROR,
    PGM_LOG_LEVEL_FATAL
};

/* 0xffff and PGM_LOG_LEVEL_NORMAL at first. Change them before other threads use the library. */
extern int pgm_log_mask;
extern int pgm_min_log_level;

/* Gets one line, such as "Warn: ...", which lasts for the call. Any thread may call it, the
 * library's own included, but only one at a time. It must not use a PGM socket. */
typedef void (*pgm_log_func_t)(const int level, const char *line, void *closure);

/* Sets the handler, or none for NULL, and returns the one before. Waits for a running handler to
 * return; any thread. */
pgm_log_func_t pgm_log_set_handler(pgm_log_func_t handler, void *closure);

/* The first of these counted calls reads PGM_LOG_MASK and PGM_MIN_LOG_LEVEL. pgm_init() and
 * pgm_shutdown() make them too. They never block or fail; any thread. */
void pgm_messages_init(void);
void pgm_messages_shutdown(void);

PGM_END_DECLS

#endif
