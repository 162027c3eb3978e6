/* Opening and closing a program's socket. */
#include "api/ext/open.h"
#include "config/endpoint.h"
#include "tool.h"

#include <pgm/ext.h>
#include <stdlib.h>

static void interrupt(void *sock)
{
    pgm_interrupt(sock);
}

struct pgm_socket_stats tool_stats(pgm_sock_t *sock)
{
    struct pgm_socket_stats stats = { 0 };
    (void)pgm_get_stats(sock, &stats, sizeof stats);
    return stats;
}

pgm_sock_t *tool_open(const char *endpoint, int roles)
{
    return tool_open_adjusted(endpoint, roles, NULL);
}

pgm_sock_t *tool_open_adjusted(const char *endpoint, int roles, void (*adjust)(pgm_config *))
{
    pgm_error_t *error = NULL;
    pgm_sock_t *sock = NULL;
    pgm_endpoint parts;
    pgm_config config;
    if (pgm_endpoint_read(endpoint, roles, &parts, &config, &error)) {
        if (adjust != NULL)
            adjust(&config);
        sock = pgm_open_configured(&parts, &config, &error);
    }
    if (sock == NULL) {
        tool_error("%s", error != NULL ? error->message : "out of memory");
        pgm_error_free(error);
        exit(TOOL_FAILED);
    }
    if (pgm_config_is_local(&config) || tool_stats(sock).journal_epoch > 0)
        tool_keep_user();
    tool_on_stop(interrupt, sock);
    return sock;
}

void tool_close(pgm_sock_t *sock, bool linger)
{
    /* Linger first, while a signal can still cut it short. */
    if (linger)
        (void)pgm_finish(sock);
    tool_on_stop(NULL, NULL);
    pgm_close(sock, false);
}
