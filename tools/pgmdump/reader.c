#include "reader.h"

#include "reassembly.h"
#include "tool.h"
#include "unsealing.h"
#include "wire/checksum.h"

#include <inttypes.h>

enum { KNOWN_FLAGS = PGM_OPT_PARITY | PGM_OPT_VAR_PKTLEN | PGM_OPT_NETWORK | PGM_OPT_PRESENT };

struct reader {
    struct capture *capture;
    const struct filter *filter;
    struct reassembly *reassembly;
    struct unsealer *unsealer;
    struct reader_totals totals;
    struct datagram datagram;
    struct span rest; /* of the datagram, after the current record */
    struct record record;
    uint64_t hidden;
    uint64_t too_short;
    bool is_pgm_port[UINT16_MAX + 1];
};

struct reader *reader_new(struct capture *capture, const struct filter *filter)
{
    struct reader *reader = g_new0(struct reader, 1);
    reader->capture = capture;
    reader->filter = filter;
    reader->reassembly = reassembly_new();
    reader->unsealer = unsealer_new();
    reader->record.datagram = &reader->datagram;
    memcpy(reader->is_pgm_port, filter->is_pgm_port, sizeof reader->is_pgm_port);
    return reader;
}

static enum checksum_state check_sum(struct span data)
{
    if (data.kept >= PGM_COMMON_HEADER_SIZE && pgm_get16(data.bytes + PGM_AT_CHECKSUM) == 0)
        return CHECKSUM_NONE;
    if (data.kept < data.length || data.length < PGM_COMMON_HEADER_SIZE || data.length > UINT16_MAX)
        return CHECKSUM_UNKNOWN;
    return pgm_checksum(data.bytes, data.length) == 0xffff ? CHECKSUM_GOOD : CHECKSUM_BAD;
}

/* The packet's length by its own fields, or 0 if those were not kept. */
static size_t stated_length(const struct record *record)
{
    const uint8_t *bytes = record->data.bytes;
    if (record->options_at == 0)
        return 0;
    const size_t length = record->options_at + pgm_get16(bytes + PGM_AT_TSDU_LENGTH);
    if (!(bytes[PGM_AT_FLAGS] & PGM_OPT_PRESENT))
        return length;
    if (record->data.kept < record->options_at + PGM_OPTION_HEAD_SIZE)
        return 0;
    return length + pgm_get16(bytes + record->options_at + 2);
}

static void parse(struct record *record, struct span data)
{
    static const char *const faults[] = {
        [PGM_PARSE_TRUNCATED] = "truncated",
        [PGM_PARSE_MALFORMED] = "malformed",
        [PGM_PARSE_UNKNOWN_TYPE] = "unknown-type",
        [PGM_PARSE_NO_CHECKSUM] = "no-checksum",
    };
    const pgm_parse_result result =
        pgm_packet_parse_head(data.bytes, MIN(data.kept, UINT16_MAX), MIN(data.length, UINT16_MAX),
                              &record->packet, &record->options_at);
    record->data = data;
    record->is_inferred = false;
    record->is_parsed = result == PGM_PARSED || result == PGM_PARSE_NO_CHECKSUM;
    const bool is_only_cut = result == PGM_PARSE_TRUNCATED && data.kept < data.length &&
                             stated_length(record) <= data.length;
    record->fault = is_only_cut ? NULL : faults[result];
}

/* With segmentation or receive offload, a capture sees a run of packets as one UDP datagram. */
static bool is_first_of_run(struct span data, size_t length)
{
    if (length < PGM_COMMON_HEADER_SIZE || length + PGM_COMMON_HEADER_SIZE > data.length)
        return false;
    return data.kept < length + PGM_COMMON_HEADER_SIZE ||
           memcmp(data.bytes + PGM_AT_GSI, data.bytes + length + PGM_AT_GSI, sizeof(pgm_gsi_t)) ==
               0 ||
           check_sum(span_limit(data, length)) == CHECKSUM_GOOD;
}

static void take_sealed(struct reader *reader, size_t length)
{
    struct record *record = &reader->record;
    const struct span whole = span_limit(reader->rest, length);
    const struct span inside = unsealer_open(reader->unsealer, record, whole);
    parse(record, record->seal == SEAL_OPEN ? inside : whole);
    const uint8_t type = record->packet.type;
    if (record->seal != SEAL_OPEN || type == PGM_CHALLENGE || type == PGM_ANSWER)
        record->fault = record->seal == SEAL_FORGED ? "forged" : NULL;
    record->checksum = record->seal == SEAL_OPEN ? CHECKSUM_GOOD : CHECKSUM_UNKNOWN;
    reader->rest = span_skip(reader->rest, length);
}

