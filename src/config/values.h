/* Numbers with units, as people type them: "100 Mbit/s", "64MiB", "2.5ms", "5%". Letter case and
 * spaces around the number are free, and the locale plays no part.
 *
 * Each parser returns NULL, or a static sentence that says what is wrong and what would be right,
 * and then leaves *value alone. */
#ifndef PGM_CONFIG_VALUES_H
#define PGM_CONFIG_VALUES_H

#include <stdbool.h>
#include <stdint.h>

/* on, yes, true or 1, and their opposites. */
const char *pgm_parse_flag(const char *text, bool *value);

/* A whole number: 5000, 0x2e, or 5k with the multiples k, M and G. */
const char *pgm_parse_count(const char *text, uint64_t *value);

/* Bytes: 1400, 64KiB, 1.5MB. kB, MB and GB are powers of 1000; KiB and a bare K powers of 1024. */
const char *pgm_parse_size(const char *text, uint64_t *value);

/* Microseconds: 250us, 5ms, 1.5s, 2min, 1h. Only 0 needs no unit. */
const char *pgm_parse_time(const char *text, uint64_t *value);

/* Bytes a second: 100Mbit, 100M, 100 Mbps, 12.5MB/s. "unlimited" and "off" give 0. */
const char *pgm_parse_rate(const char *text, uint64_t *value);

/* Parts of a million, up to the whole: 5%, 0.1%. Only 0 needs no percent sign. */
const char *pgm_parse_share(const char *text, uint64_t *value);

/* Returned by value, so that printf("%s", pgm_format_size(n).text) needs no buffer. */
typedef struct pgm_value_text {
    char text[32];
} pgm_value_text;

/* Each writes the exact value in a form that its parser reads. */
pgm_value_text pgm_format_count(uint64_t count);
pgm_value_text pgm_format_size(uint64_t bytes);
pgm_value_text pgm_format_time(uint64_t microseconds);
pgm_value_text pgm_format_rate(uint64_t bytes_per_second);
pgm_value_text pgm_format_share(uint64_t parts_per_million);

#endif
