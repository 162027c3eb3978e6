#include "wire/sealed.h"

#include "base/numbers.h"

void pgm_read_names(const uint8_t *bytes, pgm_tsi_t *tsi, uint16_t *port)
{
    const bool is_swapped = pgm_type_is_upstream(bytes[PGM_AT_TYPE]);
    memcpy(&tsi->sport, bytes + (is_swapped ? 2 : 0), sizeof tsi->sport);
    memcpy(port, bytes + (is_swapped ? 0 : 2), sizeof *port);
    memcpy(&tsi->gsi, bytes + PGM_AT_GSI, sizeof tsi->gsi);
}

uint8_t *pgm_put_names(uint8_t *bytes, uint8_t type, const pgm_tsi_t *tsi, uint16_t port)
{
    const bool is_swapped = pgm_type_is_upstream(type);
    memset(bytes, 0, PGM_COMMON_HEADER_SIZE);
    memcpy(bytes + (is_swapped ? 2 : 0), &tsi->sport, sizeof tsi->sport);
    memcpy(bytes + (is_swapped ? 0 : 2), &port, sizeof port);
    bytes[PGM_AT_TYPE] = type;
    memcpy(bytes + PGM_AT_GSI, &tsi->gsi, sizeof tsi->gsi);
    return bytes + PGM_COMMON_HEADER_SIZE;
}

void pgm_sealed_read(const uint8_t *bytes, pgm_sealed *header)
{
    pgm_read_names(bytes, &header->tsi, &header->port);
    header->is_upstream = bytes[PGM_AT_TYPE] == PGM_SEALED_UPSTREAM;
    header->label = pgm_get16(bytes + PGM_SEALED_AT_LABEL);
    header->time_ms =
        (uint64_t)bytes[PGM_SEALED_AT_TIME_TOP] << 32 | pgm_get32(bytes + PGM_SEALED_AT_TIME);
    header->mark.count = (uint64_t)pgm_get16(bytes + PGM_SEALED_AT_COUNT) << 32 |
                         pgm_get32(bytes + PGM_SEALED_AT_COUNT + 2);
    memcpy(&header->mark.salt, bytes + PGM_SEALED_AT_SALT, PGM_SALT_SIZE);
    header->binding = pgm_get32(bytes + PGM_SEALED_AT_BINDING);
}

void pgm_sealed_write(const pgm_sealed *header, uint8_t *bytes)
{
    pgm_put_names(bytes, header->is_upstream ? PGM_SEALED_UPSTREAM : PGM_SEALED_DOWNSTREAM,
                  &header->tsi, header->port);
    bytes[PGM_SEALED_AT_TIME_TOP] = (uint8_t)(header->time_ms >> 32);
    pgm_put16(bytes + PGM_SEALED_AT_LABEL, header->label);
    pgm_put32(bytes + PGM_SEALED_AT_TIME, (uint32_t)header->time_ms);
    pgm_put32(pgm_put16(bytes + PGM_SEALED_AT_COUNT, (uint16_t)(header->mark.count >> 32)),
              (uint32_t)header->mark.count);
    memcpy(bytes + PGM_SEALED_AT_SALT, &header->mark.salt, PGM_SALT_SIZE);
    pgm_put32(bytes + PGM_SEALED_AT_BINDING, header->binding);
}

pgm_mark pgm_mark_read(const uint8_t *bytes)
{
    pgm_mark mark = { .count = pgm_get64(bytes + PGM_SALT_SIZE) };
    memcpy(&mark.salt, bytes, PGM_SALT_SIZE);
    return mark;
}

void pgm_mark_write(const pgm_mark *mark, uint8_t *bytes)
{
    memcpy(bytes, &mark->salt, PGM_SALT_SIZE);
    pgm_put64(bytes + PGM_SALT_SIZE, mark->count);
}

uint32_t pgm_group_code(const pgm_addr *group)
{
    const size_t size = group->family == AF_INET6 ? 16 : 4;
    uint32_t code = 0;
    for (size_t at = 0; at < size; at += 4)
        code = code * UINT32_C(0x01000193) + pgm_get32(group->bytes + at);
    return code;
}

uint64_t pgm_echoed_count(const pgm_sealed *header, uint64_t near)
{
    return pgm_sqn_unwrap(header->binding, near);
}
