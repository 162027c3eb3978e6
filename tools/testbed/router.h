/* As much of a multicast router as the testbed needs, for kernels that have none.
 * It sits inside one subnet: ARP and ICMPv6 pass untouched, so hosts need no routes. */
#ifndef TESTBED_ROUTER_H
#define TESTBED_ROUTER_H

#include <glib.h>

/* What the hosts on one side have asked for with IGMPv3 and MLDv2. Release it with
 * g_hash_table_unref(). */
GHashTable *interests_new(void);

/* Takes one Ethernet frame from the side with the interests `here` towards that with `there`.
 * Returns whether it goes on, which costs it one hop. */
gboolean route_frame(guint8 *frame, gsize length, GHashTable *here, GHashTable *there);

#endif
