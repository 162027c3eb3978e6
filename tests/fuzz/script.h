/* Reads a fuzzer's input as a script for a peer in the simulator. Packets are built with right
 * checksums and numbers near the stream's, so that the fuzzer's effort goes into the state
 * machines and not into getting past the parser. */
#ifndef TESTS_FUZZ_SCRIPT_H
#define TESTS_FUZZ_SCRIPT_H

#include "world/sim.h"

#include <glib.h>
#include <stdio.h>
#include <stdlib.h>

typedef struct script {
    const uint8_t *bytes;
    size_t left;
} script;

static inline void require(bool holds, const char *what)
{
    if (holds)
        return;
    (void)fprintf(stderr, "broken: %s\n", what);
    abort();
}

/* Zeros once the input has run out. */
static inline uint8_t take8(script *input)
{
    if (input->left == 0)
        return 0;
    input->left--;
    return *input->bytes++;
}

/* Mostly small; sometimes anything. */
static inline uint32_t take_number(script *input)
{
    uint32_t value = take8(input);
    if (value < 0xfc)
        return value;
    const int size = value < 0xfe ? 2 : 4;
    value = 0;
    for (int i = 0; i < size; i++)
        value = value << 8 | take8(input);
    return value;
}

static inline uint32_t take_near(script *input, uint32_t base)
{
    const uint32_t step = take_number(input);
    return step & 1 ? base - step / 2 - 1 : base + step / 2;
}

/* Joins with '&' the choices whose bits are set in the next two bytes. */
static inline char *take_options(script *input, const char *always, const char *const choices[16])
{
    GString *options = g_string_new(always);
    const unsigned low = take8(input);
    const unsigned bits = low | (unsigned)take8(input) << 8;
    for (unsigned i = 0; i < 16; i++) {
        if (bits >> i & 1)
            g_string_append_printf(options, "&%s", choices[i]);
    }
    return g_string_free(options, FALSE);
}

static inline void take_pause(script *input, sim_world *world)
{
    sim_run_for(world, UINT64_C(20) << take8(input) % 18);
}

static inline void take_list(script *input, pgm_packet *packet, uint32_t base)
{
    packet->list_length = take8(input) % (PGM_MAX_NAK_LIST + 1);
    packet->has |= packet->list_length > 0 ? PGM_HAS_NAK_LIST : 0U;
    for (unsigned i = 0; i < packet->list_length; i++)
        packet->list[i] = input->left > 0 && i < 4 ? take_near(input, base) : base - i;
}

static inline void end_script(sim_world *world, sim_peer *peer)
{
    sim_run_for(world, SIM_SECOND);
    require(!sim_failure(world), sim_failure(world));
    sim_peer_clear(peer);
    sim_free(world);
}

#endif
