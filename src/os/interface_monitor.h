/* Follows interfaces as they go down, vanish and return, once for the whole process.
 *
 * It has no thread: whoever finds its descriptor readable reads the news for all. Interfaces are
 * listed once, and only if somebody follows one that the news is about; only those followers are
 * told, through PGM_FD_REVIEW. Any thread; a follower is its owner's. */
#ifndef PGM_OS_INTERFACE_MONITOR_H
#define PGM_OS_INTERFACE_MONITOR_H

#include "base/chain.h"
#include "os/interfaces.h"
#include "os/poller.h"

typedef struct pgm_interface_monitor pgm_interface_monitor;

/* An interface is followed by name, because it may come back under another index. */
typedef struct pgm_follower {
    char name[IF_NAMESIZE];
    uint32_t index; /* as of the last review; 0 while there is no such interface */

    /* The monitor's */
    pgm_interface_monitor *monitor;
    pgm_poller *poller;
    pgm_node node;
    uint32_t latest_index;
    bool is_concerned;     /* by news, and waits for the next listing */
    bool knows_of_failure; /* of that listing */
    bool was_deleted;
    atomic_bool has_news;
} pgm_follower;

typedef struct pgm_interface_state {
    bool is_new;      /* the kernel has forgotten the memberships that it had */
    pgm_addr address; /* to use: AF_UNSPEC if there is none */
    unsigned flags;   /* IFF_UP, IFF_RUNNING... */
} pgm_interface_state;

/* NULL with errno set. */
pgm_interface_monitor *pgm_monitor_get(void);
void pgm_monitor_put(pgm_interface_monitor *monitor);

/* Readable while there is news. -1 in a sandbox that allows no news. */
int pgm_monitor_descriptor(const pgm_interface_monitor *monitor);

/* False, with pgm_last_error() set, if the interfaces could not be listed. Those whom that
 * concerns get PGM_FD_REVIEW once, and must then read again until it works. */
bool pgm_monitor_read(pgm_interface_monitor *monitor);

/* Take this before looking at an interface, for pgm_follow() to know whether it missed news. */
uint64_t pgm_monitor_mark(pgm_interface_monitor *monitor);

/* `follower` has its name and index, and is otherwise zero. */
void pgm_follow(pgm_follower *follower, pgm_interface_monitor *monitor, pgm_poller *poller,
                uint64_t mark);

/* Does nothing to one that follows nothing. */
void pgm_unfollow(pgm_follower *follower);

/* A send has failed: reads the news now or, where there can be none, looks at the interface. */
void pgm_follower_suspect(pgm_follower *follower);

/* False if there is no news. Otherwise renews the index, and fills *state. Its address is `first`
 * if the interface has that, else `current`, else one that can replace `first`. Both may be NULL.
 */
bool pgm_follower_review(pgm_follower *follower, const pgm_addr *first, const pgm_addr *current,
                         pgm_interface_state *state);

#endif
