/* Any bytes must parse or be refused within their bounds, on the fast path as on the general one,
 * and whatever parses must build into a packet that parses to the same. */
#include "wire/bundle.h"
#include "wire/checksum.h"
#include "wire/facts.h"
#include "wire/layout.h"

#include <stdio.h>
#include <stdlib.h>

#define REQUIRE(condition) require(condition, #condition)

static void require(bool holds, const char *condition)
{
    if (holds)
        return;
    (void)fprintf(stderr, "failed: %s\n", condition);
    abort();
}

static void check_checksums(const uint8_t *bytes, size_t length)
{
    size_t count;
    const pgm_checksum_variant *variants = pgm_checksum_variants(&count);
    REQUIRE(variants[0].sum(bytes, length) == pgm_checksum(bytes, length));
}

static void check_bundle(const uint8_t *payload, size_t length)
{
    if (!pgm_bundle_is_valid(payload, length))
        return;
    size_t at = PGM_BUNDLE_PREFIX;
    for (unsigned left = pgm_bundle_read_prefix(payload); left > 0; left--)
        at += PGM_BUNDLE_PREFIX + (size_t)pgm_bundle_read_prefix(payload + at);
    REQUIRE(at <= length);
}

static void check_facts(const pgm_packet *packet)
{
    pgm_facts facts;
    pgm_fact_table table;
    uint8_t body[UINT8_MAX];
    if (!(packet->has & PGM_HAS_FACTS) ||
        !pgm_facts_read(packet->facts, packet->facts_length, &facts))
        return;
    pgm_facts_write(&facts, body);
    REQUIRE(pgm_facts_size(&facts) <= packet->facts_length);
    REQUIRE(memcmp(body, packet->facts, pgm_facts_size(&facts)) == 0);
    if (!pgm_bundle_is_valid(packet->payload, packet->payload_length) ||
        !pgm_table_find(&table, facts.has, packet->payload, packet->payload_length, false))
        return;
    for (size_t i = 0; i < pgm_bundle_read_prefix(packet->payload); i++) {
        pgm_facts own = facts;
        pgm_table_apply(&table, i, &own);
        REQUIRE(!own.topic ||
                (own.topic > packet->payload && own.topic + own.topic_length <= table.rows));
    }
}

static uint8_t *rebuild(const pgm_packet *packet, size_t *length)
{
    const size_t header = pgm_packet_header_size(packet);
    *length = header + packet->payload_length;
    uint8_t *bytes = malloc(*length);
    REQUIRE(bytes != NULL);
    const uint32_t sum = pgm_checksum_copy(bytes + header, packet->payload, packet->payload_length);
    REQUIRE(pgm_packet_build(packet, sum, bytes) == header);
    return bytes;
}

static void check_round_trip(const pgm_packet *packet)
{
    size_t length;
    uint8_t *first = rebuild(packet, &length);
    pgm_packet again;
    if (length <= UINT16_MAX) {
        REQUIRE(pgm_packet_verify(first, length));
        REQUIRE(pgm_packet_parse(first, length, &again) == PGM_PARSED);
        REQUIRE(again.has == packet->has);
        size_t second_length;
        uint8_t *second = rebuild(&again, &second_length);
        REQUIRE(second_length == length && memcmp(first, second, length) == 0);
        free(second);
    }
    free(first);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length)
{
    pgm_packet packet;
    pgm_packet general;
    size_t options_at;
    const pgm_parse_result result = pgm_packet_parse(bytes, length, &packet);
    REQUIRE(pgm_packet_parse_head(bytes, length, length, &general, &options_at) == result);
    if (result != PGM_PARSED)
        return 0;

    REQUIRE(packet.payload == general.payload && packet.payload_length == general.payload_length);
    REQUIRE(packet.payload == bytes + packet.header_length);
    REQUIRE((size_t)packet.header_length + packet.payload_length <= length);
    check_checksums(bytes, length);
    check_bundle(packet.payload, packet.payload_length);
    check_facts(&packet);
    check_round_trip(&packet);
    return 0;
}
