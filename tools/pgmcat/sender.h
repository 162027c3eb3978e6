/* The sending end, as its two ways of cutting the input share it. */
#ifndef PGMCAT_SENDER_H
#define PGMCAT_SENDER_H

#include "outlet.h"
#include "roll.h"

#include <stdatomic.h>
#include <sys/uio.h>

enum { NO_ABORT = 0 };

struct sender {
    const struct request *request;
    pgm_config config;
    pgm_sock_t *sock;
    struct roll roll;
    struct outlet outlet;
    int input;
    const char *input_name;
    off_t file_size;   /* when opened; 0 unless it is a regular file */
    uint64_t expected; /* or FRAME_SIZE_UNKNOWN */
    uint64_t crc;
    bool has_bad_input; /* the stream ends early, but in good order */
    _Atomic uint64_t position;
    atomic_bool is_in_call; /* one that sends */
    atomic_bool has_given_up;
    GAsyncQueue *end_of_watch;
};

/* Functions that return an unsigned give an abort_reason, or NO_ABORT. */

unsigned reason_to_stop(const struct sender *sender);
unsigned send_all(struct sender *sender, const struct pgm_iovec *messages, size_t count);

/* Takes whatever is there, so that a trickle from a pipe is passed on at once. Returns -1 if
 * there is a reason to stop, or with errno set. */
ssize_t read_some(const struct sender *sender, const struct iovec *rooms, size_t count);
unsigned explain_failed_read(const struct sender *sender);

/* Sends each line of the input as a message. */
unsigned send_lines(struct sender *sender);

#endif
