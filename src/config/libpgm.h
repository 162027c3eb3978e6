/* libpgm's socket options, and the row of the table that each stands for. */
#ifndef PGM_CONFIG_LIBPGM_H
#define PGM_CONFIG_LIBPGM_H

#include "config/options.h"

typedef enum pgm_libpgm_kind {
    PGM_LIBPGM_INT,
    PGM_LIBPGM_FLAG,
    PGM_LIBPGM_STRUCT,    /* or an array */
    PGM_LIBPGM_STATE,     /* read from the socket, not from its configuration */
    PGM_LIBPGM_MEMBERSHIP /* likewise written to it */
} pgm_libpgm_kind;

typedef struct pgm_libpgm_option {
    const char *name;
    const char *value; /* its type and unit, for people */
    int number;
    pgm_libpgm_kind kind;
    int32_t min;
    int32_t max;
    int key; /* the PGM_SO_ number of the option that it sets, or 0 */
    bool is_write_only;
    bool works_after_bind;
} pgm_libpgm_option;

enum { PGM_LIBPGM_OPTION_COUNT = PGM_RDATA_MAX_RTE - PGM_SEND_SOCK + 1 };

/* In order of number. */
extern const pgm_libpgm_option pgm_libpgm_options[PGM_LIBPGM_OPTION_COUNT];

/* NULL if libpgm has no option of that number. */
const pgm_libpgm_option *pgm_libpgm_numbered(int number);

/* For the first three kinds, with the values and lengths of pgm_setsockopt() and pgm_getsockopt().
 * A failure sets pgm_last_error(). */
bool pgm_libpgm_set(pgm_config *config, const pgm_libpgm_option *option, const void *value,
                    socklen_t length, bool is_bound);
bool pgm_libpgm_get(const pgm_config *config, const pgm_libpgm_option *option, void *value,
                    socklen_t *length);

/* False, with pgm_last_error() set, unless the two lengths are equal. */
bool pgm_check_length(const char *name, socklen_t length, size_t expected);

#endif
