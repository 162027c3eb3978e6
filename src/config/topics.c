#include "config/topics.h"

#include "config/text.h"

#include <pgm/ext.h>

static bool is_escape(const char *at)
{
    return at[0] == '%' && g_ascii_isxdigit(at[1]) && g_ascii_isxdigit(at[2]);
}

static char *decode(char *word, struct pgm_iovec *prefix)
{
    const pgm_quoted typed = pgm_quote(word);
    if (g_str_has_suffix(word, "*") || word[0] == '*')
        return g_strdup_printf("%s: a prefix takes no wildcard, so leave the * out, or write %%2A "
                               "if it is part of the topic",
                               typed.text);
    char *to = word;
    for (const char *at = word; *at != '\0'; at++) {
        if (*at != '%') {
            *to++ = *at;
        } else if (is_escape(at)) {
            *to++ = (char)(g_ascii_xdigit_value(at[1]) << 4 | g_ascii_xdigit_value(at[2]));
            at += 2;
        } else {
            return g_strdup_printf("%s: write %%25 for a %%", typed.text);
        }
    }
    *prefix = (struct pgm_iovec){ word, (size_t)(to - word) };
    if (prefix->iov_len > PGM_MAX_TOPIC)
        return g_strdup_printf("a prefix has at most %d bytes, as a topic does", PGM_MAX_TOPIC);
    return NULL;
}

/* Cuts up the text, into which the prefixes then point. */
static char *read_prefixes(char *text, GArray *prefixes)
{
    for (char *word; (word = strsep(&text, ",")) != NULL;) {
        struct pgm_iovec prefix;
        if (g_strstrip(word)[0] == '\0')
            continue;
        char *problem = decode(word, &prefix);
        if (problem != NULL)
            return problem;
        g_array_append_val(prefixes, prefix);
    }
    if (prefixes->len == 0 || prefixes->len > PGM_MAX_PREFIXES)
        return g_strdup_printf("write from 1 to %d prefixes, or * for all", PGM_MAX_PREFIXES);
    return NULL;
}

/* g_intern_string() drops its table as that grows, which leak checkers report. */
static const char *intern(const char *text)
{
    static GStringChunk *texts;
    static GMutex lock;
    g_mutex_lock(&lock);
    texts = texts ? texts : g_string_chunk_new(256);
    const char *kept = g_string_chunk_insert_const(texts, text);
    g_mutex_unlock(&lock);
    return kept;
}

char *pgm_config_set_topics(pgm_config *config, const char *text)
{
    if (strcmp(text, "*") == 0) {
        config->topics = NULL;
        return NULL;
    }
    g_autofree char *copy = g_strdup(text);
    g_autoptr(GArray) prefixes = g_array_new(FALSE, FALSE, sizeof(struct pgm_iovec));
    char *problem = read_prefixes(copy, prefixes);
    if (problem == NULL)
        config->topics = intern(text);
    return problem;
}

pgm_prefix_set *pgm_config_topics(const pgm_config *config)
{
    g_autofree char *copy = g_strdup(config->topics);
    g_autoptr(GArray) prefixes = g_array_new(FALSE, FALSE, sizeof(struct pgm_iovec));
    g_free(read_prefixes(copy, prefixes));
    return pgm_prefix_set_new(&g_array_index(prefixes, struct pgm_iovec, 0), prefixes->len);
}
