#include "protocol/durable/seeker.h"

#include "base/hash_index.h"
#include "protocol/handshake.h"

#define FIRST_INTERVAL (10 * PGM_MS)
#define LONGEST_INTERVAL (200 * PGM_MS)
#define ANSWER_LIFE (3 * PGM_SECOND)

/* The least that IPv6 allows, which tunnels therefore carry. */
enum { NARROW_MTU = 1280 };

static const pgm_catch_up call = { .step = PGM_CATCH_UP_CALL };

static void post_to(pgm_seeker *seeker, const pgm_server *server, pgm_catch_up message)
{
    message.cookie = server->answer.cookie;
    message.pass = server->pass;
    pgm_post_catch_up(seeker->replays, &message, seeker->replays->port, &server->address, 0);
}

static void ask(pgm_seeker *seeker, pgm_server *server, pgm_catch_up question)
{
    question.step = PGM_CATCH_UP_QUESTION;
    post_to(seeker, server, question);
    if (server->asked_since == 0)
        server->asked_since = seeker->live->now;
}

static void forget(pgm_seeker *seeker, unsigned place)
{
    seeker->servers[place] = seeker->servers[--seeker->count];
}

static void forget_silent(pgm_seeker *seeker)
{
    const uint64_t patience = pgm_max(seeker->live->config->catch_up_wait, ANSWER_LIFE);
    for (unsigned i = seeker->count; i-- > 0;) {
        const uint64_t since = seeker->servers[i].asked_since;
        if (since && seeker->live->now >= pgm_later(since, patience))
            forget(seeker, i);
    }
}

void pgm_seeker_call(pgm_seeker *seeker, bool asks_group)
{
    pgm_context *live = seeker->live;
    const pgm_config *config = live->config;
    forget_silent(seeker);
    if (asks_group && live->link.receivers_hear_each_other)
        pgm_post_catch_up(live, &call, live->port, &live->group, PGM_ALL_PATHS);
    for (uint32_t i = 0; i < config->from.count; i++)
        pgm_post_catch_up(live, &call, live->port, &config->from.items[i], 0);
    for (uint32_t i = 0; i < config->catch_up_from.count; i++)
        pgm_post_catch_up(seeker->replays, &call, seeker->replays->port,
                          &config->catch_up_from.items[i], 0);
    for (unsigned i = 0; i < seeker->count; i++) {
        if (seeker->servers[i].answer.stream == 0)
            ask(seeker, &seeker->servers[i], (pgm_catch_up){ 0 });
    }
}

void pgm_seeker_call_source(pgm_seeker *seeker, pgm_addr source, uint16_t port, uint8_t path)
{
    if (!seeker->live->link.sources_read_their_sending_port)
        source.port = 0;
    pgm_post_catch_up(seeker->live, &call, port, &source, path);
}

pgm_server *pgm_seeker_find(pgm_seeker *seeker, const pgm_addr *address)
{
    for (unsigned i = 0; i < seeker->count; i++) {
        pgm_server *server = &seeker->servers[i];
        if (pgm_addr_same_host(&server->address, address) && server->address.port == address->port)
            return server;
    }
    return NULL;
}

/* In a full table, one that has never answered makes way, so that invented ones keep none out. */
static bool make_room(pgm_seeker *seeker)
{
    if (seeker->count < PGM_MAX_SERVERS)
        return true;
    const unsigned place = (unsigned)(pgm_random(seeker->live) % PGM_MAX_SERVERS);
    if (seeker->servers[place].answer.stream == 0)
        forget(seeker, place);
    return seeker->count < PGM_MAX_SERVERS;
}

void pgm_seeker_take_referral(pgm_seeker *seeker, const pgm_catch_up *referral, pgm_addr address)
{
    pgm_server *server = pgm_seeker_find(seeker, &address);
    if (server) {
        server->pass = referral->pass;
        return;
    }
    if (address.port == 0 || !make_room(seeker))
        return;
    server = &seeker->servers[seeker->count++];
    *server = (pgm_server){ .address = address, .pass = referral->pass };
    ask(seeker, server, (pgm_catch_up){ 0 });
}

/* A journal has one writer, so a source that answers has taken the place of any other. */
static void forget_former_source(pgm_seeker *seeker, const pgm_server *heir)
{
    for (unsigned i = 0; i < seeker->count; i++) {
        pgm_server *server = &seeker->servers[i];
        if (server != heir && server->asked_since && server->answer.stream == heir->answer.stream &&
            server->answer.flags & PGM_CATCH_UP_OF_SOURCE)
            server->answer = (pgm_catch_up){ .cookie = server->answer.cookie };
    }
}

