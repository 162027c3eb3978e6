/* The exchange between a sender and its hosts; docs/pgmsync-formats.md has the layouts. What goes
 * down is messages of the stream, and what goes up is replies, any of which may be lost. */
#ifndef PGMSYNC_MESSAGES_H
#define PGMSYNC_MESSAGES_H

#include "bits.h"
#include "digest.h"
#include "packing.h"

#define MS UINT64_C(1000)
#define SECOND UINT64_C(1000000)
#define NEVER UINT64_MAX

enum {
    EXCHANGE_VERSION = 1,
    MANIFEST_PART = 128 << 10,
    MOST_CHUNKS_IN_A_BLOCK = 1024,
    LONGEST_HOST_NAME = 64,
    LONGEST_CAUSE = 200
};

enum message_type {
    MESSAGE_CALL = 1,
    MESSAGE_PART,
    MESSAGE_BLOCK,
    MESSAGE_RECEIPT,
    MESSAGE_STATUS = 0x81,
    MESSAGE_WANT
};

/* Every version starts so. */
struct header {
    uint8_t version;
    uint8_t type;
    uint64_t transfer;
};

void put_header(GByteArray *to, uint8_t type, uint64_t transfer);

/* False if it is not pgmsync's at all. */
bool take_header(struct reader *reader, struct header *header);

enum call_flag {
    CALL_ASKS = 1, /* say which chunks you lack */
    CALL_DRY_RUN = 2,
    CALL_DEMANDS_DELETION = 4
};

/* Offers the transfer, a few times a second for as long as it lasts. */
struct call {
    uint32_t serial;
    uint32_t flags;
    uint32_t spread_us; /* a host waits up to this long before each reply */
    uint32_t period_us; /* and gives its status this often */
    uint64_t manifest_length;
    struct digest manifest_digest;
};

void put_call(GByteArray *to, const struct call *call);
bool take_call(struct reader *reader, struct call *call);

/* The chunks of one message, in rising order. The payload has those that are not withdrawn. */
struct block {
    uint32_t count;
    struct {
        uint32_t chunk;
        bool is_withdrawn; /* its file has changed, or cannot be read */
        bool is_repeat;    /* known only to the sender */
    } items[MOST_CHUNKS_IN_A_BLOCK];
};

void put_block_list(GByteArray *to, const struct block *block);
bool take_block_list(struct reader *reader, struct block *block, uint32_t chunk_count);

enum stage {
    STAGE_MANIFEST,
    STAGE_CHECKING,
    STAGE_FETCHING,
    STAGE_STORING,
    STAGE_WHOLE,
    STAGE_FAILED
};

static inline bool stage_is_final(enum stage stage)
{
    return stage >= STAGE_WHOLE;
}

/* The host is busy with its own disk, and needs nothing. */
static inline bool stage_is_local(enum stage stage)
{
    return stage == STAGE_CHECKING || stage == STAGE_STORING;
}

/* What a transfer did to one host's folder, or in a dry run would do. */
struct outcome {
    uint64_t needed_bytes; /* that it had to ask for */
    uint32_t changed;
    uint32_t deleted;
    uint32_t failures;
    char cause[LONGEST_CAUSE + 1]; /* of the first */
};

/* Counts a failure. A cause that is too long loses its middle, which is where a path is. */
void outcome_fail(struct outcome *outcome, const char *cause);

struct status {
    uint64_t run;  /* differs each time that the host takes up a transfer */
    uint64_t host; /* stays when it restarts */
    uint32_t sequence;
    uint32_t call; /* the latest that it has heard */
    enum stage stage;
    uint64_t lacking; /* parts of the manifest, or chunks; in a local stage, a count of work done */
    char name[LONGEST_HOST_NAME + 1];
    struct outcome outcome;
};

void put_status(GByteArray *to, const struct status *status);
bool take_status(struct reader *reader, struct status *status);

/* Then come ranges, to the end of the reply. */
struct want {
    uint64_t run;
    uint32_t call;
    bool is_for_manifest;
};

void put_want(GByteArray *to, const struct want *want);
bool take_want(struct reader *reader, struct want *want);

/* Appends the ranges of the set at or after `from` that fit a reply, and returns where to go on. */
uint32_t put_ranges(GByteArray *to, const struct bits *set, uint32_t from);

/* Moves from one range to the next. Both ends are 0 at first. False after the last, or a bad one.
 */
bool take_range(struct reader *reader, uint32_t limit, uint32_t *first, uint32_t *end);

#endif
