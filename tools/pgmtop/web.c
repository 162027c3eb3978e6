#include "web.h"

#include "collector.h"
#include "tool.h"

#include <glib-unix.h>
#include <libsoup/soup.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>

typedef struct site {
    GMainLoop *loop;
    int collector;
    bool is_loopback;
    int status;
} site;

typedef struct route {
    const char *path;
    const char *type;
    const char *file; /* built in; NULL for what the collector makes */
    document made;
} route;

static const route routes[] = {
    { "/", "text/html; charset=utf-8", "/page/index.html", 0 },
    { "/page.css", "text/css; charset=utf-8", "/page/page.css", 0 },
    { "/page.js", "text/javascript; charset=utf-8", "/page/page.js", 0 },
    { "/charts.js", "text/javascript; charset=utf-8", "/page/charts.js", 0 },
    { "/stats.json", "application/json", NULL, DOCUMENT_JSON },
    { "/metrics", "text/plain; version=0.0.4; charset=utf-8", NULL, DOCUMENT_METRICS },
};

static GSocketAddress *parse_address(const char *where)
{
    const char *colon = strrchr(where, ':');
    g_autofree char *host = colon ? g_strndup(where, (gsize)(colon - where)) : NULL;
    guint64 port = 0;

    if (!g_ascii_string_to_unsigned(colon ? colon + 1 : where, 10, 0, G_MAXUINT16, &port, NULL))
        tool_usage_error("--http %s: give a port up to 65535, or ADDRESS:PORT", where);
    if (!host || !*host || g_ascii_strcasecmp(host, "localhost") == 0)
        return g_inet_socket_address_new_from_string("127.0.0.1", (guint)port);

    GSocketAddress *address = g_inet_socket_address_new_from_string(
        g_strstrip(g_strdelimit(host, "[]", ' ')), (guint)port);
    if (!address)
        tool_usage_error("--http %s: give the address in numbers, as in 0.0.0.0:9464", where);
    return address;
}

/* A web site can point its own name at 127.0.0.1 and so have a browser read from us. */
static bool is_addressed_to_us(SoupServerMessage *message)
{
    const char *host = g_uri_get_host(soup_server_message_get_uri(message));
    return host && (g_hostname_is_ip_address(host) || g_ascii_strcasecmp(host, "localhost") == 0);
}

static void refuse(SoupServerMessage *message, guint status, const char *reason)
{
    soup_server_message_set_status(message, status, NULL);
    soup_server_message_set_response(message, "text/plain", SOUP_MEMORY_STATIC, reason,
                                     strlen(reason));
}

static void answer(site *self, SoupServerMessage *message, const route *found)
{
    g_autoptr(GBytes) body = found->file ? g_resources_lookup_data(found->file, 0, NULL)
                                         : collector_fetch(self->collector, found->made);
    if (!body) {
        refuse(message, SOUP_STATUS_INTERNAL_SERVER_ERROR, "The collecting process has died.\n");
        self->status = TOOL_FAILED;
        g_main_loop_quit(self->loop);
        return;
    }
    soup_message_headers_replace(soup_server_message_get_response_headers(message), "Content-Type",
                                 found->type);
    soup_message_body_append_bytes(soup_server_message_get_response_body(message), body);
    soup_server_message_set_status(message, SOUP_STATUS_OK, NULL);
}

static void on_request(G_GNUC_UNUSED SoupServer *server, SoupServerMessage *message,
                       const char *path, G_GNUC_UNUSED GHashTable *query, gpointer data)
{
    site *self = data;
    SoupMessageHeaders *headers = soup_server_message_get_response_headers(message);
    const char *method = soup_server_message_get_method(message);

    /* libsoup would build a copy of the body for each range that is asked for. */
    soup_message_headers_remove(soup_server_message_get_request_headers(message), "Range");
    soup_message_headers_replace(headers, "Cache-Control", "no-store");
    soup_message_headers_replace(headers, "X-Content-Type-Options", "nosniff");
    soup_message_headers_replace(headers, "Content-Security-Policy",
                                 "default-src 'self'; img-src data:; frame-ancestors 'none'");
    if (method != SOUP_METHOD_GET && method != SOUP_METHOD_HEAD) {
        soup_message_headers_replace(headers, "Allow", "GET, HEAD");
        refuse(message, SOUP_STATUS_METHOD_NOT_ALLOWED, "pgmtop is read-only.\n");
        return;
    }
    if (self->is_loopback && !is_addressed_to_us(message)) {
        refuse(message, SOUP_STATUS_FORBIDDEN, "Ask for localhost or 127.0.0.1.\n");
        return;
    }
    for (size_t i = 0; i < G_N_ELEMENTS(routes); i++) {
        if (strcmp(path, routes[i].path) == 0) {
            answer(self, message, &routes[i]);
            return;
        }
    }
    refuse(message, SOUP_STATUS_NOT_FOUND, "There are /, /metrics and /stats.json.\n");
}

static void on_request_started(G_GNUC_UNUSED SoupServer *server, SoupServerMessage *message,
                               G_GNUC_UNUSED gpointer data)
{
    soup_message_body_set_accumulate(soup_server_message_get_request_body(message), FALSE);
}

static gboolean on_stop(G_GNUC_UNUSED int fd, G_GNUC_UNUSED GIOCondition condition, gpointer loop)
{
    g_main_loop_quit(loop);
    return G_SOURCE_REMOVE;
}

static void announce(SoupServer *server)
{
    GSList *uris = soup_server_get_uris(server);
    g_autofree char *uri = g_uri_to_string(uris->data);

    printf("Serving %s and %smetrics\n", uri, uri);
    (void)tool_flush();
    g_slist_free_full(uris, (GDestroyNotify)g_uri_unref);
}

int web_serve(const char *where, gint64 interval_us)
{
    g_autoptr(GSocketAddress) address = parse_address(where);
    g_autoptr(GError) error = NULL;
    site self = { .collector = collector_start(interval_us) };
    g_autoptr(GMainLoop) loop = self.loop = g_main_loop_new(NULL, FALSE);
    g_autoptr(SoupServer) server = soup_server_new("server-header", "pgmtop", NULL);

    self.is_loopback = g_inet_address_get_is_loopback(
        g_inet_socket_address_get_address(G_INET_SOCKET_ADDRESS(address)));
    if (!soup_server_listen(server, address, 0, &error))
        tool_fail("cannot serve on %s: %s", where, error->message);
    tool_drop_privileges();
    tool_catch_signals();
    soup_server_add_handler(server, NULL, on_request, &self, NULL);
    g_signal_connect(server, "request-started", G_CALLBACK(on_request_started), NULL);
    g_unix_fd_add(tool_stop_fd(), G_IO_IN, on_stop, loop);
    announce(server);
    g_main_loop_run(loop);

    soup_server_disconnect(server);
    close(self.collector);
    wait(NULL);
    if (self.status != TOOL_OK)
        tool_error("the collecting process has died");
    return self.status;
}
