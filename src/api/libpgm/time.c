#include <glib.h>
#include <pgm/time.h>

typedef pgm_time_t (*pgm_time_update_func)(void);

PGM_BEGIN_DECLS
/* In no header of libpgm, but its example programs read the clock through this. */
extern pgm_time_update_func pgm_time_update_now;
PGM_END_DECLS

/* Stamps are microseconds since 1970, as with libpgm's default clock: programs compare them
 * between hosts. */
static pgm_time_t wall_clock(void)
{
    return (pgm_time_t)g_get_real_time();
}

static void to_seconds(const pgm_time_t *stamp, time_t *seconds)
{
    if (stamp && seconds)
        *seconds = (time_t)pgm_to_secs(*stamp);
}

pgm_time_update_func pgm_time_update_now = wall_clock;
pgm_time_since_epoch_func pgm_time_since_epoch = to_seconds;
