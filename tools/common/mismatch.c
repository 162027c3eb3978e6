/* Why sealed packets, or plain ones, were dropped. */
#include "progress.h"
#include "tool.h"

#include <pgm/ext.h>

bool explain_mismatch(pgm_sock_t *sock)
{
    static unsigned told;
    const struct pgm_socket_stats stats = tool_stats(sock);
    const struct {
        uint64_t count;
        const char *words;
    } kinds[] = {
        { stats.dropped_sealed,
          "sealed packets arrive, and this side has no key: add key-file=PATH" },
        { stats.dropped_unsealed,
          "packets arrive that are not sealed, and this side has a key: give the other the same" },
        { stats.dropped_wrong_key,
          "packets arrive that are sealed with a key that is not in the key "
          "file here" },
        { stats.dropped_clock_skew,
          "a sealed sender's clock is further from this host's than max-skew: one of the clocks is "
          "wrong, or the packets are a recording" },
        { stats.sources_unproven,
          "a sealed sender does not answer: it is a recording, has left, lacks the first key of "
          "the file here, or cannot be reached, and on a one-way path this side needs passive=on" },
    };
    for (unsigned i = 0; i < G_N_ELEMENTS(kinds); i++) {
        if (kinds[i].count > 0 && !(told >> i & 1))
            complain("%s", kinds[i].words);
        told |= (unsigned)(kinds[i].count > 0) << i;
    }
    return told != 0;
}
