#include "wire/checksum.h"
#include "wire/layout.h"

/* Reads fields in turn and remembers the first failure, after which all fields read as zero. */
struct reader {
    const uint8_t *at;
    size_t left;
    pgm_parse_result result;
};

static bool take(struct reader *reader, size_t size)
{
    if (reader->result == PGM_PARSED && size > reader->left)
        reader->result = PGM_PARSE_TRUNCATED;
    if (reader->result != PGM_PARSED)
        return false;
    reader->at += size;
    reader->left -= size;
    return true;
}

static uint16_t take16(struct reader *reader)
{
    return take(reader, 2) ? pgm_get16(reader->at - 2) : 0;
}

static uint32_t take32(struct reader *reader)
{
    return take(reader, 4) ? pgm_get32(reader->at - 4) : 0;
}

static void take_nla(struct reader *reader, pgm_addr *addr)
{
    const size_t size = pgm_get_nla(reader->at, reader->left, addr);
    if (take(reader, size) && size == 0)
        reader->result = PGM_PARSE_MALFORMED;
}

static void parse_body(struct reader *reader, pgm_packet *packet)
{
    switch (packet->type) {
    case PGM_ODATA:
    case PGM_RDATA:
        packet->sqn = take32(reader);
        packet->trail = take32(reader);
        break;
    case PGM_SPM:
        packet->sqn = take32(reader);
        packet->trail = take32(reader);
        packet->lead = take32(reader);
        take_nla(reader, &packet->nla);
        break;
    case PGM_NAK:
    case PGM_NNAK:
    case PGM_NCF:
        packet->sqn = take32(reader);
        take_nla(reader, &packet->nla);
        take_nla(reader, &packet->group);
        break;
    case PGM_ACK:
        packet->sqn = take32(reader);
        packet->ack_bitmap = take32(reader);
        break;
    case PGM_POLL:
        packet->sqn = take32(reader);
        packet->poll.round = take16(reader);
        packet->poll.subtype = take16(reader);
        take_nla(reader, &packet->nla);
        packet->poll.backoff_us = take32(reader);
        packet->poll.random = take32(reader);
        packet->poll.mask = take32(reader);
        break;
    case PGM_POLR:
        packet->sqn = take32(reader);
        packet->poll.round = take16(reader);
        take(reader, 2);
        break;
    case PGM_SPMR:
        break;
    default:
        reader->result = PGM_PARSE_UNKNOWN_TYPE;
    }
}

static bool parse_fragment(const uint8_t *option, pgm_packet *packet)
{
    if (option[1] != PGM_OPTION_FRAGMENT_SIZE)
        return false;
    if (packet->flags & PGM_OPT_PARITY) {
        memcpy(packet->coded_fragment, option + PGM_OPTION_AT_OWN_BYTE,
               sizeof packet->coded_fragment);
        packet->has |= PGM_HAS_CODED_FRAGMENT;
        return true;
    }
    packet->fragment = (pgm_fragment){ .first_sqn = pgm_get32(option + 4),
                                       .offset = pgm_get32(option + 8),
                                       .total = pgm_get32(option + 12) };
    packet->has |= PGM_HAS_FRAGMENT;
    return true;
}

/* The length byte allows no more than PGM_MAX_NAK_LIST entries. */
static bool parse_nak_list(const uint8_t *option, pgm_packet *packet)
{
    if (option[1] % 4 != 0)
        return false;
    packet->list_length = (uint8_t)((option[1] - PGM_OPTION_HEAD_SIZE) / 4);
    for (size_t i = 0; i < packet->list_length; i++)
        packet->list[i] = pgm_get32(option + PGM_OPTION_HEAD_SIZE + 4 * i);
    packet->has |= PGM_HAS_NAK_LIST;
    return true;
}

static bool parse_word(const uint8_t *option, pgm_packet *packet, uint32_t bit, uint32_t *word)
{
    if (option[1] < PGM_OPTION_WORD_SIZE)
        return false;
    *word = pgm_get32(option + PGM_OPTION_HEAD_SIZE);
    packet->has |= bit;
    return true;
}

