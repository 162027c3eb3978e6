/* The table of options as text for a terminal. */
#include "config/options.h"

enum { WIDTH = 79, INDENT = 18 };

const char *pgm_section_title(pgm_option_section section)
{
    static const char *const titles[PGM_SECTION_COUNT] = {
        [PGM_SECTION_RATE] = "Rate and congestion", [PGM_SECTION_WINDOW] = "Windows and limits",
        [PGM_SECTION_SOURCE] = "Sending",           [PGM_SECTION_RECEIVER] = "Receiving",
        [PGM_SECTION_NETWORK] = "Network",          [PGM_SECTION_CALLS] = "Calls and threads",
    };
    return titles[section];
}

static void append_wrapped(GString *help, const char *label, const char *text)
{
    g_auto(GStrv) words = g_strsplit(text, " ", -1);
    g_string_append_printf(help, "  %-*s%s", INDENT - 2, label, words[0]);
    size_t column = INDENT + strlen(words[0]);
    for (char **word = words + 1; *word != NULL; word++) {
        column += 1 + strlen(*word);
        if (column > WIDTH) {
            g_string_append_printf(help, "\n%*s", INDENT - 1, "");
            column = INDENT + strlen(*word);
        }
        g_string_append_printf(help, " %s", *word);
    }
    g_string_append_c(help, '\n');
}

char *pgm_options_help(void)
{
    GString *help = g_string_new("Options follow the endpoint: "
                                 "'epgm://eth0;239.192.0.1:7500?rate=100Mbit&ttl=4'\n");
    for (pgm_option_section section = 0; section < PGM_SECTION_COUNT; section++) {
        g_string_append_printf(help, "\n%s:\n", pgm_section_title(section));
        for (const pgm_option *option = pgm_options; option < pgm_options + PGM_OPTION_COUNT;
             option++) {
            if (option->section != section)
                continue;
            g_autofree char *range = pgm_option_range(option);
            g_autofree char *values = g_strdup_printf(
                "[%s; default %s]", range, option->initial ? option->initial : option->derived);
            g_autofree char *meaning = g_strjoin(" ", option->help, option->when, NULL);
            append_wrapped(help, option->name, meaning);
            append_wrapped(help, "", values);
        }
    }
    return g_string_free(help, FALSE);
}
