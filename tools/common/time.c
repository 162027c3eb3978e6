/* Times on the command line. */
#include "tool.h"

#include "config/values.h"

#include <string.h>

int64_t tool_parse_time(const char *option, const char *text)
{
    uint64_t microseconds = 0;
    const bool is_bare = text[strspn(text, "0123456789.")] == '\0';
    g_autofree char *with_unit = g_strconcat(text, is_bare ? "s" : "", NULL);
    if (pgm_parse_time(with_unit, &microseconds) != NULL)
        tool_usage_error("%s '%s' is not a time: write seconds or give a unit, such as 1.5, 200ms "
                         "or 2min",
                         option, text);
    return (int64_t)MIN(microseconds, INT64_MAX / 2000);
}