static bool parse_pgmcc(const uint8_t *option, pgm_packet *packet, uint32_t bit)
{
    if (!parse_word(option, packet, bit, &packet->pgmcc.timestamp))
        return false;
    const uint8_t *nla = option + PGM_OPTION_WORD_SIZE;
    const size_t room = (size_t)option[1] - PGM_OPTION_WORD_SIZE;
    const size_t size = pgm_get_nla(nla, room, &packet->pgmcc.address);
    if (size > room)
        return false;
    /* A source that has no acker yet may leave the family at zero. */
    if (size == 0 && pgm_get16(nla) != 0)
        return false;
    if (size == 0)
        packet->pgmcc.address = (pgm_addr){ .family = AF_UNSPEC };
    if (bit == PGM_HAS_PGMCC_FEEDBACK)
        packet->pgmcc.loss_rate = pgm_get16(nla + 2);
    return true;
}

static void parse_pace(const uint8_t *option, pgm_packet *packet)
{
    const uint8_t own = option[PGM_OPTION_AT_OWN_BYTE];
    packet->pace = (pgm_pace_stamp){ .clock_us = pgm_get32(option + 4),
                                     .sent = pgm_get32(option + 8),
                                     .followed = pgm_get16(option + 12),
                                     .queue_bar = option[14],
                                     .loss_bar = option[15],
                                     .interval = own & PGM_PACE_INTERVAL_MASK,
                                     .is_in_train = own & PGM_PACE_TRAIN };
    packet->has |= PGM_HAS_PACE;
}

static void parse_delivery(const uint8_t *option, pgm_packet *packet)
{
    packet->delivery = (pgm_delivery_report){ .stamp_us = pgm_get32(option + 4),
                                              .held_us = pgm_get32(option + 8),
                                              .sent = pgm_get32(option + 12),
                                              .arrived = pgm_get32(option + 16),
                                              .clock_us = pgm_get32(option + 20),
                                              .queue_us = pgm_get32(option + 24),
                                              .line_rate = pgm_get16(option + 28),
                                              .loss = option[30],
                                              .rank = option[31] };
    packet->has |= PGM_HAS_DELIVERY;
}

static void parse_route(const uint8_t *option, pgm_packet *packet)
{
    pgm_route *route = &packet->route;
    const uint8_t count = option[PGM_OPTION_ROUTE_SIZE - 1];
    if (count == 0 || count > PGM_MAX_RELAYS ||
        option[1] < PGM_OPTION_ROUTE_SIZE + count * sizeof *route->steps)
        return;
    *route = (pgm_route){ .token = pgm_get32(option + 4),
                          .since = pgm_get32(option + 8),
                          .reached = pgm_get32(option + 12),
                          .request_port = pgm_get16(option + 16),
                          .flags = option[PGM_OPTION_AT_OWN_BYTE],
                          .count = count };
    for (size_t i = 0; i < count; i++) {
        const uint8_t *step = option + PGM_OPTION_ROUTE_SIZE + i * sizeof *route->steps;
        route->steps[i] = (struct pgm_route_step){ pgm_get32(step), pgm_get32(step + 4) };
    }
    packet->has |= PGM_HAS_ROUTE;
}

/* Nobody assigns option numbers, so one of ours that is too short is taken as someone else's.
 * A longer one comes from a later release. */
