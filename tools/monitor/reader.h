/* Copies of other processes' statistics. Any local user can forge the memory that they come from,
 * so every offset and count is checked, and all text is made printable. */
#ifndef MONITOR_READER_H
#define MONITOR_READER_H

#include "finding.h"
#include "history.h"
#include "stats/layout.h"

#include <sys/types.h>

/* Of sources, receivers and losses together, for one socket and for one look at the host. */
enum { RECORDS_A_SOCKET = 1 << 15, RECORDS_A_HOST = 1 << 18 };

/* The reader fills in each `total`. A watch fills in the rest: `recent` holds what the counters
 * gained since the last look, and `lately` what they gained in the last minute or so. */
typedef struct source_view {
    uint64_t serial;
    struct pgm_source_stats total, recent, lately;
    double backlog_seconds; /* how far the program is behind */
} source_view;

typedef struct receiver_view {
    uint64_t serial;
    struct pgm_receiver_stats total, recent, lately;
    double backlog_seconds; /* what its unread packets took to send */
} receiver_view;

typedef struct socket_view {
    pid_t pid;
    int fd;           /* of the statistics in that process; tells its sockets apart */
    uint64_t inode;   /* of the statistics */
    uint64_t network; /* inode of the process's network namespace, or 0 */
    char *program;
    bool is_stopped;
    char *endpoint;
    /* Each "key=value" that is not the default. NULL for a socket of release 1.0.0, which also
     * lacks the counters that came later. */
    char **options;
    pgm_tsi_t tsi;
    uint64_t roles;
    uint64_t opened_us;
    struct pgm_socket_stats total, recent, lately;
    double recent_seconds, lately_seconds;
    source_view received; /* all sources ever heard */
    GArray *sources;      /* of source_view */
    GArray *receivers;    /* of receiver_view */
    GArray *losses;       /* of struct pgm_event, oldest first */
    bool is_cut;          /* records were left out for the limits above */
    GPtrArray *findings;
    history *history;  /* a watch hands it on from look to look; NULL at the first */
    uint64_t ended_us; /* when a watch found that the socket had ended, or 0 */
    /* The statistics stay mapped until the next look, so that they outlast their socket. */
    void *mapped;
    size_t mapped_size;
} socket_view;

typedef enum read_result {
    READ_OK,
    READ_NOTHING, /* not statistics, or those of a socket that has no name yet */
    READ_UNKNOWN_VERSION
} read_result;

/* Reads the statistics file `fd` into a new *view, and takes the records that it copies off
 * *records_left. Never blocks. */
read_result socket_view_read(int fd, size_t *records_left, socket_view **view);
void socket_view_free(gpointer view);

/* For a socket that has ended: brings its totals and losses up to their last values, if the
 * statistics are still mapped, and drops the rest. */
void socket_view_read_last(socket_view *view);
void socket_view_unmap(socket_view *view);

/* The value of an option, or NULL if it has the default or the socket does not tell. */
const char *socket_option(const socket_view *socket, const char *key);

typedef struct host_view {
    GPtrArray *sockets; /* of socket_view */
    unsigned hidden;    /* sockets that this user may not read */
    unsigned unknown;   /* sockets with a layout from a later release */
    int64_t time_us;    /* wall clock */
    int64_t uptime_us;  /* monotonic clock */
    uint64_t rmem_max;  /* 0 if it cannot be read */
    unsigned references;
    /* The processes that have those hidden sockets. */
    GHashTable *hiding;
    /* A watch hands these on from look to look. */
    GPtrArray *ended; /* of socket_view, latest first */
    history *history; /* of all sockets together */
} host_view;

/* An empty view, with one reference. */
host_view *host_view_new(void);
host_view *host_view_ref(host_view *view);
void host_view_unref(host_view *view);

/* Finds every exporting socket through /proc. The caller must have none of its own: closing a
 * second descriptor of such a file would drop the lock that marks it as live. */
host_view *host_view_scan(void);

#endif
