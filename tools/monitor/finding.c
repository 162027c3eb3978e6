#include "finding.h"

#include "tool.h"

static void finding_free(gpointer data)
{
    finding *found = data;

    g_free(found->summary);
    g_free(found->cause);
    g_free(found->fix);
    g_free(found);
}

GPtrArray *findings_new(void)
{
    return g_ptr_array_new_with_free_func(finding_free);
}

G_GNUC_PRINTF(2, 0) static void set_text(char **field, const char *format, va_list arguments)
{
    g_autofree char *text = g_strdup_vprintf(format, arguments);

    g_free(*field);
    *field = tool_printable(text, -1);
}

finding *finding_add(GPtrArray *findings, severity level, const char *id, const char *format, ...)
{
    finding *found = g_new0(finding, 1);
    va_list arguments;

    found->severity = level;
    found->id = id;
    va_start(arguments, format);
    set_text(&found->summary, format, arguments);
    va_end(arguments);
    g_ptr_array_add(findings, found);
    return found;
}

void finding_cause(finding *found, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    set_text(&found->cause, format, arguments);
    va_end(arguments);
}

void finding_fix(finding *found, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    set_text(&found->fix, format, arguments);
    va_end(arguments);
}

severity findings_worst(const GPtrArray *findings)
{
    severity worst = SEVERITY_OK;

    for (guint i = 0; i < findings->len; i++)
        worst = MAX(worst, ((const finding *)findings->pdata[i])->severity);
    return worst;
}

const char *severity_name(severity level)
{
    static const char *const names[] = { "ok", "note", "warning", "problem" };
    return names[level];
}

static void append_member(GString *json, const char *name, const char *text)
{
    g_string_append_printf(json, ",\"%s\":", name);
    if (text)
        tool_append_json_string(json, text, -1);
    else
        g_string_append(json, "null");
}

void findings_append_json(GString *json, const GPtrArray *findings)
{
    g_string_append_c(json, '[');
    for (guint i = 0; i < findings->len; i++) {
        const finding *found = findings->pdata[i];
        g_string_append_printf(json, "%s{\"severity\":\"%s\"", i ? "," : "",
                               severity_name(found->severity));
        append_member(json, "id", found->id);
        append_member(json, "summary", found->summary);
        append_member(json, "cause", found->cause);
        append_member(json, "fix", found->fix);
        g_string_append_c(json, '}');
    }
    g_string_append_c(json, ']');
}

char **wrap_text(const char *text, int width)
{
    g_auto(GStrv) words = g_strsplit(text, " ", -1);
    g_autoptr(GString) wrapped = g_string_new(NULL);
    glong column = 0;

    for (char **word = words; *word; word++) {
        glong length = g_utf8_strlen(*word, -1);
        if (column > 0) {
            gboolean fits = column + 1 + length <= width;
            g_string_append_c(wrapped, fits ? ' ' : '\n');
            column = fits ? column + 1 : 0;
        }
        g_string_append(wrapped, *word);
        column += length;
    }
    return g_strsplit(wrapped->str, "\n", -1);
}