static void parse_extension(const uint8_t *option, pgm_packet *packet)
{
    const uint8_t type = option[0] & PGM_OPT_MASK;
    const uint8_t length = option[1];
    const uint8_t own = option[PGM_OPTION_AT_OWN_BYTE];

    if (type == PGM_OPT_PAD) {
        packet->pad_length = length;
        packet->has |= PGM_HAS_PAD;
    } else if (type == PGM_OPT_FACTS) {
        packet->facts = option + PGM_OPTION_AT_OWN_BYTE;
        packet->facts_length = (uint8_t)(length - PGM_OPTION_AT_OWN_BYTE);
        packet->has |= PGM_HAS_FACTS;
    } else if (type == PGM_OPT_POSITIONS && length >= PGM_OPTION_POSITIONS_SIZE) {
        packet->positions = (pgm_positions){ pgm_get64(option + 4), pgm_get64(option + 12),
                                             pgm_get64(option + 20), own & 1 };
        packet->has |= PGM_HAS_POSITIONS;
    } else if (type == PGM_OPT_PACE && length >= PGM_OPTION_PACE_SIZE) {
        parse_pace(option, packet);
    } else if (type == PGM_OPT_DELIVERY && length >= PGM_OPTION_DELIVERY_SIZE) {
        parse_delivery(option, packet);
    } else if (type == PGM_OPT_ROUTE && length >= PGM_OPTION_ROUTE_SIZE) {
        parse_route(option, packet);
    } else if (type == PGM_OPT_RESUME) {
        parse_word(option, packet, PGM_HAS_RESUME, &packet->resume_sqn);
    } else if (type == PGM_OPT_CODED_BUNDLE) {
        packet->coded_bundle = own;
        packet->has |= PGM_HAS_CODED_BUNDLE;
    } else if (type == PGM_OPT_SESSION && length >= PGM_OPTION_SESSION_SIZE) {
        packet->session = (pgm_session){ .nonce = pgm_get32(option + 4),
                                         .age_ms = pgm_get32(option + 8),
                                         .first_sqn = pgm_get32(option + 12),
                                         .ambient_ms = pgm_get32(option + 16),
                                         .crowd = pgm_get16(option + 20),
                                         .duplicates = pgm_get16(option + 22),
                                         .flags = own };
        packet->has |= PGM_HAS_SESSION;
    } else if (type == PGM_OPT_TIMING && length >= PGM_OPTION_TIMING_SIZE) {
        packet->timing = (pgm_timing){ .clock_us = pgm_get32(option + 4),
                                       .wall_ms = pgm_get32(option + 8),
                                       .repair_us = pgm_get32(option + 12),
                                       .reach_ms = pgm_get16(option + 16),
                                       .beat_ms = pgm_get16(option + 18),
                                       .flags = own };
        packet->has |= PGM_HAS_TIMING;
    } else if (type == PGM_OPT_SENT && length >= PGM_OPTION_PAIR_SIZE) {
        packet->sent_ns = pgm_get64(option + 4);
        packet->has |= PGM_HAS_SENT;
    } else if (type == PGM_OPT_CLOCK && length >= PGM_OPTION_CLOCK_SIZE) {
        packet->clock =
            (pgm_source_clock){ pgm_get64(option + 4), { pgm_get64(option + 12), own & 1 } };
        packet->has |= PGM_HAS_CLOCK;
    } else if (type == PGM_OPT_ECHO && length >= PGM_OPTION_WORD_SIZE) {
        packet->echo.clock_us = pgm_get32(option + 4);
        packet->echo.flags = own;
        packet->has |= PGM_HAS_ECHO;
    } else if (type == PGM_OPT_RECEIVER && length >= PGM_OPTION_PAIR_SIZE) {
        packet->receiver.id = pgm_get32(option + 4);
        packet->receiver.round_trip_us = pgm_get32(option + 8);
        packet->receiver.flags = own;
        packet->has |= PGM_HAS_RECEIVER;
    } else if (type == PGM_OPT_PARITY_OFFER && length >= PGM_OPTION_OFFER_SIZE) {
        packet->parity_modes = own & PGM_PARITY_PRM_MASK;
        packet->parity_group_size = pgm_get16(option + 4);
        packet->offer.stride = pgm_get16(option + 6);
        packet->offer.first_sqn = pgm_get32(option + 8);
        packet->offer.report_ms = pgm_get32(option + 12);
        packet->has = (packet->has & ~(uint32_t)PGM_HAS_PARITY_PRM) | PGM_HAS_PARITY_OFFER;
    } else if (type == PGM_OPT_PROGRESS && length >= PGM_OPTION_PAIR_SIZE) {
        packet->progress.next_sqn = pgm_get32(option + 4);
        packet->progress.window = pgm_get32(option + 8);
        packet->progress.flags = own;
        packet->has |= PGM_HAS_PROGRESS;
    } else if (type == PGM_OPT_TALLY && length >= PGM_OPTION_WORD_SIZE) {
        packet->tally.sent = pgm_get32(option + 4);
        packet->tally.flags = own;
        packet->has |= PGM_HAS_TALLY;
    } else if (type == PGM_OPT_INTAKE && length >= PGM_OPTION_INTAKE_SIZE) {
        packet->intake.passed = pgm_get32(option + 4);
        packet->intake.arrived = pgm_get32(option + 8);
        packet->intake.gains = pgm_get16(option + 12);
        packet->intake.largest = pgm_get16(option + 14);
        packet->intake.spms_heard = pgm_get16(option + 16);
        packet->intake.spms_missed = pgm_get16(option + 18);
        packet->intake.flags = own;
        packet->has |= PGM_HAS_INTAKE;
    } else if (type == PGM_OPT_SUBSCRIBE && length >= PGM_OPTION_PAIR_SIZE) {
        packet->subscribe.cookie = pgm_get64(option + 4);
        packet->subscribe.step = own;
        packet->has |= PGM_HAS_SUBSCRIBE;
    }
}

