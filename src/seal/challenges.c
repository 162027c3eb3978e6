#include "seal/challenges.h"

#include "base/log.h"
#include "protocol/handshake.h"
#include "protocol/round_trip.h"

#define FIRST_RETRY (20 * PGM_MS)
#define LONGEST_RETRY (500 * PGM_MS)
#define USUAL_PROOF (3 * PGM_SECOND)
#define SILENCE (PGM_SUBSCRIPTION_RENEWAL + 200 * PGM_MS)
#define ANSWER_SPACING PGM_MS
#define ROUNDING (2 * PGM_MS)

/* After so many, a source that has gone silent is left alone. */
enum { EAGER_CHALLENGES = 12 };

static uint32_t listened_ms(const pgm_challenger *challenger)
{
    return (uint32_t)((challenger->context->now - challenger->listening_since) / PGM_MS);
}

/* Random, because all receivers meet a new source at the same moment. */
static uint64_t retry_time(pgm_context *context, unsigned tries)
{
    uint64_t wait = FIRST_RETRY;
    for (unsigned i = 0; i < tries && wait < LONGEST_RETRY; i++)
        wait += wait / 2;
    return context->now +
           (uint64_t)((double)pgm_min(wait, LONGEST_RETRY) * (0.5 + pgm_random_fraction(context)));
}

static void post_challenge(pgm_challenger *challenger, const pgm_tsi_t *tsi, uint16_t port,
                           const pgm_mark *mark, const pgm_addr *to, uint8_t path)
{
    pgm_context *context = challenger->context;
    uint8_t bytes[PGM_CHALLENGE_SIZE];
    uint8_t *token = pgm_put_names(bytes, PGM_CHALLENGE, tsi, port);
    memcpy(token, challenger->id, sizeof challenger->id);
    pgm_mark_write(mark, pgm_put32(token + sizeof challenger->id, listened_ms(challenger)));
    pgm_post_bytes(context, bytes, sizeof bytes, to, path);
    context->stats->challenges_sent++;
}

static void challenge(pgm_challenger *challenger, pgm_sealed_session *session)
{
    pgm_context *context = challenger->context;
    session->challenge_at = retry_time(context, session->challenges);
    if (session->challenges++ >= EAGER_CHALLENGES && session->heard_at < session->challenged_at)
        return;
    session->challenged_at = context->now;
    for (unsigned path = 0; path < context->path_count; path++) {
        pgm_addr to = session->addresses[path];
        if (!context->link.sources_read_their_sending_port)
            to.port = 0;
        if (to.family != AF_UNSPEC)
            post_challenge(challenger, &session->tsi, session->port, &session->addressee.latest,
                           &to, (uint8_t)path);
    }
}

/* Logged at the first, second, fourth and so on, as an intruder can cause any number. */
static void report_unproven(pgm_context *context, pgm_sealed_session *session)
{
    const uint64_t count = ++context->stats->sources_unproven;
    const pgm_addr *from = &session->addresses[session->addresses[0].family == AF_UNSPEC];
    char address[PGM_ADDRESS_STRLEN];
    session->is_reported = true;
    if ((count & (count - 1)) == 0)
        pgm_log(PGM_LOG_LEVEL_WARNING, PGM_LOG_ROLE_SESSION,
                "the sealed source at %s does not answer, so nothing of it is delivered: it is a "
                "recording, has left, lacks our first key, or cannot be reached; on a one-way path "
                "set passive=on",
                pgm_addr_format(from, address, sizeof address));
}

/* Returns when it next needs attention. */
static uint64_t run_session(pgm_challenger *challenger, pgm_sealed_session *session)
{
    pgm_context *context = challenger->context;
    if (context->now >= session->met_at + PGM_PROOF_LIFE) {
        pgm_sessions_remove(challenger->sessions, session);
        return PGM_NEVER;
    }
    if (context->now >= session->challenge_at) {
        if (!session->is_reported && session->challenges >= EAGER_CHALLENGES &&
            context->now >= session->met_at + USUAL_PROOF)
            report_unproven(context, session);
        if (context->outbox.count + PGM_MAX_PATHS > PGM_OUTBOX_SIZE)
            return context->now + PGM_MS;
        challenge(challenger, session);
    }
    return session->challenge_at;
}

