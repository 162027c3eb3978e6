/* Any text as an endpoint and as a list of options. A refusal must explain itself in printable
 * text and change nothing, and whatever is accepted must read back the same. */
#include "config/endpoint.h"
#include "config/options.h"

#include <pgm/ext.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void check_refusal(pgm_error_t *error)
{
    g_assert_nonnull(error);
    g_assert_true(g_utf8_validate(error->message, -1, NULL));
    for (const char *at = error->message; *at != '\0'; at = g_utf8_next_char(at))
        g_assert_false(g_unichar_iscntrl(g_utf8_get_char(at)));
    pgm_error_free(error);
}

static void check_reads_back(const pgm_config *config)
{
    pgm_config copy = *config;
    for (const pgm_option *option = pgm_options; option < pgm_options + PGM_OPTION_COUNT;
         option++) {
        if (pgm_config_origin(config, option->number) != PGM_FROM_KEY)
            continue;
        g_autofree char *text = pgm_option_text(config, option);
        g_autofree char *problem = pgm_option_set_text(&copy, option, text, PGM_FROM_KEY);
        g_assert_cmpstr(problem, ==, NULL);
        g_autofree char *again = pgm_option_text(&copy, option);
        g_assert_cmpstr(again, ==, text);
    }
}

static void check_finish(pgm_config *config)
{
    pgm_error_t *error = NULL;
    check_reads_back(config);
    if (!pgm_config_finish(config, &error)) {
        check_refusal(error);
        return;
    }
    g_assert_true(config->txw_packets > 0 && config->txw_bytes > 0 && config->rxw_packets > 0);
    g_assert_true(config->rxw_bytes > 0 && config->rxw_bytes <= config->max_memory);
    g_assert_true(config->congestion != PGM_FOLLOW_TO_FLOOR || config->min_rate > 0);

    pgm_config again = *config;
    g_assert_true(pgm_config_finish(&again, NULL));
    g_assert_cmpmem(&again, sizeof again, config, sizeof *config);
}

static void try_endpoint(const char *text, int roles)
{
    pgm_error_t *error = NULL;
    pgm_endpoint endpoint;
    pgm_config config;
    if (!pgm_endpoint_read(text, roles, &endpoint, &config, &error)) {
        check_refusal(error);
        return;
    }
    g_assert_true(endpoint.port != 0 && endpoint.group[0] != '\0');
    g_assert_true(g_str_has_prefix(endpoint.network, endpoint.interface));
    g_assert_nonnull(strstr(endpoint.network, endpoint.group));
    check_finish(&config);
}

static void try_options(const char *text, int roles)
{
    static pgm_config defaults;
    if (defaults.multicast_port == 0)
        pgm_config_init(&defaults, NULL);
    defaults.can_send = (roles & PGM_SENDER) != 0;
    defaults.can_receive = (roles & PGM_RECEIVER) != 0;

    pgm_error_t *error = NULL;
    pgm_config config = defaults;
    if (pgm_config_parse(&config, text, &error)) {
        check_finish(&config);
    } else {
        check_refusal(error);
        g_assert_cmpmem(&config, sizeof config, &defaults, sizeof defaults);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_autofree char *text = g_strndup(size > 0 ? (const char *)data : "", size);
    int roles = (int)(size % 3) + 1;
    try_endpoint(text, roles);
    try_options(text, roles);
    return 0;
}