bool pgm_option_parse(const uint8_t *option, pgm_packet *packet)
{
    const uint8_t own = option[PGM_OPTION_AT_OWN_BYTE];

    switch (option[0] & PGM_OPT_MASK) {
    case PGM_OPT_FRAGMENT:
        return parse_fragment(option, packet);
    case PGM_OPT_NAK_LIST:
        return parse_nak_list(option, packet);
    case PGM_OPT_JOIN:
        return parse_word(option, packet, PGM_HAS_JOIN, &packet->join_min);
    case PGM_OPT_PARITY_PRM:
        packet->has &= ~(uint32_t)PGM_HAS_PARITY_OFFER; /* the later of the two holds */
        packet->parity_modes = own & PGM_PARITY_PRM_MASK;
        return parse_word(option, packet, PGM_HAS_PARITY_PRM, &packet->parity_group_size);
    case PGM_OPT_PARITY_GRP:
        return parse_word(option, packet, PGM_HAS_PARITY_GRP, &packet->parity_group);
    case PGM_OPT_CURR_TGSIZE:
        return parse_word(option, packet, PGM_HAS_CURR_TGSIZE, &packet->current_group_size);
    case PGM_OPT_PGMCC_DATA:
        return parse_pgmcc(option, packet, PGM_HAS_PGMCC_DATA);
    case PGM_OPT_PGMCC_FEEDBACK:
        return parse_pgmcc(option, packet, PGM_HAS_PGMCC_FEEDBACK);
    case PGM_OPT_SYN:
        packet->has |= PGM_HAS_SYN;
        return true;
    case PGM_OPT_FIN:
        packet->has |= PGM_HAS_FIN;
        return true;
    case PGM_OPT_RST:
        packet->rst_code = own & PGM_RST_CODE_MASK;
        packet->rst_no_repairs = own & PGM_RST_NO_REPAIRS;
        packet->has |= PGM_HAS_RST;
        return true;
    default:
        parse_extension(option, packet);
        return true;
    }
}

static pgm_parse_result parse_options(const uint8_t *bytes, size_t kept, size_t *offset,
                                      pgm_packet *packet)
{
    size_t at = *offset;
    if (kept - at < PGM_OPTION_HEAD_SIZE)
        return PGM_PARSE_TRUNCATED;
    const size_t end = at + pgm_get16(bytes + at + 2);
    if ((bytes[at] & PGM_OPT_MASK) != PGM_OPT_LENGTH || bytes[at + 1] != PGM_OPTION_HEAD_SIZE ||
        end < at + PGM_OPTION_HEAD_SIZE)
        return PGM_PARSE_MALFORMED;
    if (end > kept)
        return PGM_PARSE_TRUNCATED;

    for (at += PGM_OPTION_HEAD_SIZE; at < end; at += bytes[at + 1]) {
        const uint8_t *option = bytes + at;
        if (end - at < PGM_OPTION_HEAD_SIZE || option[1] < PGM_OPTION_HEAD_SIZE ||
            option[1] > end - at || !pgm_option_parse(option, packet))
            return PGM_PARSE_MALFORMED;
        if ((option[0] & PGM_OPT_MASK) == PGM_OPT_FRAGMENT)
            packet->fragment_at = (uint16_t)(at + PGM_OPTION_AT_OWN_BYTE);
        if ((option[0] & PGM_OPT_MASK) == PGM_OPT_SENT && option[1] >= PGM_OPTION_PAIR_SIZE)
            packet->sent_at = (uint16_t)(at + PGM_OPTION_HEAD_SIZE);
        if (option[0] & PGM_OPT_END)
            break;
    }
    *offset = end;
    return PGM_PARSED;
}

