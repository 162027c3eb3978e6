/* Joins IP fragments, for a fixed number of datagrams at a time. */
#ifndef PGMDUMP_REASSEMBLY_H
#define PGMDUMP_REASSEMBLY_H

#include "datagram.h"

struct fragment {
    uint32_t id;
    uint8_t protocol;
    bool has_more;
    size_t offset;
};

/* Free it with g_free(). */
struct reassembly *reassembly_new(void);

/* Takes datagram->data as a fragment. If that was the last one missing, returns true and replaces
 * it with the whole, which is valid until the next call. */
bool reassembly_add(struct reassembly *reassembly, const struct fragment *fragment, int64_t time_ns,
                    struct datagram *datagram);

#endif
