/* The text of a key file: one key a line, in hexadecimal, with # comments. It is read a piece at a
 * time, so that no copy of it outlasts the reading. */
#ifndef PGM_CONFIG_KEYS_H
#define PGM_CONFIG_KEYS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { PGM_KEY_SIZE = 32, PGM_MAX_KEYS = 8, PGM_MAX_KEY_FILE = 64 << 10 };

typedef struct pgm_key {
    uint8_t bytes[PGM_KEY_SIZE];
} pgm_key;

/* The first seals, and all open. */
typedef struct pgm_keys {
    uint32_t count;
    pgm_key each[PGM_MAX_KEYS];
} pgm_keys;

typedef struct pgm_key_parser {
    pgm_keys *keys;
    size_t offset;
    unsigned line;
    unsigned digits; /* on this line */
    uint8_t state;
    uint8_t mark_left; /* bytes of a byte-order mark still to come */
    bool is_wide;      /* UTF-16, as PowerShell writes */
    bool follows_return;
    char problem[128]; /* never holds any of the file's text */
} pgm_key_parser;

/* Empties *keys. The other two return false once `problem` is set. */
void pgm_key_parser_start(pgm_key_parser *parser, pgm_keys *keys);
bool pgm_key_parser_feed(pgm_key_parser *parser, const uint8_t *bytes, size_t length);
bool pgm_key_parser_end(pgm_key_parser *parser);

#endif
