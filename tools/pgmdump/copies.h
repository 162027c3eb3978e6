/* A capture of several interfaces sees one packet on each that it crosses: a bridge and its ports,
 * a bond, a VLAN and its parent. A unicast source sends it once to each receiver. This tells those
 * copies from packets that were sent twice. */
#ifndef PGMDUMP_COPIES_H
#define PGMDUMP_COPIES_H

#include "record.h"

struct copies;

struct copies *copies_new(void);
void copies_free(struct copies *copies);

/* Whether the same packet was seen at another point, or on its way to another receiver, just
 * before. */
bool copies_is_copy(struct copies *copies, const struct record *record);

#endif
