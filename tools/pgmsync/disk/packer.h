/* A thread that reads and compresses blocks ahead of the sender, and hands them back in order. The
 * tree is the thread's until it stops. */
#ifndef PGMSYNC_PACKER_H
#define PGMSYNC_PACKER_H

#include "logic/messages.h"
#include "tree.h"

struct parcel {
    struct block block;
    GByteArray *message;
    uint64_t sending_us; /* how long the network took over the message, for the sender to set */
};

struct packer *packer_start(struct tree *tree, uint64_t transfer);
void packer_stop(struct packer *packer);

/* A parcel whose block is to be filled, or NULL if all are out. */
struct parcel *packer_spare(struct packer *packer);

/* Starts on that one. */
void packer_submit(struct packer *packer);

/* The oldest that was submitted, or NULL if it is not done in time. It is spare after the release.
 */
struct parcel *packer_await(struct packer *packer, uint64_t timeout_us);
void packer_release(struct packer *packer);

#endif
