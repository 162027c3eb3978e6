/* The command line, messages and exit statuses. */
#include "tool.h"

#include <errno.h>
#include <locale.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static G_GNUC_PRINTF(1, 0) void print_error(const char *format, va_list arguments)
{
    g_autofree char *message = g_strdup_vprintf(format, arguments);
    g_autofree char *safe = tool_printable(message, -1);
    (void)fprintf(stderr, "%s: %s\n", g_get_prgname(), safe);
}

void tool_error(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    print_error(format, arguments);
    va_end(arguments);
}

void tool_fail(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    print_error(format, arguments);
    va_end(arguments);
    exit(TOOL_FAILED);
}

void tool_usage_error(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    print_error(format, arguments);
    va_end(arguments);
    (void)fprintf(stderr, "Try '%s --help'.\n", g_get_prgname());
    exit(TOOL_USAGE);
}

int tool_finish(int status)
{
    int error = fflush(stdout) == 0 ? 0 : errno;
    if (!ferror(stdout) || error == EPIPE || tool_stopping() != 0)
        return status;
    tool_error("cannot write to standard output: %s", g_strerror(error != 0 ? error : EIO));
    return status == TOOL_OK ? TOOL_FAILED : status;
}

/* GOption leaves "--" in place when an operand after it starts with a dash. */
static void remove_separator(int *argc, char **argv)
{
    for (int i = 1; i < *argc; i++) {
        if (strcmp(argv[i], "--") != 0)
            continue;
        for (; i < *argc; i++)
            argv[i] = argv[i + 1];
        --*argc;
    }
}

void tool_init(const struct tool_info *info, int *argc, char ***argv)
{
    gboolean version = FALSE;
    const GOptionEntry shared[] = {
        { "version", 0, 0, G_OPTION_ARG_NONE, &version, "Show the version", NULL },
        { 0 },
    };
    (void)setlocale(LC_CTYPE, "");
    g_set_prgname(info->name);

    g_autofree char *examples = g_strchomp(g_strconcat("Examples:\n", info->examples, NULL));
    GOptionContext *context = g_option_context_new(info->arguments);
    g_option_context_set_summary(context, info->summary);
    g_option_context_set_description(context, examples);
    if (info->options != NULL)
        g_option_context_add_main_entries(context, info->options, NULL);
    g_option_context_add_main_entries(context, shared, NULL);

    GError *error = NULL;
    bool parsed = g_option_context_parse(context, argc, argv, &error);
    g_option_context_free(context);
    if (!parsed)
        tool_usage_error("%s", error->message);
    if (version) {
        printf("%s (pgmcast) %s\n", info->name, PGMCAST_VERSION);
        exit(tool_finish(TOOL_OK));
    }
    remove_separator(argc, *argv);
}
