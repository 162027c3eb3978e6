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

/* A rule that accepts would not undo a drop in another table, so the rule itself must be found. */
void advise_own_firewall(finding *found)
{
    finding_fix(found,
                "sudo nft -a list ruleset  # here: change the output or postrouting rule that "
                "drops them (or see iptables -S)");
}

finding *findings_find(const GPtrArray *findings, const char *id)
{
    for (guint i = 0; i < findings->len; i++)
        if (g_str_equal(((finding *)findings->pdata[i])->id, id))
            return findings->pdata[i];
    return NULL;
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

void findings_add_to_json(tool_json *object, const GPtrArray *findings)
{
    tool_json *list = tool_json_array(object, "findings");

    for (guint i = 0; i < findings->len; i++) {
        const finding *found = findings->pdata[i];
        tool_json *json = tool_json_object(list, NULL);
        tool_json_text(json, "severity", severity_name(found->severity));
        tool_json_text(json, "id", found->id);
        tool_json_text(json, "summary", found->summary);
        tool_json_text(json, "cause", found->cause);
        tool_json_text(json, "fix", found->fix);
    }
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
