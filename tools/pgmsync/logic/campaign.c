#include "campaign.h"

#define CALL_PERIOD (250 * MS)
#define ASKING_PERIOD (2 * SECOND) /* within a pass, for requests that were lost */
#define SHORTEST_PAUSE (20 * MS)
#define GRACE (2 * SECOND)
#define ROLL_CALL (2 * SECOND) /* if nobody said how many hosts there are */

/* For each host, so that a fleet of any size sends 20,000 replies a second at most, and 1,000 at
 * rest. */
enum { SPREAD_PER_HOST = 100, PERIOD_PER_HOST = 1000 };

/* Hosts that keep restarting get at most a fifth of the stream for their manifests. */
enum { CHUNK_BYTES_PER_PART_BYTE = 4 };
enum { MOST_RECEIPTS = 128 };

void campaign_init(struct campaign *campaign, const struct terms *terms,
                   const struct manifest *manifest, const GByteArray *encoded, uint64_t now)
{
    *campaign = (struct campaign){
        .manifest = manifest,
        .encoded = encoded,
        .transfer = terms->transfer,
        .flags = terms->flags,
        .call = { .manifest_length = encoded->len,
                  .manifest_digest = digest_of(encoded->data, encoded->len) },
        .parts = carousel_new((encoded->len + MANIFEST_PART - 1) / MANIFEST_PART),
        .chunks = carousel_new(manifest->chunks->len),
        .receipts = g_array_new(FALSE, FALSE, sizeof(uint64_t)),
        .began_at = now,
        .busy_at = now,
    };
    fleet_init(&campaign->fleet, terms->receivers, terms->names, terms->timeout);
    campaign->census = fleet_count(&campaign->fleet);
}

void campaign_clear(struct campaign *campaign)
{
    fleet_clear(&campaign->fleet);
    carousel_free(&campaign->parts);
    carousel_free(&campaign->chunks);
    packing_clear(&campaign->packing);
    g_array_unref(campaign->receipts);
}

static struct moment moment_of(const struct campaign *campaign, uint64_t now)
{
    return (struct moment){ now, campaign->call.serial, campaign->turn + campaign->chunks.passes };
}

static void hear_status(struct campaign *campaign, struct reader *reader,
                        const struct pgm_reply *reply, uint64_t now)
{
    struct status status;
    if (!take_status(reader, &status))
        return;
    const struct moment moment = moment_of(campaign, now);
    const struct host *before = fleet_find(&campaign->fleet, status.run);
    const bool is_news = before == NULL || before->status.stage != status.stage;
    if (fleet_hear(&campaign->fleet, &status, reply, &moment) == NULL)
        return;
    if (stage_is_final(status.stage))
        g_array_append_val(campaign->receipts, status.run);
    if (is_news) {
        campaign->ready_at = campaign->busy_at = now;
        campaign->counted_at = 0;
    }
}

static void hear_want(struct campaign *campaign, struct reader *reader)
{
    struct want want;
    if (!take_want(reader, &want) || want.call > campaign->call.serial)
        return;
    const struct host *host = fleet_find(&campaign->fleet, want.run);
    if (host != NULL && host->standing == HOST_STUCK)
        return;
    struct carousel *carousel = want.is_for_manifest ? &campaign->parts : &campaign->chunks;
    for (uint32_t first = 0, end = 0; take_range(reader, carousel->wanted.size, &first, &end);) {
        for (uint32_t item = first;
             (item = bits_find_below(&carousel->wanted, item, end, false)) < end; item++) {
            if (carousel_want(carousel, item, want.call) && !want.is_for_manifest)
                campaign->queued_bytes += CHUNK(campaign->manifest, item)->length;
        }
    }
}

void campaign_hear(struct campaign *campaign, const struct pgm_reply *reply, uint64_t now)
{
    struct reader reader = { reply->data, reply->length, false };
    struct header header;
    if (!take_header(&reader, &header) || header.transfer != campaign->transfer)
        return;
    if (header.version != EXCHANGE_VERSION) {
        campaign->other_version = header.version;
        g_strlcpy(campaign->other_address, reply->address, sizeof campaign->other_address);
    } else if (header.type == MESSAGE_STATUS) {
        hear_status(campaign, &reader, reply, now);
    } else if (header.type == MESSAGE_WANT) {
        hear_want(campaign, &reader);
    }
}

void campaign_take_stock(struct campaign *campaign, uint64_t now)
{
    if (campaign->counted_at != 0 && now < campaign->counted_at + CAMPAIGN_TICK)
        return;
    const struct fleet *fleet = &campaign->fleet;
    const struct moment moment = moment_of(campaign, now);
    fleet_judge(&campaign->fleet, &moment);
    campaign->census = fleet_count(fleet);
    campaign->counted_at = now;
    for (guint i = 0; i < fleet->hosts->len; i++) {
        const struct host *host = fleet->hosts->pdata[i];
        if (host->standing == HOST_ACTIVE)
            campaign->busy_at = MAX(campaign->busy_at, host->heard_at);
    }
    const bool awaits_more = fleet->expected > 0
                                 ? campaign->census.absent > 0
                                 : fleet->hosts->len == 0 || now < campaign->began_at + ROLL_CALL;
    campaign->is_over =
        campaign->census.active == 0 && (!awaits_more || now >= campaign->busy_at + fleet->timeout);
}

