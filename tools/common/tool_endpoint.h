/* Reading a user's endpoint, and adding the options that a program needs. */
#ifndef PGMCAST_TOOL_ENDPOINT_H
#define PGMCAST_TOOL_ENDPOINT_H

#include "config/config.h"
#include "tool.h"

/* Stores what the endpoint and PGM_OPTIONS ask for. A mistake is a usage error. */
void tool_endpoint_check(const char *endpoint, int role, pgm_config *config);

/* The same, and returns the endpoint tidied, for tool_endpoint_add(). */
GString *tool_endpoint_read(const char *endpoint, int role, pgm_config *config);

/* Whether the option was given, and is not just its default. */
bool tool_endpoint_gives(const pgm_config *config, int option);

void tool_endpoint_add(GString *endpoint, const char *format, ...) G_GNUC_PRINTF(2, 3);

#endif
