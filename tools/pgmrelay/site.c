#include "site.h"

void site_say(const relay_site *site, bool is_trouble, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *line = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    site->host->say(site->host, is_trouble, line);
}