/* `likely_length` serves where the snap length cut the packet's own. */
static void take_packet(struct reader *reader, size_t likely_length)
{
    struct record *record = &reader->record;
    const size_t sealed = sealed_length(reader->rest, reader->datagram.is_udp);
    if (sealed > 0) {
        take_sealed(reader, sealed);
        return;
    }
    record->seal = SEAL_NONE;
    parse(record, reader->rest);
    const size_t stated = stated_length(record);
    const size_t length = stated > 0 ? stated : likely_length;
    if (reader->datagram.is_udp && is_first_of_run(reader->rest, length))
        parse(record, span_limit(reader->rest, length));
    record->checksum = check_sum(record->data);
    reader->rest = span_skip(reader->rest, record->data.length);
}

/* A right checksum is proof, and marks the port. Until then only a flawless header will do. */
static bool is_pgm(struct reader *reader)
{
    const struct record *record = &reader->record;
    bool *is_known = &reader->is_pgm_port[reader->datagram.to.port];
    if (!reader->datagram.is_udp || *is_known)
        return true;
    if (record->seal != SEAL_NONE) {
        *is_known = record->seal == SEAL_OPEN;
        return seal_is_plausible(record);
    }
    if (record->fault || record->options_at == 0 ||
        (record->data.bytes[PGM_AT_FLAGS] & ~KNOWN_FLAGS))
        return false;
    if (record->checksum == CHECKSUM_GOOD) {
        *is_known = true;
        return true;
    }
    if (stated_length(record) != record->data.length)
        return false;
    if (reader->rest.length == 0)
        return true;
    return record->checksum == CHECKSUM_UNKNOWN && pgm_type_is_data(record->packet.type) &&
           pgm_addr_is_multicast(&reader->datagram.to);
}

/* Packets of a run are of one size but for the last. */
static bool infer_hidden_packet(struct reader *reader)
{
    struct record *record = &reader->record;
    reader->hidden++;
    reader->rest = span_skip(reader->rest, MIN(reader->rest.length, record->data.length));
    if (!record_is_sound(record) || !record_is_original(record))
        return false;
    record->is_inferred = true;
    record->packet.sqn++;
    return true;
}

static bool next_datagram(struct reader *reader)
{
    struct frame frame;
    do {
        if (!capture_next(reader->capture, &frame))
            return false;
        if (reader->totals.frames++ == 0)
            reader->totals.first_ns = frame.time_ns;
        reader->totals.last_ns = frame.time_ns;
    } while (!datagram_from_frame(&frame, reader->reassembly, &reader->datagram));
    reader->record.frame = frame.number;
    reader->record.time_ns = frame.time_ns;
    reader->record.point = frame.point;
    reader->rest = reader->datagram.data;
    return true;
}

static bool next_packet(struct reader *reader)
{
    while (reader->rest.length > 0) {
        if (reader->rest.kept >= MIN(reader->rest.length, PGM_DATA_HEADER_SIZE)) {
            take_packet(reader, reader->record.data.length);
            return true;
        }
        if (infer_hidden_packet(reader))
            return true;
    }
    while (next_datagram(reader)) {
        const struct span data = reader->rest;
        reader->too_short += data.kept < MIN(data.length, PGM_DATA_HEADER_SIZE);
        take_packet(reader, 0);
        if (is_pgm(reader))
            return true;
    }
    reader->rest.length = 0;
    return false;
}

const struct record *reader_next(struct reader *reader)
{
    while (next_packet(reader)) {
        reader->totals.packets++;
        if (filter_selects(reader->filter, &reader->record, reader->totals.first_ns)) {
            reader->totals.selected++;
            unsealer_count(reader->unsealer, &reader->record);
            return &reader->record;
        }
        if (reader->totals.elsewhere.family == AF_UNSPEC && record_is_sound(&reader->record) &&
            !pgm_type_is_upstream(reader->record.packet.type)) {
            reader->totals.elsewhere = reader->datagram.to;
            reader->totals.elsewhere_port = be16toh(reader->record.packet.port);
        }
    }
    return NULL;
}

const struct reader_totals *reader_totals(const struct reader *reader)
{
    return &reader->totals;
}

bool reader_close(struct reader *reader, bool report)
{
    if (report && reader->hidden > 0)
        tool_error("the snap length hid %" PRIu64 " packets inside UDP super-packets; analysis "
                   "takes those after ODATA as the next ODATA. Capture with -s 0 to be sure",
                   reader->hidden);
    if (report && reader->too_short > 0)
        tool_error("the snap length left too little of %" PRIu64 " datagrams to read a PGM "
                   "header; capture with -s 512 or more",
                   reader->too_short);
    unsealer_free(reader->unsealer, report);
    const bool is_good = capture_close(reader->capture, report);
    g_free(reader->reassembly);
    g_free(reader);
    return is_good;
}
