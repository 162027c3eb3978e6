#include "wire/catch_up.h"

#include "wire/checksum.h"
#include "wire/sealed.h"

enum { AT_OPTION = PGM_COMMON_HEADER_SIZE + PGM_OPTION_HEAD_SIZE };

void pgm_catch_up_write(const pgm_catch_up *message, uint16_t port,
                        uint8_t bytes[PGM_CATCH_UP_SIZE])
{
    static const pgm_tsi_t nobody;
    uint8_t *at = pgm_put_names(bytes, PGM_SPMR, &nobody, port);
    bytes[PGM_AT_FLAGS] = PGM_OPT_PRESENT;
    at = pgm_put16(at, PGM_OPT_LENGTH << 8 | PGM_OPTION_HEAD_SIZE);
    at = pgm_put16(at, PGM_OPTION_HEAD_SIZE + PGM_OPTION_CATCH_UP_SIZE);
    at = pgm_put16(at, (PGM_OPT_CATCH_UP | PGM_OPT_END) << 8 | PGM_OPTION_CATCH_UP_SIZE);
    at = pgm_put16(at, message->step);
    at = pgm_put16(at, (uint16_t)(message->flags << 8));
    at = pgm_put16(at, message->step == PGM_CATCH_UP_REFERRAL ? message->port : message->mtu);
    const uint64_t fields[] = { message->stream,
                                message->ticket,
                                message->cookie,
                                message->position,
                                message->end,
                                message->pass,
                                pgm_ticket_of(&message->source) };
    for (size_t i = 0; i < sizeof fields / sizeof *fields; i++)
        at = pgm_put64(at, fields[i]);
    pgm_put_checksum(bytes, pgm_checksum(bytes, PGM_CATCH_UP_SIZE));
}

bool pgm_catch_up_read_option(const uint8_t *option, pgm_catch_up *message)
{
    if (option[1] < PGM_OPTION_CATCH_UP_SIZE)
        return false;
    *message = (pgm_catch_up){ .step = option[PGM_OPTION_AT_OWN_BYTE],
                               .flags = option[4],
                               .stream = pgm_get64(option + 8),
                               .ticket = pgm_get64(option + 16),
                               .cookie = pgm_get64(option + 24),
                               .position = pgm_get64(option + 32),
                               .end = pgm_get64(option + 40),
                               .pass = pgm_get64(option + 48),
                               .source = pgm_tsi_of_ticket(pgm_get64(option + 56)) };
    *(message->step == PGM_CATCH_UP_REFERRAL ? &message->port : &message->mtu) =
        pgm_get16(option + 6);
    return true;
}

bool pgm_catch_up_read(const uint8_t *bytes, size_t length, pgm_catch_up *message)
{
    return length >= PGM_CATCH_UP_SIZE && bytes[PGM_AT_TYPE] == PGM_SPMR &&
           bytes[PGM_AT_FLAGS] & PGM_OPT_PRESENT &&
           (bytes[AT_OPTION] & PGM_OPT_MASK) == PGM_OPT_CATCH_UP &&
           pgm_catch_up_read_option(bytes + AT_OPTION, message);
}
