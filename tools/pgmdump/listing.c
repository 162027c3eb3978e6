#include "listing.h"

#include "output.h"
#include "unsealing.h"
#include "wire/bundle.h"
#include "wire/facts.h"

static const char *name_of(const struct record *record)
{
    if (record->seal > SEAL_OPEN)
        return "SEALED";
    if (record->seal == SEAL_OPEN && record->packet.type == PGM_CHALLENGE)
        return "CHALLENGE";
    if (record->seal == SEAL_OPEN && record->packet.type == PGM_ANSWER)
        return "ANSWER";
    const char *name = record_has_header(record) ? type_name(record->packet.type) : NULL;
    return name ? name : "UNKNOWN";
}

static void print_json_end(const char *key, const char *port_key, pgm_addr address, bool is_udp)
{
    const uint16_t port = address.port;
    address.port = 0;
    output_address(key, &address);
    if (is_udp)
        output_number(port_key, port);
}

static void print_envelope(const struct record *record)
{
    const struct datagram *datagram = record->datagram;
    if (output_is_json()) {
        output_number("frame", record->frame);
        output_time("time", record->time_ns);
        print_json_end("src", "udp_sport", datagram->from, datagram->is_udp);
        print_json_end("dst", "udp_dport", datagram->to, datagram->is_udp);
        output_number("ttl", datagram->ttl);
        output_number("size", record_wire_length(record));
        output_word("type", name_of(record));
    } else {
        output_time(NULL, record->time_ns);
        output_address(NULL, &datagram->from);
        output_word(NULL, ">");
        output_address(NULL, &datagram->to);
        output_word(NULL, name_of(record));
    }
}

static void print_header(const struct record *record)
{
    const pgm_packet *packet = &record->packet;
    const uint8_t *bytes = record->data.bytes;

    output_tsi("tsi", &packet->tsi);
    output_number("port", be16toh(packet->port));
    if (record->seal > SEAL_OPEN)
        return;
    if (output_is_json() || (!type_name(packet->type) && record->seal == SEAL_NONE))
        output_number("type_code", bytes[PGM_AT_TYPE]);
    if (output_is_json()) {
        output_number("flags", bytes[PGM_AT_FLAGS]);
        output_number("tsdu_length", pgm_get16(bytes + PGM_AT_TSDU_LENGTH));
        output_number("checksum_value", pgm_get16(bytes + PGM_AT_CHECKSUM));
    }
    if (packet->is_private)
        output_flag("private", true);
    if (packet->flags & PGM_OPT_PARITY)
        output_flag("parity", true);
    if (packet->flags & PGM_OPT_VAR_PKTLEN)
        output_flag("var_pktlen", true);
}

static void print_seal(const struct record *record)
{
    const pgm_sealed *header = &record->sealed;
    const int64_t captured_ms = record->time_ns / 1000000;
    const int64_t sealed_ms =
        captured_ms + pgm_sealed_time_since(header->time_ms, (uint64_t)captured_ms);

    output_begin_object("sealed");
    output_word("state", seal_state_name(record->seal));
    output_flag("upstream", header->is_upstream);
    output_hex("salt", header->mark.salt.bytes, output_is_json() ? PGM_SALT_SIZE : 4);
    output_number("count", header->mark.count);
    if (output_is_json() && sealed_ms >= 0 && sealed_ms < INT64_MAX / 1000000)
        output_time("time", sealed_ms * 1000000);
    output_end_object();
    if (record->seal == SEAL_OPEN && record->packet.type == PGM_ANSWER)
        output_number("tokens", (record->data.length - PGM_COMMON_HEADER_SIZE) / PGM_TOKEN_SIZE);
}

