#include "paths.h"

#include <fnmatch.h>
#include <locale.h>
#include <string.h>

static bool is_named(const char *name, size_t length, const char *other)
{
    return length == strlen(other) && memcmp(name, other, length) == 0;
}

const char *path_fault(const char *path)
{
    if (path[0] == '/')
        return "is absolute";
    if (strlen(path) > LONGEST_PATH)
        return "is over 4,095 bytes long";
    for (unsigned depth = 1;; depth++) {
        const size_t length = strcspn(path, "/");
        if (is_named(path, length, ".."))
            return "has .. in its path";
        if (length == 0 || is_named(path, length, "."))
            return "has an empty name or . in its path";
        if (length > LONGEST_NAME)
            return "has a name of over 255 bytes";
        if (depth > DEEPEST_PATH)
            return "is over 256 levels deep";
        if (depth == 1 && is_named(path, length, PARTIAL_FOLDER))
            return "is where a receiver keeps unfinished files";
        if (path[length] == '\0')
            return NULL;
        path += length + 1;
    }
}

static int rank(char character)
{
    return character == '\0' ? 0 : character == '/' ? 1 : 2 + (unsigned char)character;
}

int path_compare(const char *one, const char *other)
{
    for (; *one != '\0' && *one == *other; one++)
        other++;
    return rank(*one) - rank(*other);
}

const char *path_name(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash != NULL ? slash + 1 : path;
}

bool path_is_within(const char *path, const char *folder)
{
    return folder != NULL && g_str_has_prefix(path, folder) && path[strlen(folder)] == '/';
}

size_t path_folder_length(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash != NULL ? (size_t)(slash - path) : 0;
}

bool link_leads_out(const char *path, const char *target)
{
    if (target[0] == '/')
        return true;
    size_t may_climb = 0;
    for (; *path != '\0'; path++)
        may_climb += *path == '/';
    while (*target != '\0') {
        const size_t length = strcspn(target, "/");
        if (is_named(target, length, "..")) {
            if (may_climb-- == 0)
                return true;
        } else if (length > 0 && !is_named(target, length, ".")) {
            may_climb = 0;
        }
        target += length + (target[length] == '/');
    }
    return false;
}

static bool matches(const char *pattern, const char *path, bool is_folder)
{
    char plain[LONGEST_PATH + 1];
    size_t length = MIN(g_strlcpy(plain, pattern, sizeof plain), LONGEST_PATH);
    for (; length > 0 && plain[length - 1] == '/'; length--) {
        if (!is_folder)
            return false;
        plain[length - 1] = '\0';
    }
    if (strchr(plain, '/') == NULL)
        return fnmatch(plain, path_name(path), 0) == 0;
    const size_t anchor = plain[0] == '/' ? 1 : g_str_has_prefix(plain, "./") ? 2 : 0;
    return fnmatch(plain + anchor, path, FNM_PATHNAME) == 0;
}

static gpointer make_plain_locale(G_GNUC_UNUSED gpointer unused)
{
    return newlocale(LC_ALL_MASK, "C", (locale_t)0);
}

bool path_is_excluded(const GPtrArray *patterns, const char *path, bool is_folder)
{
    static GOnce once = G_ONCE_INIT;
    locale_t former = uselocale(g_once(&once, make_plain_locale, NULL));
    bool is_excluded = false;
    for (guint i = 0; i < patterns->len && !is_excluded; i++)
        is_excluded = matches(patterns->pdata[i], path, is_folder);
    (void)uselocale(former);
    return is_excluded;
}
