/* What the command line asks of a transfer, and its two ends. */
#ifndef PGMCAT_H
#define PGMCAT_H

#include "config/config.h"
#include "tool.h"

enum { PGMCAT_INCOMPLETE = 3 };

/* The codes of pgm_abort(). They travel between releases, so the numbers stay. */
enum abort_reason {
    ABORT_INTERRUPTED = 1,
    ABORT_INPUT_FAILED = 2,
    ABORT_TOO_FEW_RECEIVERS = 3,
    ABORT_SEND_FAILED = 4
};

struct request {
    const char *endpoint;
    const char *path;   /* NULL: standard input or output */
    const char *name;   /* of the transfer, or NULL */
    const char *topic;  /* of each line, or NULL */
    unsigned receivers; /* to wait for */
    int64_t timeout_us; /* for the other end to appear; 0: none */
    bool keep_going;
    bool plain;
    bool lines;
    uint64_t count; /* of lines to receive; 0: no limit */
    bool quiet;
};

/* Each returns the exit status. */
int send_stream(const struct request *request);
int receive_stream(const struct request *request);
int receive_lines(const struct request *request);

/* The endpoint with the defaults of a transfer added, and in *config what a socket makes of it.
 * Exits if it has an option that a transfer cannot work with. Free the result with g_free(). */
char *endpoint_for_sender(const struct request *request, pgm_config *config);
char *endpoint_for_receiver(const struct request *request, pgm_config *config);

/* tool_open() for the second of those. */
pgm_sock_t *open_receiver(const char *endpoint);

#endif
