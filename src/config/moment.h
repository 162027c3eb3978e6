/* A moment as people type it: "2026-03-01T09:30:00Z", "1 March 2026 9:30 pm +01:00", "09:30",
 * "yesterday", "10min ago", "-2h" or "@1772357400". Without a zone it is this host's local time. */
#ifndef PGM_CONFIG_MOMENT_H
#define PGM_CONFIG_MOMENT_H

#include <stdint.h>

/* Both times are microseconds since 1970. A time of day alone is its latest occurrence. Returns
 * NULL, or a static sentence that says what is wrong, and then leaves *moment alone. */
const char *pgm_parse_moment(const char *text, uint64_t now, uint64_t *moment);

#endif
