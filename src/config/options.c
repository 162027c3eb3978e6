/* Reading and writing one option. Values that are more than a number are in compound.c. */
#include "config/options.h"

#include "config/compound.h"
#include "config/text.h"
#include "config/values.h"

const pgm_option *pgm_option_numbered(int number)
{
    if (number < PGM_FIRST_OPTION || number >= PGM_FIRST_OPTION + PGM_OPTION_COUNT)
        return NULL;
    return &pgm_options[number - PGM_FIRST_OPTION];
}

void pgm_option_store(pgm_config *config, const pgm_option *option, int64_t value,
                      pgm_origin origin)
{
    void *field = (char *)config + option->offset;
    if (option->type == PGM_TYPE_DSCP && value > 0)
        value <<= 2;
    if (option->width == sizeof(bool))
        *(bool *)field = value != 0;
    else if (option->width == sizeof(uint32_t))
        *(uint32_t *)field = (uint32_t)value;
    else
        *(uint64_t *)field = (uint64_t)value;
    pgm_config_note(config, option->number, origin);

    if (option->number == PGM_SO_RETRIES) {
        config->ncf_retries = config->data_retries;
        pgm_config_note(config, PGM_SO_NCF_RETRIES, origin);
        pgm_config_note(config, PGM_SO_DATA_RETRIES, origin);
    }
}

int64_t pgm_option_number(const pgm_config *config, const pgm_option *option)
{
    const void *field = (const char *)config + option->offset;
    if (option->width == sizeof(bool))
        return *(const bool *)field;
    if (option->width == sizeof(uint64_t))
        return *(const int64_t *)field;
    if (option->word_value >= 0)
        return *(const uint32_t *)field;
    int32_t value = *(const int32_t *)field;
    return option->type == PGM_TYPE_DSCP && value > 0 ? value >> 2 : value;
}

static pgm_value_text format_number(const pgm_option *option, int64_t value)
{
    switch (option->type) {
    case PGM_TYPE_FLAG:
        return value != 0 ? (pgm_value_text){ "on" } : (pgm_value_text){ "off" };
    case PGM_TYPE_SIZE:
        return pgm_format_size((uint64_t)value);
    case PGM_TYPE_TIME:
        return pgm_format_time((uint64_t)value);
    case PGM_TYPE_RATE:
        return pgm_format_rate((uint64_t)value);
    case PGM_TYPE_SHARE:
        return pgm_format_share((uint64_t)value);
    default:
        return pgm_format_count((uint64_t)value);
    }
}

static bool is_word_value(const pgm_option *option, int64_t value)
{
    return option->word != NULL && value == option->word_value;
}

char *pgm_option_text(const pgm_config *config, const pgm_option *option)
{
    if (!pgm_option_is_number(option))
        return pgm_compound_text(config, option);
    int64_t value = pgm_option_number(config, option);
    if (is_word_value(option, value))
        return g_strdup(option->word);
    return g_strdup(format_number(option, value).text);
}

char *pgm_config_text(const pgm_config *config)
{
    GString *text = g_string_new(NULL);
    pgm_config usual;
    pgm_config_init(&usual, NULL);
    for (size_t i = 0; i < PGM_OPTION_COUNT; i++) {
        const pgm_option *option = &pgm_options[i];
        if (option->type == PGM_TYPE_HOSTS || option->type == PGM_TYPE_PEERS ||
            option->type == PGM_TYPE_INTERFACE || option->type == PGM_TYPE_PATH ||
            option->type == PGM_TYPE_TOPICS)
            continue;
        g_autofree char *value = pgm_option_text(config, option);
        g_autofree char *usual_value = pgm_option_text(&usual, option);
        if (strcmp(value, usual_value) != 0)
            g_string_append_printf(text, "%s%s=%s", text->len ? "&" : "", option->name, value);
    }
    return g_string_free(text, FALSE);
}