pgm_server *pgm_seeker_take_answer(pgm_seeker *seeker, const pgm_catch_up *answer,
                                   const pgm_addr *from)
{
    pgm_server *server = pgm_seeker_find(seeker, from);
    if (!server)
        return NULL;
    server->answer = *answer;
    server->asked_since = 0;
    server->answered_at = answer->position ? seeker->live->now : 0;
    if (answer->flags & PGM_CATCH_UP_OF_SOURCE)
        forget_former_source(seeker, server);
    return server;
}

bool pgm_seeker_knows(const pgm_seeker *seeker, uint64_t stream)
{
    for (unsigned i = 0; i < seeker->count; i++) {
        if (seeker->servers[i].answer.stream == stream)
            return true;
    }
    return false;
}

void pgm_seeker_request(pgm_seeker *seeker, const pgm_server *server, uint64_t ticket,
                        uint64_t position)
{
    const uint32_t mtu = seeker->replays->config->mtu;
    post_to(
        seeker, server,
        (pgm_catch_up){ .step = PGM_CATCH_UP_REQUEST,
                        .mtu = (uint16_t)(server->has_narrow_path ? pgm_min(mtu, NARROW_MTU) : mtu),
                        .stream = server->answer.stream,
                        .ticket = ticket,
                        .position = position });
}

uint64_t pgm_seeker_draw_ticket(pgm_seeker *seeker)
{
    /* Whoever has not seen it cannot forge a replay, so it does not come straight from the
     * generator, whose numbers show on the wire. */
    const uint64_t drawn = pgm_random(seeker->replays);
    return pgm_keyed_hash(seeker->replays->secret, &drawn, sizeof drawn) | 1;
}

void pgm_search_begin(pgm_seeker *seeker, pgm_search *search, uint64_t stream, uint64_t wanted,
                      bool is_by_time)
{
    *search = (pgm_search){ .ticket = pgm_seeker_draw_ticket(seeker),
                            .stream = stream,
                            .wanted = wanted,
                            .is_by_time = is_by_time };
}

void pgm_search_ask(pgm_seeker *seeker, const pgm_search *search, pgm_server *server)
{
    ask(seeker, server,
        (pgm_catch_up){ .flags = search->is_by_time ? PGM_CATCH_UP_BY_TIME : 0,
                        .stream = search->stream,
                        .ticket = search->ticket,
                        .position = search->wanted });
}

bool pgm_search_run(pgm_seeker *seeker, pgm_search *search)
{
    if (seeker->live->now < search->ask_at)
        return false;
    forget_silent(seeker);
    for (unsigned i = 0; i < seeker->count; i++) {
        if (seeker->servers[i].answer.stream == search->stream)
            pgm_search_ask(seeker, search, &seeker->servers[i]);
    }
    search->waited += search->interval;
    search->interval = pgm_clamp(2 * search->interval, FIRST_INTERVAL, LONGEST_INTERVAL);
    search->ask_at = seeker->live->now + search->interval;
    return true;
}

static bool is_better(const pgm_server *server, const pgm_server *best, uint64_t now)
{
    if (!best || server->answer.position != best->answer.position)
        return !best || server->answer.position < best->answer.position;
    return pgm_server_is_fit(server, now) && !pgm_server_is_fit(best, now);
}

pgm_findings pgm_search_review(pgm_seeker *seeker, const pgm_search *search)
{
    const uint64_t now = seeker->live->now;
    pgm_findings found = { .is_cut_short = true };
    for (unsigned i = 0; i < seeker->count; i++) {
        pgm_server *server = &seeker->servers[i];
        const pgm_catch_up *answer = &server->answer;
        if (answer->stream != search->stream) {
            found.is_awaited |= answer->stream == 0 && server->asked_since && !answer->cookie &&
                                now < server->asked_since + ANSWER_LIFE;
            continue;
        }
        if (answer->ticket != search->ticket || server->answered_at == 0 ||
            now >= server->answered_at + ANSWER_LIFE) {
            found.is_awaited = true;
            continue;
        }
        if (answer->end > found.end) {
            found.last = server;
            found.end = answer->end;
        }
        found.has_source |= answer->flags & PGM_CATCH_UP_OF_SOURCE;
        found.is_estimate |= answer->flags & PGM_CATCH_UP_ESTIMATE;
        found.is_cut_short &= (answer->flags & PGM_CATCH_UP_CUT_SHORT) != 0;
        if (answer->position >= answer->end)
            found.may_grow |=
                !(answer->flags & PGM_CATCH_UP_OF_SOURCE) || answer->end <= search->wanted;
        else if (is_better(server, found.best, now))
            found.best = server;
    }
    return found;
}
