#include "peer.h"

#include <stdlib.h>
#include <string.h>

char *peer_address(const char *endpoint)
{
    return g_strndup(endpoint, strcspn(endpoint, "?"));
}

int peer_option(const char *endpoint, const char *key, int fallback)
{
    const size_t length = strlen(key);
    for (const char *at = strchr(endpoint, '?'); at != NULL; at = strchr(at + 1, '&'))
        if (strncmp(at + 1, key, length) == 0 && at[1 + length] == '=')
            return (int)strtol(at + 2 + length, NULL, 10);
    return fallback;
}
