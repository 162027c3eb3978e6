#include "mounts.h"

#include <fcntl.h>
#include <string.h>

enum { ID_FIELD = 0, PATH_FIELD = 4 };

/* The table still lists a mount that a later one hides. */
static bool is_hidden(struct beneath *beneath, const char *path, const char *id)
{
    int fd = beneath_open(beneath, path, O_PATH);
    if (fd < 0)
        return true;
    g_autofree char *name = g_strdup_printf("/proc/self/fdinfo/%d", fd);
    g_autofree char *line = g_strdup_printf("mnt_id:\t%s\n", id);
    g_autofree char *facts = NULL;
    (void)g_file_get_contents(name, &facts, NULL, NULL);
    close_if_open(&fd);
    return facts != NULL && strstr(facts, "mnt_id:") != NULL && strstr(facts, line) == NULL;
}

GHashTable *mounts_find(struct beneath *beneath, const char *folder)
{
    GHashTable *mounts = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autofree char *table = NULL;
    if (!g_file_get_contents("/proc/self/mountinfo", &table, NULL, NULL))
        return mounts;
    const char *prefix = strcmp(folder, "/") != 0 ? folder : "";
    g_auto(GStrv) lines = g_strsplit(table, "\n", -1);
    for (char **line = lines; *line != NULL; line++) {
        g_auto(GStrv) fields = g_strsplit(*line, " ", PATH_FIELD + 2);
        if (g_strv_length(fields) <= PATH_FIELD)
            continue;
        g_autofree char *point = g_strcompress(fields[PATH_FIELD]);
        const char *path = path_is_within(point, prefix) ? point + strlen(prefix) + 1 : "";
        if (path[0] != '\0' && !is_hidden(beneath, path, fields[ID_FIELD]))
            g_hash_table_add(mounts, g_strdup(path));
    }
    return mounts;
}

bool mounts_are_at_or_within(GHashTable *mounts, const char *path)
{
    GHashTableIter each;
    g_hash_table_iter_init(&each, mounts);
    for (gpointer point; g_hash_table_iter_next(&each, &point, NULL);) {
        if (strcmp(point, path) == 0 || path_is_within(point, path))
            return true;
    }
    return false;
}
