#include "follower.h"

#define RIVAL_SILENCE (2 * SECOND)
#define SHORTEST_PERIOD (20 * MS)
#define RECEIPT_WAIT (100 * MS)
#define STARVATION (2 * SECOND)

enum { LONG_BACKLOG = 1024 }; /* several blocks */

void follower_init(struct follower *follower, uint64_t host, const char *name, uint64_t seed,
                   chunk_taker *take_chunk, void *owner)
{
    const guint32 seeds[] = { (guint32)seed, (guint32)(seed >> 32) };
    *follower = (struct follower){ .take_chunk = take_chunk,
                                   .owner = owner,
                                   .random = g_rand_new_with_seed_array(seeds, 2),
                                   .status.host = host };
    g_strlcpy(follower->status.name, name, sizeof follower->status.name);
}

void follower_leave(struct follower *follower)
{
    follower->is_following = false;
    if (stage_is_final(follower->status.stage))
        follower->last_transfer = follower->transfer;
    g_clear_pointer(&follower->encoded, g_free);
    g_clear_pointer(&follower->manifest, manifest_free);
    bits_free(&follower->lacking);
}

void follower_clear(struct follower *follower)
{
    follower_leave(follower);
    packing_clear(&follower->packing);
    g_rand_free(follower->random);
}

static uint64_t soon(struct follower *follower, uint64_t now)
{
    return now + (uint64_t)(g_rand_double(follower->random) * follower->call.spread_us);
}

static void start_asking(struct follower *follower, uint64_t now)
{
    if (follower->lacking.count == 0 || follower->want_at != NEVER)
        return;
    follower->want_at = soon(follower, now);
    follower->want_from = 0;
}

static void enter(struct follower *follower, enum stage stage, struct bits lacking, uint64_t now)
{
    const uint64_t status_at = soon(follower, now);
    bits_free(&follower->lacking);
    follower->lacking = lacking;
    follower->status.stage = stage;
    follower->status_at = MIN(follower->status_at, status_at);
    /* Just before the status, which may be what the first pass waits for. */
    follower->want_at = lacking.count > 0 ? follower->status_at : NEVER;
    follower->want_from = 0;
}

void follower_fetch(struct follower *follower, struct bits lacking, uint64_t bytes, uint64_t now)
{
    follower->status.outcome.needed_bytes = bytes;
    enter(follower, STAGE_FETCHING, lacking, now);
}

void follower_store(struct follower *follower, uint64_t now)
{
    enter(follower, STAGE_STORING, (struct bits){ 0 }, now);
}

void follower_finish(struct follower *follower, const struct outcome *outcome, uint64_t now)
{
    follower->status.outcome = *outcome;
    enter(follower, outcome->failures > 0 ? STAGE_FAILED : STAGE_WHOLE, (struct bits){ 0 }, now);
}

bool follower_gives_up_backlog(struct follower *follower, uint64_t packets, uint64_t now)
{
    if (!follower->is_following || packets < LONG_BACKLOG ||
        now < MAX(follower->heard_at, follower->skipped_at) + STARVATION)
        return false;
    follower->skipped_at = now;
    return true;
}

static enum news refuse(struct follower *follower, const char *fault, uint64_t now)
{
    struct outcome outcome = { 0 };
    g_autofree char *cause = g_strconcat("the manifest is refused: ", fault, NULL);
    outcome_fail(&outcome, cause);
    follower_finish(follower, &outcome, now);
    return NEWS_REFUSED;
}

static enum news begin(struct follower *follower, uint64_t transfer, const struct call *call,
                       uint64_t now)
{
    follower->is_following = true;
    follower->transfer = transfer;
    follower->call = *call;
    follower->heard_at = now;
    follower->status_at = NEVER;
    follower->fetched_bytes = follower->status.sequence = 0;
    follower->status.outcome = (struct outcome){ 0 };
    follower->status.run = g_rand_int(follower->random);
    follower->status.run = follower->status.run << 32 | g_rand_int(follower->random);
    if (call->manifest_length == 0 || call->manifest_length > LONGEST_MANIFEST)
        return refuse(follower, "it is empty, or larger than 1 GiB", now);
    if ((follower->encoded = g_try_malloc(call->manifest_length)) == NULL)
        return refuse(follower, "there is no memory for it", now);
    struct bits parts =
        bits_new((uint32_t)((call->manifest_length + MANIFEST_PART - 1) / MANIFEST_PART));
    for (uint32_t part = 0; part < parts.size; part++)
        bits_set(&parts, part, true);
    enter(follower, STAGE_MANIFEST, parts, now);
    return NEWS_BEGUN;
}

static void take_later_call(struct follower *follower, struct reader *reader, uint64_t now)
{
    struct call call;
    if (!take_call(reader, &call))
        return;
    follower->call.serial = call.serial;
    follower->call.spread_us = call.spread_us;
    follower->call.period_us = call.period_us;
    if (call.flags & CALL_ASKS || follower->status.stage == STAGE_MANIFEST)
        start_asking(follower, now);
}

static enum news take_part(struct follower *follower, struct reader *reader, uint64_t now)
{
    const size_t total = follower->call.manifest_length;
    const uint32_t part = take_at_most(reader, UINT32_MAX);
    if (!bits_has(&follower->lacking, part))
        return NEWS_NONE;
    const size_t offset = (size_t)part * MANIFEST_PART;
    const size_t length = MIN(total - offset, MANIFEST_PART);
    const uint8_t *data = take_payload(reader, &follower->packing, length);
    if (data == NULL)
        return NEWS_NONE;
    memcpy(follower->encoded + offset, data, length);
    bits_set(&follower->lacking, part, false);
    if (follower->lacking.count > 0)
        return NEWS_NONE;

