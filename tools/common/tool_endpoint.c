#include "tool_endpoint.h"

#include "config/endpoint.h"
#include "config/options.h"
#include "config/text.h"

#include <pgm/ext.h>
#include <string.h>

void tool_endpoint_check(const char *endpoint, int role, pgm_config *config)
{
    pgm_endpoint parts;
    if (!pgm_endpoint_read(endpoint, role, &parts, config, NULL) ||
        !pgm_config_finish(config, NULL))
        tool_usage_error("%s", pgm_last_error());
}

GString *tool_endpoint_read(const char *endpoint, int role, pgm_config *config)
{
    tool_endpoint_check(endpoint, role, config);
    g_autofree char *tidy = pgm_tidy(endpoint);
    return g_string_new(tidy);
}

bool tool_endpoint_gives(const pgm_config *config, int option)
{
    return pgm_config_is_set(config, option);
}

void tool_endpoint_add(GString *endpoint, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_string_append_c(endpoint, strchr(endpoint->str, '?') ? '&' : '?');
    g_string_append_vprintf(endpoint, format, arguments);
    va_end(arguments);
}
