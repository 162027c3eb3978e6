/* Takes the place of the web server where libsoup is missing. */
#include "tool.h"
#include "web.h"

int web_serve(G_GNUC_UNUSED const char *where, G_GNUC_UNUSED gint64 interval_us)
{
    tool_error("--http: this pgmtop was built without libsoup 3, so it has no web server; "
               "--metrics and --json print the same figures");
    return TOOL_FAILED;
}
