/* pgm_init() and pgm_shutdown(). Nothing here needs setting up but the count itself. */
#include "base/log.h"
#include "engine/control.h"

#include <glib.h>
#include <pgm/pgm.h>
#include <pthread.h>
#include <stdatomic.h>

int pgm_ipproto_pgm = IPPROTO_PGM;

/* Held across the last shutdown, so that it cannot close a socket of the next pgm_init(). */
static pthread_mutex_t engine_lock = PTHREAD_MUTEX_INITIALIZER;
static atomic_uint users;

static void reset_lock_in_child(void)
{
    pthread_mutex_init(&engine_lock, NULL);
}

static void watch_for_fork(void)
{
    pthread_atfork(NULL, NULL, reset_lock_in_child);
}

/* There is one clock here, but a name that libpgm refuses is still a mistake to report. */
static bool check_timer(pgm_error_t **error)
{
    const char *timer = secure_getenv("PGM_TIMER");

    if (!timer || !*timer || strchr("CFGHRT", g_ascii_toupper(*timer)))
        return true;
    pgm_set_error(error, PGM_ERROR_DOMAIN_TIME, PGM_ERROR_FAILED,
                  "PGM_TIMER=%s names no clock; unset it, as the monotonic clock is always used",
                  timer);
    return false;
}

static bool start(pgm_error_t **error)
{
    const char *debug = secure_getenv("PGM_DEBUG");

    if (!check_timer(error))
        return false;
    if (debug && (strcasestr(debug, "gc-friendly") || strcasestr(debug, "gc_friendly") ||
                  g_ascii_strcasecmp(debug, "all") == 0))
        pgm_mem_gc_friendly = true;
    pgm_messages_init();
    return true;
}

bool pgm_init(pgm_error_t **error)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;

    pthread_once(&once, watch_for_fork);
    pthread_mutex_lock(&engine_lock);
    const bool is_ready = atomic_load(&users) > 0 || start(error);
    if (is_ready)
        atomic_fetch_add(&users, 1);
    pthread_mutex_unlock(&engine_lock);
    return is_ready;
}

bool pgm_supported(void)
{
    return atomic_load(&users) > 0;
}

bool pgm_shutdown(void)
{
    pthread_mutex_lock(&engine_lock);
    const bool was_started = atomic_load(&users) > 0;
    if (was_started && atomic_fetch_sub(&users, 1) == 1) {
        pgm_close_at_shutdown();
        pgm_messages_shutdown();
    }
    pthread_mutex_unlock(&engine_lock);
    return was_started || pgm_fail("pgm_shutdown() has no pgm_init() to undo");
}
