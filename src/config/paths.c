#include "config/paths.h"

#include "config/values.h"
#include <glib.h>
#include <pgm/event.h>

static char *replace(const char *text, const char *placeholder, const char *value)
{
    g_auto(GStrv) parts = g_strsplit(text, placeholder, -1);
    return g_strjoinv(value, parts);
}

static char *fill(const char *text, const char *group, uint16_t port)
{
    g_autofree char *with_group = replace(text, "{group}", group);
    return replace(with_group, "{port}", pgm_format_count(port).text);
}

char *pgm_fill_placeholders(const char *text, const pgm_addr *group, uint16_t port)
{
    char address[PGM_ADDRESS_STRLEN];
    return fill(text, pgm_addr_format(group, address, sizeof address), port);
}

static char *check_path(const char *key, const char *path)
{
    g_autofree char *filled = fill(path, "", 0);
    return strpbrk(filled, "{}") != NULL
               ? g_strdup_printf("the placeholders in %s are {group} and {port}", key)
               : NULL;
}

char *pgm_config_check_paths(pgm_config *config)
{
    char *problem = config->can_send ? check_path("journal", config->journal) : NULL;
    if (problem == NULL && config->can_receive)
        problem = check_path("cursor", config->cursor);
    return problem ? problem : check_path("catch-up-journal", config->catch_up_journal);
}

char *pgm_absolute_path(const char *path)
{
    if (g_str_has_prefix(path, "~/"))
        return g_build_filename(g_get_home_dir(), path + 1, NULL);
    g_autofree char *folder = g_path_is_absolute(path) ? g_strdup("") : g_get_current_dir();
    return g_build_filename(folder, path, NULL);
}

char *pgm_config_path(const pgm_config *config, const char *text, const pgm_addr *group,
                      uint16_t port, bool is_on_host)
{
    g_autofree char *name = g_strdelimit(g_strdup(config->local_name), "/", '_');
    g_autofree char *filled = pgm_config_is_local(config)
                                  ? fill(text, name, port)
                                  : pgm_fill_placeholders(text, group, port);
    return is_on_host ? pgm_absolute_path(filled) : g_steal_pointer(&filled);
}
