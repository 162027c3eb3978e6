/* The options that a transfer adds to the user's endpoint. */
#include "pgmcat.h"

#include "config/endpoint.h"
#include "config/options.h"
#include "config/text.h"

#include <pgm/ext.h>
#include <string.h>

/* Returns the tidied endpoint, and in *config what it and PGM_OPTIONS ask for. */
static GString *read_endpoint(const struct request *request, int role, pgm_config *config)
{
    pgm_endpoint parts;
    if (!pgm_endpoint_read(request->endpoint, role, &parts, config, NULL) ||
        !pgm_config_finish(config, NULL))
        tool_usage_error("%s", pgm_last_error());
    g_autofree char *tidy = pgm_tidy(request->endpoint);
    return g_string_new(tidy);
}

static bool is_given(const pgm_config *config, int option)
{
    return pgm_config_origin(config, option) > PGM_FROM_DEFAULT;
}

static void add(GString *endpoint, const char *pair)
{
    g_string_append_printf(endpoint, "%c%s", strchr(endpoint->str, '?') ? '&' : '?', pair);
}

static void refuse_if(bool is_asked, const char *option)
{
    if (is_asked)
        tool_usage_error("this transfer cannot work with %s: leave that out", option);
}

static char *finish(GString *endpoint, const pgm_config *config)
{
    refuse_if(config->nonblocking, "nonblock=on");
    refuse_if(is_given(config, PGM_SO_EVENTS) && !config->events, "events=off");
    refuse_if(is_given(config, PGM_SO_TIMEOUT), "timeout among the options (there is --timeout)");
    refuse_if(!config->service_thread, "service=off");
    add(endpoint, "events=on");
    return g_string_free(endpoint, FALSE);
}

char *endpoint_for_sender(const struct request *request)
{
    pgm_config config;
    GString *endpoint = read_endpoint(request, PGM_SENDER, &config);
    if (!is_given(&config, PGM_SO_RATE) && !is_given(&config, PGM_SO_TOTAL_RATE) &&
        !is_given(&config, PGM_SO_MIN_RATE) && !is_given(&config, PGM_SO_CONGESTION))
        add(endpoint, "congestion=on");
    if (request->receivers > 0) {
        refuse_if(is_given(&config, PGM_SO_FLOW) && !config.flow, "flow=off");
        add(endpoint, "flow=on");
    }
    /* Disks and pipes can stall for longer than the library's default. */
    if (!is_given(&config, PGM_SO_EVICT))
        add(endpoint, "evict=30s");
    return finish(endpoint, &config);
}

char *endpoint_for_receiver(const struct request *request)
{
    pgm_config config;
    GString *endpoint = read_endpoint(request, PGM_RECEIVER, &config);
    refuse_if(config.order != PGM_ORDER_SEQUENCE, "order=arrival");
    if (!config.passive && !is_given(&config, PGM_SO_FLOW))
        add(endpoint, "flow=on");
    if (!is_given(&config, PGM_SO_PEER_EXPIRY))
        add(endpoint, "peer-expiry=15s");
    add(endpoint, "timeout=200ms");
    return finish(endpoint, &config);
}
