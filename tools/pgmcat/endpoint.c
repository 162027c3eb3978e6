/* The options that a transfer adds to the user's endpoint. */
#include "pgmcat.h"

#include "config/options.h"
#include "frame.h"
#include "tool_endpoint.h"

#include <pgm/ext.h>
#include <string.h>

/* Disks and pipes can stall for longer than the library's `evict`. A receiver outlasts that, or an
 * outage that the sender sits out would still fail the transfer. */
enum { SENDERS_PATIENCE_S = 30, RECEIVERS_PATIENCE_S = SENDERS_PATIENCE_S + 5 };

static void refuse_if(bool is_asked, const char *option)
{
    if (is_asked)
        tool_usage_error("this transfer cannot work with %s: leave that out", option);
}

static char *finish(GString *endpoint, int role, pgm_config *config)
{
    refuse_if(config->nonblocking, "nonblock=on");
    refuse_if(tool_endpoint_gives(config, PGM_SO_EVENTS) && !config->events, "events=off");
    refuse_if(tool_endpoint_gives(config, PGM_SO_TIMEOUT),
              "timeout among the options (there is --timeout)");
    refuse_if(!config->service_thread, "service=off");
    tool_endpoint_add(endpoint, "events=on");
    if (role == PGM_RECEIVER)
        tool_endpoint_add(endpoint, "timeout=200ms");
    tool_endpoint_check(endpoint->str, role, config);
    return g_string_free(endpoint, FALSE);
}

static void make_room_for_receivers(GString *endpoint, const pgm_config *config, unsigned receivers)
{
    const int64_t most = pgm_option_numbered(PGM_SO_MAX_RECEIVERS)->max;
    const bool is_fixed = tool_endpoint_gives(config, PGM_SO_MAX_RECEIVERS);
    if (receivers > (is_fixed ? config->max_receivers : most))
        tool_usage_error("--receivers %u is more than max-receivers lets a sender know", receivers);
    /* Each host may come back, for the next transfer, while this one is closing. */
    if (!is_fixed && receivers > config->max_receivers / 2)
        tool_endpoint_add(endpoint, "max-receivers=%u",
                          (unsigned)MIN((int64_t)receivers * 2, most));

    const bool is_by_subscription = config->unicast && config->to.count == 0;
    const int64_t most_subscribers = pgm_option_numbered(PGM_SO_SUBSCRIBERS)->max;
    /* Any of them may have to fall back to unicast. */
    if (!config->unicast && config->max_subscribers > 0 && receivers > config->max_subscribers &&
        !tool_endpoint_gives(config, PGM_SO_SUBSCRIBERS))
        tool_endpoint_add(endpoint, "unicast=off&subscribers=%u",
                          (unsigned)MIN(receivers, most_subscribers));
    if (!is_by_subscription || receivers <= config->max_subscribers)
        return;
    if (tool_endpoint_gives(config, PGM_SO_SUBSCRIBERS) || receivers > most_subscribers)
        tool_usage_error("--receivers %u is more than subscribers lets a sender take", receivers);
    tool_endpoint_add(endpoint, "subscribers=%u",
                      (unsigned)MIN((int64_t)receivers * 2, most_subscribers));
}

char *endpoint_for_sender(const struct request *request, pgm_config *config)
{
    GString *endpoint = tool_endpoint_read(request->endpoint, PGM_SENDER, config);
    if (!tool_endpoint_gives(config, PGM_SO_RATE) &&
        !tool_endpoint_gives(config, PGM_SO_TOTAL_RATE) &&
        !tool_endpoint_gives(config, PGM_SO_MIN_RATE) &&
        !tool_endpoint_gives(config, PGM_SO_CONGESTION)) {
        if (!pgm_config_is_local(config))
            tool_endpoint_add(endpoint, "congestion=on");
        else if (!tool_endpoint_gives(config, PGM_SO_FLOW))
            tool_endpoint_add(endpoint, "flow=on");
    }
    if (request->receivers > 0) {
        refuse_if(tool_endpoint_gives(config, PGM_SO_FLOW) && !config->flow, "flow=off");
        tool_endpoint_add(endpoint, "flow=on");
        if (!tool_endpoint_gives(config, PGM_SO_AUDIENCE))
            tool_endpoint_add(endpoint, "audience=%u", (unsigned)request->receivers);
        make_room_for_receivers(endpoint, config, request->receivers);
    }
    if (request->name != NULL) {
        refuse_if(tool_endpoint_gives(config, PGM_SO_LABEL), "label, which --name sets");
        tool_endpoint_add(endpoint, "label=%u", frame_label_of_name(request->name));
    }
    if (!tool_endpoint_gives(config, PGM_SO_FEC) && !pgm_config_is_local(config))
        tool_endpoint_add(endpoint, "fec=auto");
    if (!tool_endpoint_gives(config, PGM_SO_EVICT))
        tool_endpoint_add(endpoint, "evict=%ds", SENDERS_PATIENCE_S);
    return finish(endpoint, PGM_SENDER, config);
}

char *endpoint_for_receiver(const struct request *request, pgm_config *config)
{
    GString *endpoint = tool_endpoint_read(request->endpoint, PGM_RECEIVER, config);
    if (request->lines) {
        refuse_if(config->chooses, "choose=on");
        refuse_if(config->abort_on_reset, "abort-on-reset=on");
    } else {
        refuse_if(config->topics != NULL, "topics, which is for --lines");
        refuse_if(config->cursor[0] != '\0', "cursor, which is for --lines");
        refuse_if(config->join > PGM_JOIN_OLDEST,
                  "join at a position or time, which is for --lines");
        refuse_if(config->order != PGM_ORDER_SEQUENCE, "order=arrival");
        refuse_if(tool_endpoint_gives(config, PGM_SO_CHOOSE) && !config->chooses, "choose=off");
        tool_endpoint_add(endpoint, "choose=on");
    }
    if (!config->passive && !tool_endpoint_gives(config, PGM_SO_FLOW))
        tool_endpoint_add(endpoint, "flow=on");
    if (!tool_endpoint_gives(config, PGM_SO_EVICT))
        tool_endpoint_add(endpoint, "evict=%ds", SENDERS_PATIENCE_S);
    return finish(endpoint, PGM_RECEIVER, config);
}

/* As a default and not as a key, so that it still stretches for a sender that speaks rarely. */
static void shorten_expiry(pgm_config *config)
{
    if (!tool_endpoint_gives(config, PGM_SO_PEER_EXPIRY))
        config->peer_expiry = RECEIVERS_PATIENCE_S * (uint64_t)G_USEC_PER_SEC;
}

pgm_sock_t *open_receiver(const char *endpoint)
{
    return tool_open_adjusted(endpoint, PGM_RECEIVER, shorten_expiry);
}
