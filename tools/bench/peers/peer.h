/* Endpoints for the drivers of other libraries, which cannot use our parser:
 * epgm://NETWORK:PORT?KEY=NUMBER&... */
#ifndef BENCH_PEER_H
#define BENCH_PEER_H

#include <glib.h>

/* The text before the options. Free it with g_free(). */
char *peer_address(const char *endpoint);

int peer_option(const char *endpoint, const char *key, int fallback);

#endif
