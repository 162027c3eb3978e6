/* The table of options, and reading and writing one option of a configuration. */
#ifndef PGM_CONFIG_OPTIONS_H
#define PGM_CONFIG_OPTIONS_H

#include "config/config.h"

#include <glib.h>

#define PGM_MAX_TIME (INT64_C(1000000) * 3600 * 24 * 365)
#define PGM_MAX_RATE INT64_C(125000000000)

enum {
    PGM_MAX_WINDOW_PACKETS = 1 << 30,
    PGM_SEND_WINDOW_PACKETS = 1 << 20,
    PGM_SEND_WINDOW_BYTES = 64 << 20,
    PGM_RECEIVE_WINDOW_PACKETS = 1 << 18,
    PGM_RECEIVE_WINDOW_BYTES = 128 << 20
};

typedef enum pgm_option_type {
    /* Numbers */
    PGM_TYPE_FLAG,
    PGM_TYPE_COUNT,
    PGM_TYPE_SIZE,
    PGM_TYPE_TIME,
    PGM_TYPE_RATE,
    PGM_TYPE_SHARE,
    PGM_TYPE_DSCP,
    /* Text */
    PGM_TYPE_CHOICE,
    PGM_TYPE_JOIN,
    PGM_TYPE_WINDOW,
    PGM_TYPE_FEC,
    PGM_TYPE_TIMES,
    PGM_TYPE_HOSTS,
    PGM_TYPE_PEERS,
    PGM_TYPE_RETAIN,
    PGM_TYPE_SYNC,
    PGM_TYPE_PATH,
    PGM_TYPE_TOPICS,
    PGM_TYPE_INTERFACE,
    PGM_TYPE_LOCAL_NAME
} pgm_option_type;

typedef enum pgm_option_section {
    PGM_SECTION_RATE,
    PGM_SECTION_WINDOW,
    PGM_SECTION_SOURCE,
    PGM_SECTION_RECEIVER,
    PGM_SECTION_NETWORK,
    PGM_SECTION_CALLS,
    PGM_SECTION_COUNT
} pgm_option_section;

typedef struct pgm_option {
    int number;
    pgm_option_section section;
    pgm_option_type type;
    const char *name;
    size_t offset; /* of its field in pgm_config */
    size_t width;
    int64_t min;
    int64_t max;
    const char *word; /* stands for word_value, which may lie outside the range */
    int64_t word_value;
    const char *initial;         /* the default, as a user would write it */
    const char *classic_initial; /* where a socket from pgm_socket() has another */
    const char *derived;         /* describes a default that depends on other options */
    const char *syntax;          /* of a text value; for a choice, "first|second=synonym" */
    const char *help;            /* what it does */
    const char *when;            /* when a user would change it */
} pgm_option;

/* In order of number. */
extern const pgm_option pgm_options[PGM_OPTION_COUNT];

/* NULL if no option has that number. */
const pgm_option *pgm_option_numbered(int number);

static inline bool pgm_option_is_number(const pgm_option *option)
{
    return option->type <= PGM_TYPE_DSCP;
}

static inline pgm_origin pgm_config_origin(const pgm_config *config, int number)
{
    return (pgm_origin)config->origins[number - PGM_FIRST_OPTION];
}

static inline bool pgm_config_is_set(const pgm_config *config, int number)
{
    return pgm_config_origin(config, number) != PGM_FROM_DEFAULT;
}

static inline void pgm_config_note(pgm_config *config, int number, pgm_origin origin)
{
    config->origins[number - PGM_FIRST_OPTION] = (uint8_t)origin;
}

/* What the program gave one of libpgm's int options, or 0. */
static inline int32_t pgm_config_libpgm(const pgm_config *config, int number)
{
    return config->libpgm.numbers[number - PGM_SEND_SOCK];
}

/* Both check the value and store it. They return NULL, or a reason to g_free() with nothing
 * changed. The first takes every type, and the second numbers in their base unit. */
char *pgm_option_set_text(pgm_config *config, const pgm_option *option, const char *text,
                          pgm_origin origin);
char *pgm_option_set_number(pgm_config *config, const pgm_option *option, int64_t value,
                            pgm_origin origin);

/* Unchecked, for a number or a choice. */
void pgm_option_store(pgm_config *config, const pgm_option *option, int64_t value,
                      pgm_origin origin);
int64_t pgm_option_number(const pgm_config *config, const pgm_option *option);

/* The value as a user would write it. Free it with g_free(), like the next two. */
char *pgm_option_text(const pgm_config *config, const pgm_option *option);

/* The options that differ from those of pgm_config_init(config, NULL), as "key=value&key=value",
 * but for those that name hosts or interfaces. */
char *pgm_config_text(const pgm_config *config);

/* The values that an option takes, such as "0 to 255" or "sequence or arrival". */
char *pgm_option_range(const pgm_option *option);

/* Every option with its values, default and meaning, wrapped for a terminal. */
char *pgm_options_help(void);

const char *pgm_section_title(pgm_option_section section);

/* The keys that a profile stands for, as "key=value&key=value". */
const char *pgm_profile_keys(enum pgm_profile profile);

/* Whether `options` holds key-file, or anything that could be a misspelling of it. */
bool pgm_config_may_name_keys(const char *options);

/* Sets each key of `options` whose present origin is at most `replaces`. Returns NULL, or a message
 * to g_free(); the keys before the mistake stay set. */
char *pgm_config_apply(pgm_config *config, const char *options, pgm_origin origin,
                       pgm_origin replaces);

#endif
