#include "wire/checksum.h"
#include "wire/facts.h"
#include "wire/layout.h"

/* Network-significant options must come first (RFC 3208, section 9.1). */
static const struct option_kind {
    uint32_t bit;
    uint8_t type;
    uint8_t size; /* without any list, address or padding */
} option_kinds[] = {
    { PGM_HAS_NAK_LIST, PGM_OPT_NAK_LIST, PGM_OPTION_HEAD_SIZE },
    { PGM_HAS_PARITY_PRM, PGM_OPT_PARITY_PRM, PGM_OPTION_WORD_SIZE },
    { PGM_HAS_CURR_TGSIZE, PGM_OPT_CURR_TGSIZE, PGM_OPTION_WORD_SIZE },
    { PGM_HAS_FRAGMENT, PGM_OPT_FRAGMENT, PGM_OPTION_FRAGMENT_SIZE },
    { PGM_HAS_CODED_FRAGMENT, PGM_OPT_FRAGMENT, PGM_OPTION_FRAGMENT_SIZE },
    { PGM_HAS_PGMCC_DATA, PGM_OPT_PGMCC_DATA, PGM_OPTION_WORD_SIZE },
    { PGM_HAS_PGMCC_FEEDBACK, PGM_OPT_PGMCC_FEEDBACK, PGM_OPTION_WORD_SIZE },
    { PGM_HAS_SENT, PGM_OPT_SENT, PGM_OPTION_PAIR_SIZE },
    { PGM_HAS_FACTS, PGM_OPT_FACTS, PGM_FACTS_HEAD },
    { PGM_HAS_PACE, PGM_OPT_PACE, PGM_OPTION_PACE_SIZE },
    { PGM_HAS_PAD, PGM_OPT_PAD, 0 },
    { PGM_HAS_PARITY_GRP, PGM_OPT_PARITY_GRP, PGM_OPTION_WORD_SIZE },
    { PGM_HAS_CODED_BUNDLE, PGM_OPT_CODED_BUNDLE, PGM_OPTION_HEAD_SIZE },
    { PGM_HAS_JOIN, PGM_OPT_JOIN, PGM_OPTION_WORD_SIZE },
    { PGM_HAS_SYN, PGM_OPT_SYN, PGM_OPTION_HEAD_SIZE },
    { PGM_HAS_FIN, PGM_OPT_FIN, PGM_OPTION_HEAD_SIZE },
    { PGM_HAS_RST, PGM_OPT_RST, PGM_OPTION_HEAD_SIZE },
    { PGM_HAS_SESSION, PGM_OPT_SESSION, PGM_OPTION_SESSION_SIZE },
    { PGM_HAS_RECEIVER, PGM_OPT_RECEIVER, PGM_OPTION_PAIR_SIZE },
    { PGM_HAS_PROGRESS, PGM_OPT_PROGRESS, PGM_OPTION_PAIR_SIZE },
    { PGM_HAS_SUBSCRIBE, PGM_OPT_SUBSCRIBE, PGM_OPTION_PAIR_SIZE },
    { PGM_HAS_TIMING, PGM_OPT_TIMING, PGM_OPTION_TIMING_SIZE },
    { PGM_HAS_ECHO, PGM_OPT_ECHO, PGM_OPTION_WORD_SIZE },
    { PGM_HAS_TALLY, PGM_OPT_TALLY, PGM_OPTION_WORD_SIZE },
    { PGM_HAS_CLOCK, PGM_OPT_CLOCK, PGM_OPTION_CLOCK_SIZE },
    { PGM_HAS_PARITY_OFFER, PGM_OPT_PARITY_OFFER, PGM_OPTION_OFFER_SIZE },
    { PGM_HAS_INTAKE, PGM_OPT_INTAKE, PGM_OPTION_INTAKE_SIZE },
    { PGM_HAS_POSITIONS, PGM_OPT_POSITIONS, PGM_OPTION_POSITIONS_SIZE },
    { PGM_HAS_DELIVERY, PGM_OPT_DELIVERY, PGM_OPTION_DELIVERY_SIZE },
    { PGM_HAS_ROUTE, PGM_OPT_ROUTE, PGM_OPTION_ROUTE_SIZE },
    { PGM_HAS_RESUME, PGM_OPT_RESUME, PGM_OPTION_WORD_SIZE },
};

/* Takes the next option out of *wanted, which holds at least one bit of enum pgm_has. */
static const struct option_kind *next_option(const struct option_kind *kind, uint32_t *wanted)
{
    while (!(*wanted & kind->bit))
        kind++;
    *wanted &= ~kind->bit;
    return kind;
}