static void print_body(const struct record *record)
{
    const pgm_packet *packet = &record->packet;
    if (packet->type != PGM_SPMR)
        output_number("sqn", packet->sqn);

    switch (packet->type) {
    case PGM_ODATA:
    case PGM_RDATA:
        output_number("trail", packet->trail);
        output_number("length", record_payload_length(record));
        break;
    case PGM_SPM:
        output_number("trail", packet->trail);
        output_number("lead", packet->lead);
        output_address("nla", &packet->nla);
        break;
    case PGM_NAK:
    case PGM_NNAK:
    case PGM_NCF:
        output_address("nla", &packet->nla);
        output_address("group", &packet->group);
        break;
    case PGM_ACK:
        output_hex("bitmap", record->data.bytes + record->options_at - 4, 4);
        break;
    case PGM_POLL:
        output_number("round", packet->poll.round);
        output_number("subtype", packet->poll.subtype);
        output_address("nla", &packet->nla);
        output_number("backoff_us", packet->poll.backoff_us);
        output_number("random", packet->poll.random);
        output_number("mask", packet->poll.mask);
        break;
    case PGM_POLR:
        output_number("round", packet->poll.round);
        if (packet->payload_length > 0)
            output_number("reply_bytes", packet->payload_length);
        break;
    default:
        break;
    }
}

static void print_messages(const char *key, const uint8_t *bundle, bool as_hex)
{
    const uint8_t *at = bundle + PGM_BUNDLE_PREFIX;
    output_begin_list(key);
    for (unsigned left = pgm_bundle_read_prefix(bundle); left > 0; left--) {
        const size_t length = pgm_bundle_read_prefix(at);
        at += PGM_BUNDLE_PREFIX;
        if (as_hex)
            output_hex(NULL, at, length);
        else
            output_number(NULL, length);
        at += length;
    }
    output_end_list();
}

static void print_topics(const pgm_packet *bundle)
{
    const size_t count = pgm_bundle_read_prefix(bundle->payload);
    pgm_facts facts;
    pgm_fact_table table;
    if (!(bundle->has & PGM_HAS_FACTS) ||
        !pgm_facts_read(bundle->facts, bundle->facts_length, &facts) ||
        !(facts.has & PGM_FACT_TOPIC) ||
        !pgm_table_find(&table, facts.has, bundle->payload, bundle->payload_length,
                        bundle->has & PGM_HAS_SENT))
        return;
    output_begin_list("message_topics");
    for (size_t i = 0; i < count; i++) {
        uint8_t length;
        const uint8_t *topic = pgm_table_topic(&table, i, &length);
        output_escaped(NULL, topic, length);
    }
    output_end_list();
}

/* Returns what is wrong with it, or NULL. */
static const char *print_payload(const struct record *record, bool with_bytes)
{
    const pgm_packet *packet = &record->packet;
    const size_t kept = record->data.kept - packet->header_length;
    const bool is_bundle = packet->is_private && !record_is_parity(record);

    if (is_bundle && kept >= PGM_BUNDLE_PREFIX)
        output_number("messages", pgm_bundle_read_prefix(packet->payload));
    if (is_bundle && pgm_bundle_is_valid(packet->payload, kept)) {
        if (output_is_json() || with_bytes)
            print_messages("message_lengths", packet->payload, false);
        if ((output_is_json() || with_bytes) && kept >= packet->payload_length)
            print_topics(packet);
        if (with_bytes)
            print_messages("message_payloads", packet->payload, true);
        return NULL;
    }
    if (with_bytes)
        output_hex("payload", packet->payload, kept);
    return is_bundle && kept >= packet->payload_length ? "bad-bundle" : NULL;
}

void listing_print(const struct record *record, bool with_payload)
{
    static const char *const checksum_names[] = {
        [CHECKSUM_GOOD] = "good",
        [CHECKSUM_BAD] = "bad",
        [CHECKSUM_NONE] = "none",
        [CHECKSUM_UNKNOWN] = "unknown",
    };
    const char *fault = record->fault;

    output_begin_line();
    print_envelope(record);
    if (record_has_header(record))
        print_header(record);
    if (record->options_at != 0) {
        print_body(record);
        if (record->data.bytes[PGM_AT_FLAGS] & PGM_OPT_PRESENT)
            listing_print_options(record);
    }
    if (record->is_parsed && pgm_type_is_data(record->packet.type)) {
        const char *payload_fault = print_payload(record, with_payload);
        fault = fault ? fault : payload_fault;
    }
    if (record->seal != SEAL_NONE)
        print_seal(record);
    if (record->data.kept < record->data.length)
        output_number("captured", record->data.kept);
    if (output_is_json() || record->checksum == CHECKSUM_BAD || record->checksum == CHECKSUM_NONE)
        output_word("checksum", checksum_names[record->checksum]);
    if (fault)
        output_word("error", fault);
    output_end_line();
}
