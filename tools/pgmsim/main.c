/* pgmsim: runs the real library on a simulated network, and reports how the group fared. */
#include "report.h"
#include "tool.h"

#include <signal.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

enum { BROKEN_INVARIANT = 3 };

static GPtrArray *words;
static gboolean wants_json;
static gint random_runs;
static char *volatile replay_note; /* for a crash during a random run */

static gboolean keep_flag(const char *name, const char *value, gpointer data, GError **error)
{
    (void)data;
    (void)error;
    g_ptr_array_add(words, g_strdup(name));
    if (value)
        g_ptr_array_add(words, g_strdup(value));
    return true;
}

static void parse_command_line(int argc, char **argv)
{
    const GOptionEntry own[] = {
        { "json", 0, 0, G_OPTION_ARG_NONE, &wants_json, "Print the report as JSON", NULL },
        { "random", 0, 0, G_OPTION_ARG_INT, &random_runs,
          "Test the library on N random scenarios, from --seed on", "N" },
    };
    GArray *entries = g_array_new(true, true, sizeof(GOptionEntry));
    scenario_add_options(entries, keep_flag);
    g_array_append_vals(entries, own, G_N_ELEMENTS(own));
    const struct tool_info info = {
        .name = "pgmsim",
        .arguments = "",
        .summary = "Runs the real library on a simulated network, in virtual time, and reports how "
                   "the\ngroup fared. Nothing is sent. The same flags give the same result.",
        .examples = "  pgmsim --receivers 100 --loss 1% --options rate=50Mbit\n"
                    "  pgmsim --receivers 50 --loss 2% --options 'rate=50Mbit&fec=16'\n"
                    "  pgmsim --receivers 9 --for r1:loss=50% --options repair-rate=2Mbit\n"
                    "  pgmsim --options window=200 --at 300ms+500ms:r1:cut\n",
        .options = (const GOptionEntry *)(void *)entries->data,
    };
    words = g_ptr_array_new_with_free_func(g_free);
    tool_init(&info, &argc, &argv);
    g_array_unref(entries);
    if (argc > 1)
        tool_usage_error("unexpected \"%s\"; socket options go after --options", argv[1]);
    if (random_runs < 0)
        tool_usage_error("--random takes a count of 1 or more");
    const bool has_seed_only = words->len == 2 && strcmp(words->pdata[0], "--seed") == 0;
    if (random_runs > 0 && (wants_json || (words->len > 0 && !has_seed_only)))
        tool_usage_error("--random goes with --seed only");
}

static int run_and_report(const scenario *plan)
{
    const clock_t began = clock();
    run *simulation = run_new(plan);
    const char *failure = run_to_end(simulation);
    if (simulation->was_refused)
        tool_usage_error("%s", failure);
    if (wants_json)
        report_json(simulation, (double)(clock() - began) / CLOCKS_PER_SEC);
    else
        report_text(simulation);
    const int status = tool_finish(failure ? BROKEN_INVARIANT : TOOL_OK);
    if (failure)
        tool_error("%s", failure);
    run_free(simulation);
    return status;
}

static void on_crash(int number)
{
    const char *note = replay_note;
    if (note && write(STDERR_FILENO, note, strlen(note)) < 0)
        _exit(TOOL_FAILED);
    raise(number);
}

static bool run_one_at_random(uint64_t seed)
{
    char *line = scenario_random_line(seed);
    char *error = NULL;
    char *note = g_strdup_printf("  replay: pgmsim %s\n", line);
    replay_note = note;
    scenario *plan = scenario_from_line(line, &error);
    if (plan) {
        run *simulation = run_new(plan);
        error = g_strdup(run_to_end(simulation));
        run_free(simulation);
        scenario_free(plan);
    }
    replay_note = NULL;
    const bool has_passed = !error;
    if (error) {
        tool_error("%s", error);
        fputs(note, stderr);
    }
    g_free(error);
    g_free(note);
    g_free(line);
    return has_passed;
}

static int run_at_random(uint64_t first_seed)
{
    const int fatal[] = { SIGSEGV, SIGABRT, SIGFPE, SIGILL, SIGTRAP, SIGINT, SIGTERM };
    const struct sigaction action = { .sa_handler = on_crash, .sa_flags = (int)SA_RESETHAND };
    for (size_t i = 0; i < G_N_ELEMENTS(fatal); i++)
        sigaction(fatal[i], &action, NULL);
    int passed = 0;
    for (int i = 0; i < random_runs; i++)
        passed += run_one_at_random(first_seed + (uint64_t)i);
    printf("%d of %d scenarios kept the invariant\n", passed, random_runs);
    return tool_finish(passed == random_runs ? TOOL_OK : BROKEN_INVARIANT);
}

int main(int argc, char **argv)
{
    parse_command_line(argc, argv);
    char *error = NULL;
    g_ptr_array_add(words, NULL);
    scenario *plan = scenario_new((char **)words->pdata, &error);
    if (!plan)
        tool_usage_error("%s", error);
    const int status = random_runs ? run_at_random(plan->seed) : run_and_report(plan);
    scenario_free(plan);
    g_ptr_array_unref(words);
    return status;
}