static size_t option_size(const struct option_kind *kind, const pgm_packet *packet)
{
    switch (kind->type) {
    case PGM_OPT_NAK_LIST:
        return kind->size + (size_t)4 * packet->list_length;
    case PGM_OPT_PGMCC_DATA:
    case PGM_OPT_PGMCC_FEEDBACK:
        return kind->size + pgm_nla_size(&packet->pgmcc.address);
    case PGM_OPT_PAD:
        return packet->pad_length;
    case PGM_OPT_ROUTE:
        return kind->size + sizeof(struct pgm_route_step) * packet->route.count;
    case PGM_OPT_FACTS:
        return kind->size + (size_t)packet->facts_length;
    default:
        return kind->size;
    }
}

static size_t body_size(const pgm_packet *packet)
{
    switch (packet->type) {
    case PGM_SPM:
        return 12 + pgm_nla_size(&packet->nla);
    case PGM_NAK:
    case PGM_NNAK:
    case PGM_NCF:
        return 4 + pgm_nla_size(&packet->nla) + pgm_nla_size(&packet->group);
    case PGM_POLL:
        return 20 + pgm_nla_size(&packet->nla);
    case PGM_SPMR:
        return 0;
    default:
        return 8;
    }
}

size_t pgm_packet_header_size(const pgm_packet *packet)
{
    size_t size = PGM_COMMON_HEADER_SIZE + body_size(packet);
    if (packet->has)
        size += PGM_OPTION_HEAD_SIZE;
    const struct option_kind *kind = option_kinds;
    for (uint32_t wanted = packet->has; wanted;) {
        kind = next_option(kind, &wanted);
        size += option_size(kind, packet);
    }
    return size;
}

static uint8_t *put_pair(uint8_t *at, uint32_t first, uint32_t second)
{
    return pgm_put32(pgm_put32(at, first), second);
}

static uint8_t *put_control_body(uint8_t *at, const pgm_packet *packet)
{
    switch (packet->type) {
    case PGM_SPM:
        at = pgm_put32(put_pair(at, packet->sqn, packet->trail), packet->lead);
        return pgm_put_nla(at, &packet->nla, 0);
    case PGM_NAK:
    case PGM_NNAK:
    case PGM_NCF:
        at = pgm_put_nla(pgm_put32(at, packet->sqn), &packet->nla, 0);
        return pgm_put_nla(at, &packet->group, 0);
    case PGM_ACK:
        return put_pair(at, packet->sqn, packet->ack_bitmap);
    case PGM_POLL:
        at = put_pair(at, packet->sqn, (uint32_t)packet->poll.round << 16 | packet->poll.subtype);
        at = pgm_put32(pgm_put_nla(at, &packet->nla, 0), packet->poll.backoff_us);
        return put_pair(at, packet->poll.random, packet->poll.mask);
    case PGM_POLR:
        return put_pair(at, packet->sqn, (uint32_t)packet->poll.round << 16);
    default:
        return at;
    }
}

static void put_session(uint8_t *at, const pgm_session *session)
{
    at = put_pair(at, session->nonce, session->age_ms);
    at = put_pair(at, session->first_sqn, session->ambient_ms);
    pgm_put16(pgm_put16(at, session->crowd), session->duplicates);
}

static void put_pace(uint8_t *own, const pgm_pace_stamp *stamp)
{
    *own = (uint8_t)((stamp->interval & PGM_PACE_INTERVAL_MASK) |
                     (stamp->is_in_train ? PGM_PACE_TRAIN : 0));
    pgm_put32(put_pair(own + 1, stamp->clock_us, stamp->sent),
              (uint32_t)stamp->followed << 16 | (uint32_t)stamp->queue_bar << 8 | stamp->loss_bar);
}

static void put_delivery(uint8_t *at, const pgm_delivery_report *report)
{
    at = put_pair(at, report->stamp_us, report->held_us);
    at = put_pair(at, report->sent, report->arrived);
    at = put_pair(at, report->clock_us, report->queue_us);
    pgm_put32(at, (uint32_t)report->line_rate << 16 | (uint32_t)report->loss << 8 | report->rank);
}

static void put_positions(uint8_t *at, const pgm_positions *positions)
{
    pgm_put64(pgm_put64(pgm_put64(at, positions->stream), positions->first), positions->next);
}

static void put_intake(uint8_t *own, const pgm_intake *intake)
{
    *own = intake->flags;
    uint8_t *at = put_pair(own + 1, intake->passed, intake->arrived);
    at = pgm_put16(pgm_put16(at, intake->gains), intake->largest);
    pgm_put16(pgm_put16(at, intake->spms_heard), intake->spms_missed);
}