    g_autofree uint8_t *encoded = g_steal_pointer(&follower->encoded);
    g_autofree char *fault = NULL;
    if (!digest_matches(&follower->call.manifest_digest, encoded, total))
        return refuse(follower, "it does not match its SHA-256", now);
    if ((follower->manifest = manifest_parse(encoded, total, &fault)) == NULL)
        return refuse(follower, fault, now);
    enter(follower, STAGE_CHECKING, (struct bits){ 0 }, now);
    return NEWS_MANIFEST;
}

/* A chunk that does not match stays lacking, and the sender checks it before it sends it again. */
static enum news take_block(struct follower *follower, struct reader *reader)
{
    const struct manifest *manifest = follower->manifest;
    struct block block;
    if (!take_block_list(reader, &block, manifest->chunks->len))
        return NEWS_NONE;
    size_t length = 0;
    bool is_wanted = false;
    for (uint32_t i = 0; i < block.count; i++) {
        length += block.items[i].is_withdrawn ? 0 : CHUNK(manifest, block.items[i].chunk)->length;
        is_wanted |= bits_has(&follower->lacking, block.items[i].chunk);
    }
    const uint8_t *data = is_wanted ? take_payload(reader, &follower->packing, length) : NULL;
    for (uint32_t i = 0; data != NULL && i < block.count; i++) {
        const uint32_t number = block.items[i].chunk;
        const struct chunk *chunk = CHUNK(manifest, number);
        const bool is_withdrawn = block.items[i].is_withdrawn;
        if (bits_has(&follower->lacking, number) &&
            (is_withdrawn || digest_matches(&chunk->digest, data, chunk->length))) {
            bits_set(&follower->lacking, number, false);
            follower->fetched_bytes += chunk->length;
            follower->take_chunk(follower->owner, number, is_withdrawn ? NULL : data);
        }
        data += is_withdrawn ? 0 : chunk->length;
    }
    return data != NULL && follower->lacking.count == 0 ? NEWS_FETCHED : NEWS_NONE;
}

static enum news take_receipts(const struct follower *follower, struct reader *reader)
{
    for (uint64_t run = take_id(reader); !reader->has_failed; run = take_id(reader)) {
        if (run == follower->status.run)
            return NEWS_RECEIPT;
    }
    return NEWS_NONE;
}

static enum news take_stranger(struct follower *follower, const struct header *header,
                               struct reader *reader, uint64_t now)
{
    struct call call;
    if (header->type != MESSAGE_CALL || header->transfer == follower->last_transfer)
        return NEWS_NONE;
    if (header->version != EXCHANGE_VERSION)
        return NEWS_OTHER_VERSION;
    if (!take_call(reader, &call))
        return NEWS_NONE;
    if (!follower->is_following)
        return begin(follower, header->transfer, &call, now);
    return now >= follower->heard_at + RIVAL_SILENCE ? NEWS_RIVAL : NEWS_NONE;
}

enum news follower_take(struct follower *follower, const uint8_t *bytes, size_t length,
                        uint64_t now)
{
    struct reader reader = { bytes, length, false };
    struct header header;
    if (!take_header(&reader, &header))
        return NEWS_NONE;
    if (!follower->is_following || header.transfer != follower->transfer ||
        header.version != EXCHANGE_VERSION)
        return take_stranger(follower, &header, &reader, now);

    const enum stage stage = follower->status.stage;
    follower->heard_at = now;
    if (header.type == MESSAGE_CALL)
        take_later_call(follower, &reader, now);
    else if (header.type == MESSAGE_PART && stage == STAGE_MANIFEST)
        return take_part(follower, &reader, now);
    else if (header.type == MESSAGE_BLOCK && stage == STAGE_FETCHING)
        return take_block(follower, &reader);
    else if (header.type == MESSAGE_RECEIPT && stage_is_final(stage))
        return take_receipts(follower, &reader);
    return NEWS_NONE;
}

static void put_own_status(struct follower *follower, GByteArray *reply, uint64_t now)
{
    struct status *status = &follower->status;
    status->sequence++;
    status->call = follower->call.serial;
    status->lacking = stage_is_local(status->stage) ? follower->work : follower->lacking.count;
    put_header(reply, MESSAGE_STATUS, follower->transfer);
    put_status(reply, status);
    follower->status_at =
        soon(follower, now + (stage_is_final(status->stage)
                                  ? RECEIPT_WAIT + follower->call.spread_us
                                  : MAX(follower->call.period_us, SHORTEST_PERIOD)));
}

static void put_own_want(struct follower *follower, GByteArray *reply, uint64_t now)
{
    const struct want want = { follower->status.run, follower->call.serial,
                               follower->status.stage == STAGE_MANIFEST };
    put_header(reply, MESSAGE_WANT, follower->transfer);
    put_want(reply, &want);
    follower->want_from = put_ranges(reply, &follower->lacking, follower->want_from);
    follower->want_at = follower->want_from < follower->lacking.size ? soon(follower, now) : NEVER;
}

bool follower_next_reply(struct follower *follower, GByteArray *reply, uint64_t now)
{
    if (now < follower_deadline(follower))
        return false;
    g_byte_array_set_size(reply, 0);
    if (now >= follower->want_at)
        put_own_want(follower, reply, now);
    else
        put_own_status(follower, reply, now);
    return true;
}

uint64_t follower_deadline(const struct follower *follower)
{
    return follower->is_following ? MIN(follower->status_at, follower->want_at) : NEVER;
}
