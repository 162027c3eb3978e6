/* The habits of a socket from pgm_socket(). */
#ifndef PGM_API_LIBPGM_HABITS_H
#define PGM_API_LIBPGM_HABITS_H

#include "config/habits.h"

static const pgm_habits pgm_libpgm_habits = {
    .starts_from_libpgm_values = true,
    .needs_timers_and_windows = true,
    /* libzmq drops the error object. */
    .prints_environment_mistakes = true,
    /* These programs fix their MTU at 1500, whatever the path. */
    .sends_ip_fragments = true,
    /* libzmq aborts if a bind fails. */
    .binds_while_link_is_down = true,
    /* They open and close freely, and their peers take no notice of FIN. */
    .ends_after_one_fin = true,
    /* libpgm has no pgm_interrupt(), so this is how they get to see a SIGINT. */
    .signal_ends_wait = true,
    /* They cut a time down to whole milliseconds, and would spin through the rest. */
    .rounds_waits_to_ms = true,
    /* So that they use no more descriptors than on OpenPGM. */
    .lists_kernel_sockets = true,
    .closes_at_shutdown = true,
    /* Nobody who runs them expects their data to go anywhere but to the group. */
    .takes_no_subscribers = true,
};

/* Those of a socket that libzmq makes. */
static inline pgm_habits pgm_libzmq_habits(void)
{
    pgm_habits habits = pgm_libpgm_habits;
    habits.polls_each_descriptor = true;
    habits.allows_news_thread = true; /* it has threads anyway */
    habits.serves_libzmq = true;
    return habits;
}

#endif