static void put_route(uint8_t *own, const pgm_route *route)
{
    *own = route->flags;
    uint8_t *at = put_pair(own + 1, route->token, route->since);
    at = put_pair(at, route->reached, (uint32_t)route->request_port << 16 | route->count);
    for (size_t i = 0; i < route->count; i++)
        at = put_pair(at, route->steps[i].relay, route->steps[i].place);
}

/* The option's head is in place, with zeros after its length. */
static void put_option_value(uint8_t *option, uint32_t bit, const pgm_packet *packet)
{
    uint8_t *own = option + PGM_OPTION_AT_OWN_BYTE;
    uint8_t *at = option + PGM_OPTION_HEAD_SIZE;

    switch (bit) {
    case PGM_HAS_NAK_LIST:
        for (size_t i = 0; i < packet->list_length; i++)
            at = pgm_put32(at, packet->list[i]);
        break;
    case PGM_HAS_PARITY_PRM:
        *own = packet->parity_modes;
        pgm_put32(at, packet->parity_group_size);
        break;
    case PGM_HAS_CURR_TGSIZE:
        pgm_put32(at, packet->current_group_size);
        break;
    case PGM_HAS_FRAGMENT:
        at = put_pair(at, packet->fragment.first_sqn, packet->fragment.offset);
        pgm_put32(at, packet->fragment.total);
        break;
    case PGM_HAS_CODED_FRAGMENT:
        option[2] = PGM_OP_ENCODED;
        memcpy(own, packet->coded_fragment, sizeof packet->coded_fragment);
        break;
    case PGM_HAS_PGMCC_DATA:
    case PGM_HAS_PGMCC_FEEDBACK:
        pgm_put_nla(pgm_put32(at, packet->pgmcc.timestamp), &packet->pgmcc.address,
                    bit == PGM_HAS_PGMCC_FEEDBACK ? packet->pgmcc.loss_rate : 0);
        break;
    case PGM_HAS_PAD:
        memset(at, 0, (size_t)packet->pad_length - PGM_OPTION_HEAD_SIZE);
        break;
    case PGM_HAS_PARITY_GRP:
        pgm_put32(at, packet->parity_group);
        break;
    case PGM_HAS_CODED_BUNDLE:
        option[2] = PGM_OP_ENCODED;
        *own = packet->coded_bundle;
        break;
    case PGM_HAS_JOIN:
        pgm_put32(at, packet->join_min);
        break;
    case PGM_HAS_RST:
        *own = (uint8_t)((packet->rst_code & PGM_RST_CODE_MASK) |
                         (packet->rst_no_repairs ? PGM_RST_NO_REPAIRS : 0));
        break;
    case PGM_HAS_SESSION:
        *own = packet->session.flags;
        put_session(at, &packet->session);
        break;
    case PGM_HAS_TIMING:
        *own = packet->timing.flags;
        at = put_pair(at, packet->timing.clock_us, packet->timing.wall_ms);
        put_pair(at, packet->timing.repair_us,
                 (uint32_t)packet->timing.reach_ms << 16 | packet->timing.beat_ms);
        break;
    case PGM_HAS_SENT:
        option[2] = packet->flags & PGM_OPT_PARITY ? PGM_OP_ENCODED : 0;
        pgm_put64(at, packet->sent_ns);
        break;
    case PGM_HAS_FACTS:
        option[2] = packet->flags & PGM_OPT_PARITY ? PGM_OP_ENCODED : 0;
        memcpy(own, packet->facts, packet->facts_length);
        break;
    case PGM_HAS_ROUTE:
        put_route(own, &packet->route);
        break;
    case PGM_HAS_RESUME:
        pgm_put32(at, packet->resume_sqn);
        break;
    case PGM_HAS_POSITIONS:
        *own = packet->positions.is_served;
        put_positions(at, &packet->positions);
        break;
    case PGM_HAS_CLOCK:
        *own = packet->clock.state.is_synchronised;
        pgm_put64(pgm_put64(at, packet->clock.time_ns), packet->clock.state.host);
        break;
    case PGM_HAS_ECHO:
        *own = packet->echo.flags;
        pgm_put32(at, packet->echo.clock_us);
        break;
    case PGM_HAS_PARITY_OFFER:
        *own = packet->parity_modes;
        at = pgm_put32(at, packet->parity_group_size << 16 | packet->offer.stride);
        put_pair(at, packet->offer.first_sqn, packet->offer.report_ms);
        break;
    case PGM_HAS_RECEIVER:
        *own = packet->receiver.flags;
        put_pair(at, packet->receiver.id, packet->receiver.round_trip_us);
        break;
    case PGM_HAS_PROGRESS:
        *own = packet->progress.flags;
        put_pair(at, packet->progress.next_sqn, packet->progress.window);
        break;
    case PGM_HAS_TALLY:
        *own = packet->tally.flags;
        pgm_put32(at, packet->tally.sent);
        break;
    case PGM_HAS_INTAKE:
        put_intake(own, &packet->intake);
        break;
    case PGM_HAS_PACE:
        put_pace(own, &packet->pace);
        break;
    case PGM_HAS_DELIVERY:
        put_delivery(at, &packet->delivery);
        break;
    case PGM_HAS_SUBSCRIBE:
        *own = packet->subscribe.step;
        pgm_put64(at, packet->subscribe.cookie);
        break;
    default:
        break;
    }
}

