/* Endpoints: epgm://INTERFACE;GROUP:PORT?OPTIONS, pgm://... for raw IP, or ipc://NAME?OPTIONS. */
#ifndef PGM_CONFIG_ENDPOINT_H
#define PGM_CONFIG_ENDPOINT_H

#include "config/config.h"

typedef struct pgm_endpoint {
    bool is_raw;
    char local_name[PGM_IPC_NAME_SIZE]; /* for ipc://, which has no port, interface or group */
    uint16_t port;
    char interface[256]; /* a name, address or network; "" if none was given */
    char group[256];     /* the one to send to, without brackets: an address or a name */
    char network[1024];  /* interface and groups, tidied for pgm_getaddrinfo() */
    const char *options; /* points into the text, after its "?"; "" if there are none */
} pgm_endpoint;

/* Takes an endpoint apart. Resolves no name and reads no option. */
bool pgm_endpoint_split(const char *text, pgm_endpoint *endpoint, pgm_error_t **error);

/* Splits an endpoint and gives the configuration that pgm_open() starts from. Follow it with
 * pgm_config_finish() for the values that the socket would use. */
bool pgm_endpoint_read(const char *text, int roles, pgm_endpoint *endpoint, pgm_config *config,
                       pgm_error_t **error);

#endif
