/* The options that a transfer adds to the user's endpoint. */
#include "pgmsync.h"

#include <netinet/in.h>

enum { SMALLEST_MTU = 576, USUAL_SUBSCRIBERS = 64, MOST_SUBSCRIBERS = 1024, ROOM_FOR_HOSTS = 4096 };

enum { CROWD = 16, LARGE_CROWD = 64 };

static bool names_option(const char *options, const char *option)
{
    g_auto(GStrv) pairs = g_strsplit_set(options != NULL ? options : "", "?&", -1);
    for (char **pair = pairs; *pair != NULL; pair++) {
        (*pair)[strcspn(*pair, "=")] = '\0';
        g_strdelimit(g_strdelimit(*pair, "_", '-'), "'\"", ' ');
        if (g_ascii_strcasecmp(g_strstrip(*pair), option) == 0)
            return true;
    }
    return false;
}

bool is_given(const struct request *request, const char *option)
{
    return names_option(strchr(request->endpoint, '?'), option) ||
           names_option(g_getenv("PGM_OPTIONS"), option);
}

/* The endpoint, without any quotation marks around it, and ready for "&key=value". */
static GString *start_endpoint(const struct request *request)
{
    static const char *const unfit[] = { "journal", "cursor", "topics" };
    for (size_t i = 0; i < G_N_ELEMENTS(unfit); i++) {
        if (is_given(request, unfit[i]))
            tool_usage_error("a transfer cannot work with the option %s: leave that out", unfit[i]);
    }
    g_autofree char *text = g_strstrip(g_strdup(request->endpoint));
    const size_t length = strlen(text);
    if (length >= 2 && strchr("'\"", text[0]) != NULL && text[length - 1] == text[0])
        text[0] = text[length - 1] = ' ';
    GString *endpoint = g_string_new(g_strstrip(text));
    return strchr(text, '?') != NULL ? endpoint : g_string_append_c(endpoint, '?');
}

static void add_default(GString *endpoint, const struct request *request, const char *option,
                        const char *value)
{
    if (!is_given(request, option))
        g_string_append_printf(endpoint, "&%s=%s", option, value);
}

static int number_of(pgm_sock_t *sock, int option)
{
    int value = 0;
    socklen_t length = sizeof value;
    return pgm_getsockopt(sock, IPPROTO_PGM, option, &value, &length) ? value : 0;
}

static pgm_sock_t *open_endpoint(GString *endpoint, int role)
{
    pgm_error_t *error = NULL;
    pgm_sock_t *sock = pgm_open(g_string_append(endpoint, "&events=on")->str, role, &error);
    if (sock == NULL)
        tool_fail("%s", error != NULL ? error->message : "out of memory");
    const char *unfit = NULL;
    if (role == PGM_RECEIVER && number_of(sock, PGM_SO_PASSIVE))
        unfit = "passive=on";
    else if (number_of(sock, PGM_SO_NONBLOCK))
        unfit = "nonblock=on";
    else if (number_of(sock, PGM_SO_ABORT_ON_RESET))
        unfit = "abort-on-reset=on";
    else if (!number_of(sock, PGM_SO_EVENTS))
        unfit = "events=off";
    else if (number_of(sock, PGM_MTU) < SMALLEST_MTU)
        unfit = "an mtu under 576";
    if (unfit != NULL)
        tool_usage_error("a transfer cannot work with %s", unfit);
    return sock;
}

static unsigned count_hosts(const struct request *request)
{
    return request->names != NULL ? g_strv_length(request->names) : request->receivers;
}

static void make_room_for_hosts(GString *endpoint, const struct request *request, bool is_local)
{
    const unsigned hosts = count_hosts(request);
    /* One that restarts is a second receiver to the library. */
    if (!is_given(request, "max-receivers"))
        g_string_append_printf(endpoint, "&max-receivers=%u", MAX(2 * hosts, ROOM_FOR_HOSTS));
    if (is_local || 2 * hosts <= USUAL_SUBSCRIBERS || is_given(request, "subscribers") ||
        is_given(request, "to") || is_given(request, "redundant"))
        return;
    add_default(endpoint, request, "unicast", "off");
    g_string_append_printf(endpoint, "&subscribers=%u", MIN(2 * hosts, MOST_SUBSCRIBERS));
}

pgm_sock_t *open_sender(const struct request *request)
{
    g_autoptr(GString) endpoint = start_endpoint(request);
    const bool is_local = g_ascii_strncasecmp(endpoint->str, "ipc:", strlen("ipc:")) == 0;
    if (!is_local && !is_given(request, "rate") && !is_given(request, "total-rate") &&
        !is_given(request, "min-rate"))
        add_default(endpoint, request, "congestion", "on");
    /* In a crowd most packets are lost somewhere, and auto would spare a slow stream the wait for a
     * group, which files do not mind. */
    const unsigned hosts = count_hosts(request);
    if (!is_local)
        add_default(endpoint, request, "fec",
                    hosts >= LARGE_CROWD ? "64"
                    : hosts >= CROWD     ? "32"
                                         : "auto");
    make_room_for_hosts(endpoint, request, is_local);
    add_default(endpoint, request, "flow", "on");
    add_default(endpoint, request, "replies", "65536");
    /* A host that is passed over only needs another pass, and all have answered before the end. */
    add_default(endpoint, request, "evict", "2s");
    add_default(endpoint, request, "linger", "100ms");
    return open_endpoint(g_string_append(endpoint, "&timeout=10ms&send-timeout=50ms"), PGM_SENDER);
}

pgm_sock_t *open_receiver(const struct request *request)
{
    g_autoptr(GString) endpoint = start_endpoint(request);
    if (!is_given(request, "passive"))
        add_default(endpoint, request, "flow", "on");
    add_default(endpoint, request, "peer-expiry", "auto");
    return open_endpoint(endpoint, PGM_RECEIVER);
}
