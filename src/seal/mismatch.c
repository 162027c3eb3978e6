#include "seal/mismatch.h"

#include "base/log.h"

/* The first, and then each thousandfold: a flood cannot fill the log. */
static bool is_worth_a_line(uint64_t count)
{
    while (count % 1000 == 0)
        count /= 1000;
    return count == 1;
}

void pgm_note_mismatch(pgm_context *context, pgm_mismatch mismatch, const pgm_addr *from)
{
    static const char *const causes[] = {
        [PGM_MISMATCH_UNSEALED] = "are not sealed, and this socket has a key-file; give the other "
                                  "side the same",
        [PGM_MISMATCH_SEALED] = "are sealed, and this socket has no key; set key-file",
        [PGM_MISMATCH_KEY] = "are sealed with a key that is not in this socket's key-file",
        [PGM_MISMATCH_CLOCK] = "tell a time that is further from this host's than max-skew; one "
                               "clock is wrong, or they are a recording",
    };
    struct pgm_socket_stats *stats = context->stats;
    uint64_t *const counters[] = {
        [PGM_MISMATCH_UNSEALED] = &stats->dropped_unsealed,
        [PGM_MISMATCH_SEALED] = &stats->dropped_sealed,
        [PGM_MISMATCH_KEY] = &stats->dropped_wrong_key,
        [PGM_MISMATCH_CLOCK] = &stats->dropped_clock_skew,
    };
    char address[PGM_ADDRESS_STRLEN];
    if (is_worth_a_line(++*counters[mismatch]))
        pgm_log(PGM_LOG_LEVEL_WARNING, PGM_LOG_ROLE_SESSION, "dropping packets from %s, which %s",
                pgm_addr_format(from, address, sizeof address), causes[mismatch]);
}
