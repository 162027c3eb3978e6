/* Ways in which a socket gives in to what programs written for libpgm expect. No user sets them:
 * the call that makes a socket brings its own. With none, a socket behaves as the manual says. */
#ifndef PGM_CONFIG_HABITS_H
#define PGM_CONFIG_HABITS_H

#include <stdbool.h>

typedef struct pgm_habits {
    bool starts_from_libpgm_values;   /* the table's `classic_initial` */
    bool needs_timers_and_windows;    /* the program must set them, and until then reads back 0 */
    bool prints_environment_mistakes; /* since the program may throw the error away */
    bool sends_ip_fragments;          /* a packet may be larger than the path takes */
    bool binds_while_link_is_down;
    bool ends_after_one_fin;
    bool signal_ends_wait;
    bool rounds_waits_to_ms;
    bool lists_kernel_sockets;  /* in pgm_poll_info(), in place of one that stands for them all */
    bool polls_each_descriptor; /* so PGM_RECV_SOCK need not stand for them all either */
    bool allows_news_thread;    /* which spares an idle socket from waking to look for itself */
    bool closes_at_shutdown;    /* the last pgm_shutdown() closes the socket */
    bool takes_no_subscribers;  /* unless its options say so */
    bool serves_libzmq;         /* PGM_OPTIONS is held to config/libzmq.h */
} pgm_habits;

#endif
