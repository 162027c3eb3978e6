/* The command line, messages and exit statuses. */
#include "tool.h"

#include <errno.h>
#include <locale.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static int output_error;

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

bool tool_flush(void)
{
    if ((fflush(stdout) != 0 || ferror(stdout)) && output_error == 0)
        output_error = errno;
    return !ferror(stdout);
}

int tool_finish(int status)
{
    const int error = fflush(stdout) == 0 ? output_error : errno;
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

static const GOptionEntry *find_option(const GOptionEntry *options, char letter, const char *name)
{
    for (; options != NULL && options->long_name != NULL; options++)
        if (name != NULL ? strcmp(options->long_name, name) == 0 : options->short_name == letter)
            return options;
    return NULL;
}

static bool takes_value(const GOptionEntry *option)
{
    return option != NULL && option->arg != G_OPTION_ARG_NONE &&
           !(option->flags & G_OPTION_FLAG_NO_ARG);
}

/* Where in the word its option's value starts: at its end if that is the next word. Else NULL. */
static char *find_value(const GOptionEntry *options, char *word)
{
    if (word[0] != '-')
        return NULL;
    if (word[1] == '-')
        return takes_value(find_option(options, 0, word + 2)) ? word + strlen(word) : NULL;
    for (char *letter = word + 1; *letter != '\0'; letter++) {
        const GOptionEntry *option = find_option(options, *letter, NULL);
        if (option == NULL || takes_value(option))
            return option != NULL ? letter + 1 : NULL;
    }
    return NULL;
}

/* GOption does not know that "-n3" is "-n 3". The new words last as long as argv would. */
static void detach_values(const GOptionEntry *options, int *argc, char ***argv)
{
    /* Volatile, or the compiler drops these references and a leak checker complains. */
    static GPtrArray *volatile words;
    static GStringChunk *volatile texts;
    words = g_ptr_array_new();
    texts = g_string_chunk_new(64);
    bool is_literal = false;
    bool is_value = true; /* as the program's name is, for this purpose */
    for (char **word = *argv; *word != NULL; word++) {
        is_literal |= !is_value && strcmp(*word, "--") == 0;
        char *value = is_literal || is_value ? NULL : find_value(options, *word);
        is_value = value != NULL && *value == '\0';
        if (value != NULL && !is_value)
            g_ptr_array_add(words, g_string_chunk_insert_len(texts, *word, value - *word));
        g_ptr_array_add(words, value != NULL && !is_value ? value : *word);
    }
    *argc = (int)words->len;
    g_ptr_array_add(words, NULL);
    *argv = (char **)words->pdata;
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
    /* The cause of a failed write is known only where we flush. Left alone, musl would write the
     * first line at once, and any libc a long help text in parts. */
    static char output_buffer[64 * 1024];
    if (!isatty(STDOUT_FILENO))
        (void)setvbuf(stdout, output_buffer, _IOFBF, sizeof output_buffer);

    g_autofree char *examples = g_strchomp(g_strconcat("Examples:\n", info->examples, NULL));
    GOptionContext *context = g_option_context_new(info->arguments);
    g_option_context_set_summary(context, info->summary);
    g_option_context_set_description(context, examples);
    if (info->options != NULL)
        g_option_context_add_main_entries(context, info->options, NULL);
    g_option_context_add_main_entries(context, shared, NULL);

    detach_values(info->options, argc, argv);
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
