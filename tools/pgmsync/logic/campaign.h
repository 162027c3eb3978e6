/* The sender's side of a transfer.
 *
 *   hear          each reply
 *   next_message  calls, receipts and parts of the manifest: send each before anything else
 *   next_block    chunks to read; several blocks may be out at once
 *   block_sent    in the order of the stream
 *
 * It goes on until is_over. Does no I/O and reads no clock. Times are microseconds. */
#ifndef PGMSYNC_CAMPAIGN_H
#define PGMSYNC_CAMPAIGN_H

#include "carousel.h"
#include "fleet.h"
#include "manifest.h"

struct terms {
    uint64_t transfer;
    uint32_t flags;     /* of every call */
    unsigned receivers; /* 0: whoever answers */
    char *const *names; /* or NULL */
    uint64_t timeout;   /* for a host that is absent, silent or stuck */
};

struct campaign {
    const struct manifest *manifest;
    const GByteArray *encoded;
    uint64_t transfer;
    uint32_t flags;
    struct call call; /* the latest */
    struct fleet fleet;
    struct census census;
    struct carousel parts;
    struct carousel chunks;
    struct packing packing;
    GArray *receipts; /* runs that have ended, and are yet to be told so */

    uint64_t began_at;
    uint64_t counted_at;
    uint64_t busy_at;  /* when a host was last active */
    uint64_t ready_at; /* when one last got to a later stage */
    uint64_t called_at;
    uint64_t asked_at;
    uint64_t idle_pause; /* between calls while nothing is wanted */
    uint32_t turn;
    unsigned blocks_out;
    uint64_t parts_due_after; /* so many bytes of chunks */
    bool has_begun;           /* to send chunks */
    bool is_over;

    uint64_t queued_bytes;
    uint64_t sent_bytes; /* of chunks, before compression */
    uint8_t other_version;
    char other_address[PGM_ADDRESS_STRLEN]; /* of a host that speaks it */
};

/* The manifest and its encoding must outlive it. */
void campaign_init(struct campaign *campaign, const struct terms *terms,
                   const struct manifest *manifest, const GByteArray *encoded, uint64_t now);
void campaign_clear(struct campaign *campaign);

void campaign_hear(struct campaign *campaign, const struct pgm_reply *reply, uint64_t now);

/* Each fills its argument and returns true, or has nothing for now. Ask again when a reply has
 * come, and every CAMPAIGN_TICK. */
#define CAMPAIGN_TICK (10 * MS)
bool campaign_next_message(struct campaign *campaign, GByteArray *message, uint64_t now);
bool campaign_next_block(struct campaign *campaign, struct block *block, uint64_t now);

void campaign_block_sent(struct campaign *campaign, const struct block *block);

/* Brings `census` and `is_over` up to date, as campaign_next_message() does. */
void campaign_take_stock(struct campaign *campaign, uint64_t now);

/* Whether every expected host has verified and stored all of the manifest. */
bool campaign_has_succeeded(const struct campaign *campaign);

#endif
