/* The options that a transfer adds to the user's endpoint. */
#include "pgmcat.h"

#include "config/endpoint.h"
#include "config/options.h"
#include "config/text.h"
#include "frame.h"

#include <pgm/ext.h>
#include <string.h>

static void read_config(const char *endpoint, int role, pgm_config *config)
{
    pgm_endpoint parts;
    if (!pgm_endpoint_read(endpoint, role, &parts, config, NULL) ||
        !pgm_config_finish(config, NULL))
        tool_usage_error("%s", pgm_last_error());
}

/* Returns the tidied endpoint, and in *config what it and PGM_OPTIONS ask for. */
static GString *read_endpoint(const struct request *request, int role, pgm_config *config)
{
    read_config(request->endpoint, role, config);
    g_autofree char *tidy = pgm_tidy(request->endpoint);
    return g_string_new(tidy);
}

static bool is_given(const pgm_config *config, int option)
{
    return pgm_config_origin(config, option) > PGM_FROM_DEFAULT;
}

static G_GNUC_PRINTF(2, 3) void add(GString *endpoint, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_string_append_c(endpoint, strchr(endpoint->str, '?') ? '&' : '?');
    g_string_append_vprintf(endpoint, format, arguments);
    va_end(arguments);
}

static void refuse_if(bool is_asked, const char *option)
{
    if (is_asked)
        tool_usage_error("this transfer cannot work with %s: leave that out", option);
}

static char *finish(GString *endpoint, int role, pgm_config *config)
{
    refuse_if(config->nonblocking, "nonblock=on");
    refuse_if(is_given(config, PGM_SO_EVENTS) && !config->events, "events=off");
    refuse_if(is_given(config, PGM_SO_TIMEOUT), "timeout among the options (there is --timeout)");
    refuse_if(!config->service_thread, "service=off");
    add(endpoint, "events=on");
    if (role == PGM_RECEIVER)
        add(endpoint, "timeout=200ms");
    read_config(endpoint->str, role, config);
    return g_string_free(endpoint, FALSE);
}

static void make_room_for_receivers(GString *endpoint, const pgm_config *config, unsigned receivers)
{
    const int64_t most = pgm_option_numbered(PGM_SO_MAX_RECEIVERS)->max;
    const bool is_fixed = is_given(config, PGM_SO_MAX_RECEIVERS);
    if (receivers > (is_fixed ? config->max_receivers : most))
        tool_usage_error("--receivers %u is more than max-receivers lets a sender know", receivers);
    /* Each host may come back, for the next transfer, while this one is closing. */
    if (!is_fixed && receivers > config->max_receivers / 2)
        add(endpoint, "max-receivers=%u", (unsigned)MIN((int64_t)receivers * 2, most));

    const bool is_by_subscription = config->unicast && config->to.count == 0;
    const int64_t most_subscribers = pgm_option_numbered(PGM_SO_SUBSCRIBERS)->max;
    /* Any of them may have to fall back to unicast. */
    if (!config->unicast && config->max_subscribers > 0 && receivers > config->max_subscribers &&
        !is_given(config, PGM_SO_SUBSCRIBERS))
        add(endpoint, "unicast=off&subscribers=%u", (unsigned)MIN(receivers, most_subscribers));
    if (!is_by_subscription || receivers <= config->max_subscribers)
        return;
    if (is_given(config, PGM_SO_SUBSCRIBERS) || receivers > most_subscribers)
        tool_usage_error("--receivers %u is more than subscribers lets a sender take", receivers);
    add(endpoint, "subscribers=%u", (unsigned)MIN((int64_t)receivers * 2, most_subscribers));
}

char *endpoint_for_sender(const struct request *request, pgm_config *config)
{
    GString *endpoint = read_endpoint(request, PGM_SENDER, config);
    if (!is_given(config, PGM_SO_RATE) && !is_given(config, PGM_SO_TOTAL_RATE) &&
        !is_given(config, PGM_SO_MIN_RATE) && !is_given(config, PGM_SO_CONGESTION)) {
        if (!pgm_config_is_local(config))
            add(endpoint, "congestion=on");
        else if (!is_given(config, PGM_SO_FLOW))
            add(endpoint, "flow=on");
    }
    if (request->receivers > 0) {
        refuse_if(is_given(config, PGM_SO_FLOW) && !config->flow, "flow=off");
        add(endpoint, "flow=on");
        if (!is_given(config, PGM_SO_AUDIENCE))
            add(endpoint, "audience=%u", (unsigned)request->receivers);
        make_room_for_receivers(endpoint, config, request->receivers);
    }
    if (request->name != NULL) {
        refuse_if(is_given(config, PGM_SO_LABEL), "label, which --name sets");
        add(endpoint, "label=%u", frame_label_of_name(request->name));
    }
    if (!is_given(config, PGM_SO_FEC) && !pgm_config_is_local(config))
        add(endpoint, "fec=auto");
    /* Disks and pipes can stall for longer than the library's default. */
    if (!is_given(config, PGM_SO_EVICT))
        add(endpoint, "evict=30s");
    return finish(endpoint, PGM_SENDER, config);
}

char *endpoint_for_receiver(const struct request *request, pgm_config *config)
{
    GString *endpoint = read_endpoint(request, PGM_RECEIVER, config);
    if (request->lines) {
        refuse_if(config->chooses, "choose=on");
        refuse_if(config->abort_on_reset, "abort-on-reset=on");
    } else {
        refuse_if(config->topics != NULL, "topics, which is for --lines");
        refuse_if(config->cursor[0] != '\0', "cursor, which is for --lines");
        refuse_if(config->join > PGM_JOIN_OLDEST,
                  "join at a position or time, which is for --lines");
        refuse_if(config->order != PGM_ORDER_SEQUENCE, "order=arrival");
        refuse_if(is_given(config, PGM_SO_CHOOSE) && !config->chooses, "choose=off");
        add(endpoint, "choose=on");
    }
    if (!config->passive && !is_given(config, PGM_SO_FLOW))
        add(endpoint, "flow=on");
    if (!is_given(config, PGM_SO_PEER_EXPIRY))
        add(endpoint, "peer-expiry=auto");
    return finish(endpoint, PGM_RECEIVER, config);
}
