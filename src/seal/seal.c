/* A seal's life, and the way out. */
#include "seal/seal.h"

#include "wire/catch_up.h"

#include <stdlib.h>

enum {
    LARGEST_PACKET = UINT16_MAX,
    RUN_BYTES = 65400, /* what the kernel takes as one */
    LEAST_REQUESTERS = 16384,
    FEW_REQUESTERS = 256, /* neighbours that a receiver overhears, or those who knock */
    DERIVATION_INTERVAL_US = 500,
    DERIVATION_BURST = 512
};

pgm_seal *pgm_seal_new(pgm_context *context, const pgm_keys *keys, const pgm_seal_entropy *entropy,
                       pgm_seal_taker *take, void *owner)
{
    const pgm_config *config = context->config;
    pgm_seal *seal = calloc(1, sizeof *seal);
    if (!seal)
        return NULL;
    seal->context = seal->answerer.context = seal->challenger.context = context;
    seal->take = take;
    seal->owner = owner;
    seal->own.latest.salt = entropy->salt;
    seal->timely = seal->untimely =
        (pgm_allowance){ .interval = DERIVATION_INTERVAL_US, .burst = DERIVATION_BURST };
    seal->challenger.sessions = &seal->sessions;
    seal->challenger.listening_since = seal->challenger.deadline = context->now;
    memcpy(seal->challenger.id, entropy->token_id, sizeof entropy->token_id);
    const size_t requesters = config->can_send
                                  ? pgm_max(LEAST_REQUESTERS, 2 * (size_t)config->max_receivers)
                                  : FEW_REQUESTERS;
    if (pgm_sessions_init(&seal->sessions, context, &seal->requesters) &&
        pgm_requesters_init(&seal->requesters, requesters, entropy->secret) &&
        pgm_requesters_init(&seal->knockers, FEW_REQUESTERS, entropy->secret) &&
        (seal->ring = pgm_keyring_new(keys, entropy->secret)) &&
        (seal->outgoing = malloc(LARGEST_PACKET)) && (seal->opened = malloc(LARGEST_PACKET)))
        return seal;
    pgm_seal_free(seal);
    return NULL;
}

void pgm_seal_free(pgm_seal *seal)
{
    if (!seal)
        return;
    pgm_requesters_free(&seal->requesters);
    pgm_requesters_free(&seal->knockers);
    pgm_sessions_free(&seal->sessions);
    pgm_keyring_free(seal->ring);
    free(seal->outgoing);
    free(seal->opened);
    free(seal);
}

static bool address_to(const pgm_sealed_session *session, pgm_sealed *header, pgm_mark *source)
{
    if (!session)
        return false;
    header->is_upstream = true;
    header->tsi = session->tsi;
    header->port = session->port;
    *source = session->addressee.latest;
    header->binding = (uint32_t)source->count;
    return true;
}

/* These may name no TSI, and go both ways as SPMRs. */
static bool address_subscription(pgm_seal *seal, const pgm_outgoing *packet, uint8_t step,
                                 pgm_sealed *header, pgm_mark *source)
{
    if (step == PGM_SUBSCRIBE_REQUEST || step == PGM_SUBSCRIBE_CANCEL)
        return address_to(pgm_tsi_is_nobody(&header->tsi)
                              ? pgm_sessions_at(&seal->sessions, packet->to)
                              : pgm_sessions_named(&seal->sessions, &header->tsi),
                          header, source);
    header->tsi = seal->context->tsi;
    for (unsigned age = 1; age <= PGM_RECENT_SUBSCRIBERS; age++) {
        const struct pgm_recent_subscriber *recent =
            &seal->subscribers[(seal->subscribers_heard - age) % PGM_RECENT_SUBSCRIBERS];
        header->binding = recent->code;
        if (pgm_addr_same_host(&recent->address, packet->to) &&
            recent->address.port == packet->to->port)
            return true;
    }
    return false;
}

/* False if the one that it is for is not known. */
static bool address(pgm_seal *seal, const pgm_outgoing *packet, pgm_sealed *header,
                    pgm_mark *source)
{
    const uint8_t type = packet->bytes[PGM_AT_TYPE];
    pgm_read_names(packet->bytes, &header->tsi, &header->port);
    header->is_upstream = type == PGM_CHALLENGE;
    /* These are sealed as a knock is. Their tickets and cookies make a recording useless. */
    if (pgm_catch_up_read(packet->bytes, packet->length, &(pgm_catch_up){ 0 })) {
        header->is_upstream = true;
        header->binding = 0;
        *source = (pgm_mark){ 0 };
        return true;
    }
    if (type == PGM_CHALLENGE) {
        *source = pgm_mark_read(packet->bytes + PGM_COMMON_HEADER_SIZE + PGM_TOKEN_SIZE);
        header->binding = (uint32_t)source->count;
        return true;
    }
    header->binding = pgm_group_code(&seal->context->group);
    if (!pgm_type_is_upstream(type))
        return true;
    pgm_packet parsed;
    if (type == PGM_SPMR && packet->to &&
        pgm_packet_parse(packet->bytes, packet->length, &parsed) == PGM_PARSED &&
        parsed.has & PGM_HAS_SUBSCRIBE)
        return address_subscription(seal, packet, parsed.subscribe.step, header, source);
    return address_to(pgm_sessions_named(&seal->sessions, &header->tsi), header, source);
}

static bool seal_packet(pgm_seal *seal, const pgm_outgoing *packet, uint8_t *sealed)
{
    pgm_sealed header;
    pgm_mark source;
    if (!address(seal, packet, &header, &source))
        return false;
    seal->own.latest.count++;
    header.mark = seal->own.latest;
    header.time_ms = pgm_seal_time_ms(seal->context);
    if (pgm_keyring_seal(seal->ring, &header, &source, packet->bytes, packet->length, sealed))
        return true;
    seal->context->stats->send_errors++;
    seal->failure = header.mark.count >> PGM_COUNT_BITS
                        ? "a socket can seal only 2^48 packets; reopen it"
                        : "packets cannot be sealed: libcrypto has failed or has been shut down";
    return false;
}

size_t pgm_seal_packets(pgm_seal *seal, const pgm_outgoing *packets, size_t count)
{
    const size_t most = pgm_min(count, PGM_MAX_SEALED_RUN);
    size_t used = 0;
    size_t done = 0;
    seal->failure = NULL;
    for (; done < most; done++) {
        const size_t length = packets[done].length + (size_t)PGM_SEAL_OVERHEAD;
        if (used + length > (done ? RUN_BYTES : LARGEST_PACKET) ||
            !seal_packet(seal, &packets[done], seal->outgoing + used))
            break;
        seal->sealed[done] = packets[done];
        seal->sealed[done].bytes = seal->outgoing + used;
        seal->sealed[done].length = (uint16_t)length;
        used += length;
    }
    return done;
}

void pgm_seal_run(pgm_seal *seal)
{
    pgm_answerer_run(&seal->answerer);
    pgm_challenger_run(&seal->challenger);
}

uint64_t pgm_seal_deadline(const pgm_seal *seal)
{
    return pgm_min(seal->challenger.deadline, pgm_answerer_deadline(&seal->answerer));
}