static inline void parse_common_header(const uint8_t *bytes, pgm_packet *packet)
{
    const uint8_t type = bytes[PGM_AT_TYPE];
    const bool is_upstream = pgm_type_is_upstream(type);

    packet->is_private = type == PGM_PRIVATE_ODATA || type == PGM_PRIVATE_RDATA;
    packet->type = packet->is_private ? (uint8_t)(type - (PGM_PRIVATE_ODATA - PGM_ODATA)) : type;
    if (type == PGM_PRIVATE_NCF) {
        packet->is_private = true;
        packet->type = PGM_NCF;
    }
    packet->flags = bytes[PGM_AT_FLAGS] & (PGM_OPT_PARITY | PGM_OPT_VAR_PKTLEN);
    memcpy(&packet->tsi.gsi, bytes + PGM_AT_GSI, sizeof packet->tsi.gsi);
    memcpy(&packet->tsi.sport, bytes + (is_upstream ? 2 : 0), sizeof packet->tsi.sport);
    memcpy(&packet->port, bytes + (is_upstream ? 0 : 2), sizeof packet->port);
    packet->has = 0;
}

/* Some senders count the headers in the TSDU length too. */
static pgm_parse_result check_tsdu_length(const uint8_t *bytes, size_t length, size_t header_length)
{
    const size_t stated = pgm_get16(bytes + PGM_AT_TSDU_LENGTH);
    const size_t present = length - header_length;

    if (stated == present || stated == length)
        return PGM_PARSED;
    if (stated == 0 && !pgm_type_is_data(bytes[PGM_AT_TYPE]))
        return PGM_PARSED;
    return stated > present ? PGM_PARSE_TRUNCATED : PGM_PARSE_MALFORMED;
}

pgm_parse_result pgm_packet_parse_head(const uint8_t *bytes, size_t kept, size_t length,
                                       pgm_packet *packet, size_t *options_at)
{
    *options_at = 0;
    if (kept < PGM_COMMON_HEADER_SIZE)
        return PGM_PARSE_TRUNCATED;
    parse_common_header(bytes, packet);
    if (length > UINT16_MAX)
        return PGM_PARSE_MALFORMED;

    struct reader reader = { bytes + PGM_COMMON_HEADER_SIZE, kept - PGM_COMMON_HEADER_SIZE,
                             PGM_PARSED };
    parse_body(&reader, packet);
    if (reader.result != PGM_PARSED)
        return reader.result;
    size_t at = kept - reader.left;
    *options_at = at;
    pgm_parse_result result = PGM_PARSED;
    if (bytes[PGM_AT_FLAGS] & PGM_OPT_PRESENT)
        result = parse_options(bytes, kept, &at, packet);
    if (result == PGM_PARSED)
        result = check_tsdu_length(bytes, length, at);
    if (result != PGM_PARSED)
        return result;

    const bool is_data = pgm_type_is_data(packet->type);
    packet->header_length = (uint16_t)at;
    packet->payload = bytes + at;
    packet->payload_length = is_data || packet->type == PGM_POLR ? (uint16_t)(length - at) : 0;
    return is_data && pgm_get16(bytes + PGM_AT_CHECKSUM) == 0 ? PGM_PARSE_NO_CHECKSUM : PGM_PARSED;
}

static inline bool is_plain_data(const uint8_t *bytes, size_t length)
{
    return length >= PGM_DATA_HEADER_SIZE && length <= UINT16_MAX &&
           pgm_type_is_data(bytes[PGM_AT_TYPE]) && bytes[PGM_AT_FLAGS] == 0 &&
           pgm_get16(bytes + PGM_AT_TSDU_LENGTH) == length - PGM_DATA_HEADER_SIZE &&
           pgm_get16(bytes + PGM_AT_CHECKSUM) != 0;
}

pgm_parse_result pgm_packet_parse(const uint8_t *bytes, size_t length, pgm_packet *packet)
{
    if (!is_plain_data(bytes, length)) {
        size_t options_at;
        return pgm_packet_parse_head(bytes, length, length, packet, &options_at);
    }
    parse_common_header(bytes, packet);
    packet->sqn = pgm_get32(bytes + PGM_COMMON_HEADER_SIZE);
    packet->trail = pgm_get32(bytes + PGM_COMMON_HEADER_SIZE + 4);
    packet->header_length = PGM_DATA_HEADER_SIZE;
    packet->payload = bytes + PGM_DATA_HEADER_SIZE;
    packet->payload_length = (uint16_t)(length - PGM_DATA_HEADER_SIZE);
    return PGM_PARSED;
}

bool pgm_packet_verify(const uint8_t *bytes, size_t length)
{
    return length >= PGM_COMMON_HEADER_SIZE &&
           (pgm_get16(bytes + PGM_AT_CHECKSUM) == 0 || pgm_checksum(bytes, length) == 0xffff);
}