static uint64_t run_knock(pgm_challenger *challenger, struct pgm_knock *knock, const pgm_addr *to)
{
    static const pgm_tsi_t nobody;
    static const pgm_mark nothing;
    pgm_context *context = challenger->context;
    if (context->now < knock->at)
        return knock->at;
    const pgm_sealed_session *session = pgm_sessions_at(challenger->sessions, to);
    /* Where multicast does not reach us, nothing else tells of a second source at that address. */
    if (session && context->now < session->heard_at + SILENCE && !context->lacks_multicast) {
        *knock = (struct pgm_knock){ .at = session->heard_at + SILENCE };
    } else {
        post_challenge(challenger, &nobody, challenger->context->port, &nothing, to, 0);
        knock->at = retry_time(context, (unsigned)pgm_min(++knock->tries + 3, EAGER_CHALLENGES));
    }
    return knock->at;
}

void pgm_challenger_run(pgm_challenger *challenger)
{
    const pgm_config *config = challenger->context->config;
    const pgm_node *unproven = &challenger->sessions->unproven;
    if (challenger->context->now < challenger->deadline)
        return;
    uint64_t deadline = PGM_NEVER;
    for (pgm_node *node = pgm_chain_first(unproven); node;) {
        pgm_sealed_session *session = PGM_OWNER(node, pgm_sealed_session, in_order);
        node = pgm_chain_after(unproven, node);
        deadline = pgm_min(deadline, run_session(challenger, session));
    }
    for (uint32_t i = 0; config->can_receive && i < config->from.count; i++)
        deadline = pgm_min(deadline,
                           run_knock(challenger, &challenger->knocks[i], &config->from.items[i]));
    challenger->deadline = deadline;
}

/* The source answered at some moment of the round trip. Taking the last loses no packet that was
 * sealed after we began to listen, and the cap bounds what an intruder gains by stretching it. */
bool pgm_challenger_is_answered(const pgm_challenger *challenger, const uint8_t *bytes,
                                size_t length, pgm_proof *proof)
{
    if (bytes[PGM_AT_TYPE] != PGM_ANSWER)
        return false;
    const uint64_t now = challenger->context->now;
    const uint64_t listened = now - challenger->listening_since;
    for (size_t at = PGM_COMMON_HEADER_SIZE; at + PGM_TOKEN_SIZE <= length; at += PGM_TOKEN_SIZE) {
        const uint32_t trip_ms =
            listened_ms(challenger) - pgm_get32(bytes + at + PGM_TOKEN_ID_SIZE);
        const uint64_t trip = trip_ms * PGM_MS;
        if (memcmp(bytes + at, challenger->id, sizeof challenger->id) != 0 ||
            trip > pgm_min(PGM_PROOF_LIFE, listened))
            continue;
        proof->challenged_at = now - trip;
        proof->reach =
            pgm_min(listened - trip + pgm_min(trip, PGM_LONGEST_TRIP) + ROUNDING, PGM_PROOF_LIFE);
        return true;
    }
    return false;
}

static void post_answer(pgm_context *context, const uint8_t *tokens, size_t size,
                        const pgm_addr *to, uint8_t path)
{
    uint8_t bytes[PGM_MAX_CONTROL_SIZE];
    memcpy(pgm_put_names(bytes, PGM_ANSWER, &context->tsi, context->port), tokens, size);
    pgm_post_bytes(context, bytes, PGM_COMMON_HEADER_SIZE + size, to, path);
}

static void flush(pgm_answerer *answerer)
{
    post_answer(answerer->context, answerer->tokens, answerer->used, NULL, PGM_ALL_PATHS);
    answerer->used = 0;
    answerer->next_at = answerer->context->now + ANSWER_SPACING;
}

void pgm_answerer_take(pgm_answerer *answerer, const uint8_t *challenge, const pgm_incoming *origin,
                       bool is_knock)
{
    pgm_context *context = answerer->context;
    const uint8_t *token = challenge + PGM_COMMON_HEADER_SIZE;
    context->stats->challenges_answered++;
    /* Readers of shared memory hear only what is for everyone. */
    if ((context->config->unicast || is_knock) && !origin->is_intact) {
        post_answer(context, token, PGM_TOKEN_SIZE, &origin->from, origin->path);
        return;
    }
    memcpy(answerer->tokens + answerer->used, token, PGM_TOKEN_SIZE);
    answerer->used += PGM_TOKEN_SIZE;
    if (PGM_COMMON_HEADER_SIZE + answerer->used + PGM_TOKEN_SIZE >
        pgm_min(pgm_packet_room(context), PGM_MAX_CONTROL_SIZE))
        flush(answerer);
}

void pgm_answerer_run(pgm_answerer *answerer)
{
    if (answerer->context->now >= pgm_answerer_deadline(answerer))
        flush(answerer);
}
