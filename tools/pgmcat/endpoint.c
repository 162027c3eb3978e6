/* The options that a transfer adds to the user's endpoint. */
#include "pgmcat.h"

#include <string.h>

/* Returns the last value of the key in lower case, "" if it has none, or NULL. */
static char *value_in(const char *options, const char *key)
{
    char *value = NULL;
    g_auto(GStrv) pairs = g_strsplit(options != NULL ? options : "", "&", -1);
    for (char **pair = pairs; *pair != NULL; pair++) {
        g_auto(GStrv) parts = g_strsplit(*pair, "=", 2);
        if (parts[0] == NULL ||
            g_ascii_strcasecmp(g_strdelimit(g_strstrip(parts[0]), "_", '-'), key) != 0)
            continue;
        g_free(value);
        value = g_ascii_strdown(parts[1] != NULL ? g_strstrip(parts[1]) : "", -1);
    }
    return value;
}

static char *value_of(const GString *endpoint, const char *key)
{
    const char *query = strchr(endpoint->str, '?');
    char *value = value_in(g_getenv("PGM_OPTIONS"), key);
    return value != NULL || query == NULL ? value : value_in(query + 1, key);
}

static bool is_given(const GString *endpoint, const char *key)
{
    g_autofree char *value = value_of(endpoint, key);
    return value != NULL;
}

static bool is_off(const GString *endpoint, const char *key)
{
    static const char *const spellings[] = { "off", "no", "false", "0", NULL };
    g_autofree char *value = value_of(endpoint, key);
    return value != NULL && g_strv_contains(spellings, value);
}

static void add_default(GString *endpoint, const char *key, const char *value)
{
    if (is_given(endpoint, key))
        return;
    if (strchr(endpoint->str, '?') == NULL)
        g_string_append_c(endpoint, '?');
    else if (strchr("?&", endpoint->str[endpoint->len - 1]) == NULL)
        g_string_append_c(endpoint, '&');
    g_string_append_printf(endpoint, "%s=%s", key, value);
}

static void require(GString *endpoint, const char *key, const char *value)
{
    g_autofree char *given = value_of(endpoint, key);
    if (given != NULL && strcmp(given, value) != 0)
        tool_usage_error("a transfer needs %s=%s: leave out %s=%s", key, value, key, given);
    add_default(endpoint, key, value);
}

static GString *start_endpoint(const struct request *request)
{
    g_autofree char *trimmed = g_strstrip(g_strdup(request->endpoint));
    if (*trimmed == '\0')
        tool_usage_error("the endpoint is empty; one is 'epgm://eth0;239.192.0.1:7500'");
    GString *endpoint = g_string_new(trimmed);
    if (is_given(endpoint, "nonblock") && !is_off(endpoint, "nonblock"))
        tool_usage_error("a transfer blocks: leave out nonblock");
    if (is_given(endpoint, "timeout"))
        tool_usage_error("give --timeout in place of the option timeout");
    require(endpoint, "events", "on");
    return endpoint;
}

char *endpoint_for_sender(const struct request *request)
{
    GString *endpoint = start_endpoint(request);
    if (!is_given(endpoint, "rate") && !is_given(endpoint, "min-rate"))
        add_default(endpoint, "congestion", "on");
    if (request->receivers > 0) {
        if (is_off(endpoint, "flow"))
            tool_usage_error("--receivers counts them by flow control: leave out flow=off");
        add_default(endpoint, "flow", "on");
    }
    /* Disks and pipes can stall for longer than the library's default. */
    add_default(endpoint, "evict", "30s");
    return g_string_free(endpoint, FALSE);
}

char *endpoint_for_receiver(const struct request *request)
{
    GString *endpoint = start_endpoint(request);
    require(endpoint, "order", "sequence");
    if (!is_given(endpoint, "passive") || is_off(endpoint, "passive"))
        add_default(endpoint, "flow", "on");
    add_default(endpoint, "peer-expiry", "15s");
    add_default(endpoint, "timeout", "200ms");
    return g_string_free(endpoint, FALSE);
}