/* The first pass waits for the rest of the fleet, but only while that keeps coming. */
static bool may_send_chunks(struct campaign *campaign, uint64_t now)
{
    if (campaign->chunks.wanted.count == 0 || campaign->flags & CALL_DRY_RUN)
        return false;
    const bool is_complete = campaign->census.absent == 0 && campaign->census.unready == 0;
    const uint64_t grace = MAX(GRACE, (campaign->ready_at - campaign->began_at) / 4);
    const uint64_t stragglers = campaign->fleet.expected > 0 ? 0 : CALL_PERIOD;
    campaign->has_begun |=
        campaign->ready_at != 0 && now >= campaign->ready_at + (is_complete ? stragglers : grace);
    return campaign->has_begun;
}

static void put_receipts(struct campaign *campaign, GByteArray *message)
{
    GArray *receipts = campaign->receipts;
    const guint kept = receipts->len - MIN(receipts->len, MOST_RECEIPTS);
    put_header(message, MESSAGE_RECEIPT, campaign->transfer);
    for (guint i = kept; i < receipts->len; i++)
        put_id(message, g_array_index(receipts, uint64_t, i));
    g_array_set_size(receipts, kept);
}

static void put_part(struct campaign *campaign, GByteArray *message, bool takes_turns)
{
    carousel_turn(&campaign->parts);
    const uint32_t part = carousel_peek(&campaign->parts);
    const size_t offset = (size_t)part * MANIFEST_PART;
    (void)carousel_take(&campaign->parts);
    carousel_note_sent(&campaign->parts, part, campaign->call.serial);
    put_header(message, MESSAGE_PART, campaign->transfer);
    put_number(message, part);
    put_payload(message, &campaign->packing, campaign->encoded->data + offset,
                MIN(campaign->encoded->len - offset, MANIFEST_PART), true);
    campaign->parts_due_after =
        campaign->sent_bytes +
        (takes_turns ? (uint64_t)message->len * CHUNK_BYTES_PER_PART_BYTE : 0);
    campaign->idle_pause = 0;
}

static void put_next_call(struct campaign *campaign, GByteArray *message, bool is_idle,
                          uint64_t now)
{
    struct call *call = &campaign->call;
    const uint64_t hosts = MAX(campaign->fleet.expected, campaign->fleet.hosts->len);
    const bool has_nothing = is_idle && campaign->chunks.wanted.count == 0;
    const bool asks = has_nothing || now >= campaign->asked_at + ASKING_PERIOD;
    call->serial++;
    call->flags = campaign->flags | (asks ? CALL_ASKS : 0);
    call->spread_us = (uint32_t)(MAX(hosts, campaign->fleet.expected ? 1 : 100) * SPREAD_PER_HOST);
    call->period_us =
        (uint32_t)MAX(MIN(campaign->fleet.timeout / 8, 500 * MS), hosts * PERIOD_PER_HOST);
    put_header(message, MESSAGE_CALL, campaign->transfer);
    put_call(message, call);
    campaign->called_at = now;
    if (asks)
        campaign->asked_at = now;
    if (!is_idle)
        return;
    campaign->turn += has_nothing;
    campaign->idle_pause =
        MAX(CLAMP(2 * campaign->idle_pause, SHORTEST_PAUSE, CALL_PERIOD), call->spread_us);
}

bool campaign_next_message(struct campaign *campaign, GByteArray *message, uint64_t now)
{
    campaign_take_stock(campaign, now);
    g_byte_array_set_size(message, 0);
    const bool has_chunks = may_send_chunks(campaign, now) || campaign->blocks_out > 0;
    const bool has_parts = campaign->parts.wanted.count > 0;
    const bool is_idle = !has_chunks && !has_parts;
    if (campaign->receipts->len > 0)
        put_receipts(campaign, message);
    else if (campaign->is_over)
        return false;
    else if (now >= campaign->called_at + (is_idle ? campaign->idle_pause : CALL_PERIOD))
        put_next_call(campaign, message, is_idle, now);
    else if (has_parts && (!has_chunks || campaign->sent_bytes >= campaign->parts_due_after))
        put_part(campaign, message, has_chunks);
    return message->len > 0;
}

bool campaign_next_block(struct campaign *campaign, struct block *block, uint64_t now)
{
    struct carousel *chunks = &campaign->chunks;
    if (campaign->is_over || !may_send_chunks(campaign, now))
        return false;
    carousel_turn(chunks);
    block->count = 0;
    for (size_t bytes = 0; block->count < MOST_CHUNKS_IN_A_BLOCK; block->count++) {
        const uint32_t chunk = carousel_peek(chunks);
        if (chunk == chunks->wanted.size ||
            (bytes += CHUNK(campaign->manifest, chunk)->length) > LONGEST_PAYLOAD)
            break;
        block->items[block->count].chunk = chunk;
        block->items[block->count].is_withdrawn = false;
        block->items[block->count].is_repeat = carousel_take(chunks);
    }
    campaign->blocks_out++;
    return true;
}

void campaign_block_sent(struct campaign *campaign, const struct block *block)
{
    for (uint32_t i = 0; i < block->count; i++) {
        const uint32_t length = CHUNK(campaign->manifest, block->items[i].chunk)->length;
        carousel_note_sent(&campaign->chunks, block->items[i].chunk, campaign->call.serial);
        campaign->queued_bytes -= length;
        campaign->sent_bytes += block->items[i].is_withdrawn ? 0 : length;
    }
    campaign->blocks_out--;
    campaign->idle_pause = 0;
}

bool campaign_has_succeeded(const struct campaign *campaign)
{
    const struct census census = fleet_count(&campaign->fleet);
    return campaign->is_over && census.whole > 0 && census.failed == 0 && census.absent == 0;
}
