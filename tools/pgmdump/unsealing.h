/* Sealed packets: where one ends, and, given the key file, what is inside. */
#ifndef PGMDUMP_UNSEALING_H
#define PGMDUMP_UNSEALING_H

#include "record.h"

struct unsealer;

/* For every unsealer made from now on. Exits with the cause if the file is bad. */
void unsealing_use_key_file(const char *path);

struct unsealer *unsealer_new(void);

/* With `report`, says how many packets stayed shut, and why. */
void unsealer_free(struct unsealer *self, bool report);

/* The length of the sealed packet with which the data starts, or 0 if it starts with none. */
size_t sealed_length(struct span data, bool may_be_run);

/* Sets the record's `sealed` and `seal`. Returns the packet inside, which lasts until the next
 * call, if that state is SEAL_OPEN. */
struct span unsealer_open(struct unsealer *self, struct record *record, struct span data);

/* Whether a header that would not open is too much like a true one to be chance. */
bool seal_is_plausible(const struct record *record);

/* Once the record is known to be PGM. */
void unsealer_count(struct unsealer *self, const struct record *record);

const char *seal_state_name(enum seal_state state);

#endif