char *pgm_option_range(const pgm_option *option)
{
    if (!pgm_option_is_number(option))
        return pgm_compound_range(option);
    GString *range = g_string_new(NULL);
    if (option->type == PGM_TYPE_FLAG) {
        g_string_append(range, "on or off");
    } else {
        g_string_printf(range, "%s to %s", format_number(option, option->min).text,
                        option->max == PGM_MAX_TIME ? "a year"
                                                    : format_number(option, option->max).text);
    }
    if (option->word != NULL)
        g_string_append_printf(range, ", or %s", option->word);
    return g_string_free(range, FALSE);
}

static char *out_of_range(const pgm_option *option)
{
    g_autofree char *range = pgm_option_range(option);
    return g_strconcat("write ", range, NULL);
}

char *pgm_option_set_number(pgm_config *config, const pgm_option *option, int64_t value,
                            pgm_origin origin)
{
    if (!is_word_value(option, value)) {
        if (option->type == PGM_TYPE_FLAG)
            value = value != 0;
        else if (value < option->min || value > option->max)
            return out_of_range(option);
    }
    pgm_option_store(config, option, value, origin);
    return NULL;
}

/* The names of RFC 2474, 2597 and 3246. */
static const char *parse_dscp(const char *text, uint64_t *value)
{
    size_t length = strlen(text);
    int first = length > 2 ? g_ascii_digit_value(text[2]) : -1;
    int second = length > 3 ? g_ascii_digit_value(text[3]) : -1;
    int code;
    if (g_ascii_strcasecmp(text, "ef") == 0)
        code = 46;
    else if (g_ascii_strncasecmp(text, "cs", 2) == 0 && length == 3 && first >= 0)
        code = first * 8;
    else if (g_ascii_strncasecmp(text, "af", 2) == 0 && length == 4 && first >= 1 && first <= 4 &&
             second >= 1 && second <= 3)
        code = first * 8 + second * 2;
    else if (pgm_parse_count(text, value) == NULL)
        return NULL;
    else
        return "write 0 to 63, or a name such as EF, AF41 or CS5";
    *value = (uint64_t)code;
    return NULL;
}

static const char *parse_number(const pgm_option *option, const char *text, uint64_t *value)
{
    bool flag = false;
    const char *problem = pgm_parse_flag(text, &flag);
    if (option->type == PGM_TYPE_FLAG) {
        *value = flag;
        return problem;
    }
    /* Where 0 turns a time or a share off, so does the word. */
    bool is_off = (problem == NULL && !flag) || g_ascii_strcasecmp(text, "none") == 0;
    bool has_off = option->min == 0 || g_strcmp0(option->word, "none") == 0;
    if (is_off && has_off && (option->type == PGM_TYPE_TIME || option->type == PGM_TYPE_SHARE)) {
        *value = 0;
        return NULL;
    }
    switch (option->type) {
    case PGM_TYPE_SIZE:
        return pgm_parse_size(text, value);
    case PGM_TYPE_TIME:
        return pgm_parse_time(text, value);
    case PGM_TYPE_RATE:
        return pgm_parse_rate(text, value);
    case PGM_TYPE_SHARE:
        return pgm_parse_share(text, value);
    case PGM_TYPE_DSCP:
        return parse_dscp(text, value);
    default:
        return pgm_parse_count(text, value);
    }
}

char *pgm_option_set_text(pgm_config *config, const pgm_option *option, const char *text,
                          pgm_origin origin)
{
    g_autofree char *tidy = pgm_tidy(text);
    if (tidy[0] == '\0')
        return out_of_range(option);
    if (!pgm_option_is_number(option)) {
        char *problem = pgm_compound_set(config, option, tidy);
        if (problem == NULL)
            pgm_config_note(config, option->number, origin);
        return problem;
    }
    if (option->word != NULL && g_ascii_strcasecmp(tidy, option->word) == 0)
        return pgm_option_set_number(config, option, option->word_value, origin);

    uint64_t value;
    const char *problem = parse_number(option, tidy, &value);
    if (problem == NULL)
        return pgm_option_set_number(config, option, (int64_t)value, origin);
    if (option->word == NULL || strstr(problem, option->word) != NULL || g_ascii_isdigit(tidy[0]))
        return g_strdup(problem);
    return g_strdup_printf("%s; or write %s", problem, option->word);
}