static uint8_t *put_options(uint8_t *start, const pgm_packet *packet)
{
    uint8_t *at = start + PGM_OPTION_HEAD_SIZE;
    const struct option_kind *kind = option_kinds;
    for (uint32_t wanted = packet->has; wanted;) {
        kind = next_option(kind, &wanted);
        const uint32_t size = (uint32_t)option_size(kind, packet);
        const uint32_t type = kind->type | (wanted ? 0U : PGM_OPT_END);
        pgm_put32(at, type << 24 | size << 16);
        put_option_value(at, kind->bit, packet);
        at += size;
    }
    pgm_put32(start, PGM_OPT_LENGTH << 24 | PGM_OPTION_HEAD_SIZE << 16 | (uint32_t)(at - start));
    return at;
}

static uint8_t header_flags(const pgm_packet *packet)
{
    uint32_t significant = PGM_HAS_NAK_LIST | PGM_HAS_PARITY_PRM;
    if (packet->type == PGM_SPM)
        significant |= PGM_HAS_CURR_TGSIZE;
    return (uint8_t)(packet->flags | (packet->has ? PGM_OPT_PRESENT : 0) |
                     (packet->has & significant ? PGM_OPT_NETWORK : 0));
}

static uint32_t private_type(uint8_t type)
{
    if (type == PGM_NCF)
        return PGM_PRIVATE_NCF;
    return type + (pgm_type_is_data(type) ? PGM_PRIVATE_ODATA - PGM_ODATA : 0U);
}

size_t pgm_packet_build(const pgm_packet *packet, uint32_t payload_sum, uint8_t *header)
{
    const bool is_upstream = pgm_type_is_upstream(packet->type);
    const uint16_t ports[2] = { is_upstream ? packet->port : packet->tsi.sport,
                                is_upstream ? packet->tsi.sport : packet->port };
    const bool is_data = pgm_type_is_data(packet->type);
    const uint32_t type = packet->is_private ? private_type(packet->type) : packet->type;

    memcpy(header, ports, sizeof ports);
    pgm_put32(header + PGM_AT_TYPE, type << 24 | (uint32_t)header_flags(packet) << 16);
    memcpy(header + PGM_AT_GSI, &packet->tsi.gsi, sizeof packet->tsi.gsi);
    uint8_t *at = pgm_put16(header + PGM_AT_TSDU_LENGTH, packet->payload_length);
    at = is_data ? put_pair(at, packet->sqn, packet->trail) : put_control_body(at, packet);

    if (is_data && !packet->has) {
        /* Words no wider than the stores above, so that the processor forwards them. */
        uint64_t sum = payload_sum;
        for (size_t i = 0; i < PGM_DATA_HEADER_SIZE; i += 2) {
            uint16_t word;
            memcpy(&word, header + i, sizeof word);
            sum += word;
        }
        pgm_put_checksum(header, pgm_checksum_fold(sum));
        return PGM_DATA_HEADER_SIZE;
    }
    if (packet->has)
        at = put_options(at, packet);
    const size_t length = (size_t)(at - header);
    pgm_put_checksum(header, pgm_checksum_join(pgm_checksum(header, length), payload_sum, length));
    return length;
}

void pgm_packet_restamp(uint8_t *bytes, size_t length, uint32_t clock_us)
{
    if (!(bytes[PGM_AT_FLAGS] & PGM_OPT_PRESENT))
        return;
    uint8_t *option = bytes + PGM_DATA_HEADER_SIZE;
    for (; (option[0] & PGM_OPT_MASK) != PGM_OPT_PACE; option += option[1]) {
        if (option[0] & PGM_OPT_END)
            return;
    }
    pgm_put32(option + PGM_OPTION_HEAD_SIZE, clock_us);
    pgm_put16(bytes + PGM_AT_CHECKSUM, 0);
    pgm_put_checksum(bytes, pgm_checksum(bytes, length));
}
