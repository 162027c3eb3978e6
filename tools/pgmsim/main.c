/* pgmsim: runs the real library on a simulated network, and reports how the group fared. */
#include "judge/judge.h"
#include "report.h"
#include "sweep.h"
#include "tool.h"

#include <time.h>

enum { BROKEN_INVARIANT = 3 };

static GPtrArray *words;
static gboolean wants_json;
static gint random_runs;
static gint drawn_runs;
static gboolean wants_auto_parity;
static gboolean draws_mixed;
static char *controller;
static char *(*random_line)(uint64_t seed) = scenario_random_line;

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
        { "draw", 0, 0, G_OPTION_ARG_INT, &drawn_runs,
          "Judge the library on N drawn scenarios, from --seed on", "N" },
        { "auto-parity", 0, 0, G_OPTION_ARG_NONE, &wants_auto_parity,
          "With --draw: draw longer streams, with fec=auto", NULL },
        { "mixed", 0, 0, G_OPTION_ARG_NONE, &draws_mixed,
          "With --draw: some receivers must fall back to unicast", NULL },
        { "controller", 0, 0, G_OPTION_ARG_STRING, &controller,
          "With --draw or --random: only congestion control, by on, delivery or pgmcc", "NAME" },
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
    const char *sweeping = drawn_runs ? "--draw" : "--random";
    if (random_runs < 0 || drawn_runs < 0)
        tool_usage_error("%s takes a count of 1 or more", random_runs < 0 ? "--random" : "--draw");
    if (wants_auto_parity && !drawn_runs)
        tool_usage_error("--auto-parity goes with --draw; for one run, give --options fec=auto");
    for (guint i = 0; random_runs && i < words->len; i++) {
        if (strcmp(words->pdata[i], "--intruder") == 0) {
            random_line = scenario_intruded_line;
            g_ptr_array_remove_index(words, i);
        }
    }
    if (draws_mixed && (!drawn_runs || wants_auto_parity))
        tool_usage_error(
            "--mixed goes with --draw and --seed only; for one scenario, see --multicast");
    const char *const controllers[] = { "on", "delivery", "pgmcc", NULL };
    if (controller && !drawn_runs && !random_runs)
        tool_usage_error("--controller goes with --draw or --random; for one run, give --options "
                         "congestion=NAME");
    if (controller && !g_strv_contains(controllers, controller))
        tool_usage_error("--controller takes on, delivery or pgmcc");
    const bool has_seed_only = words->len == 2 && strcmp(words->pdata[0], "--seed") == 0;
    const bool has_others = wants_json || (words->len > 0 && !has_seed_only);
    if ((random_runs && drawn_runs) || ((random_runs || drawn_runs) && has_others))
        tool_usage_error("%s goes with --seed only", sweeping);
}

/* The judge frees the run that it is given, so the report is made from a second, equal one. */
static char *find_breaches(const scenario *plan)
{
    scenario untraced = *plan;
    untraced.is_traced = untraced.expects_all = false;
    run *simulation = run_new(&untraced);
    if (run_to_end(simulation)) {
        run_free(simulation);
        return NULL;
    }
    verdict found = judge_and_free(simulation);
    char *text = verdict_text(&found);
    verdict_clear(&found);
    return text;
}

static void print_errors(const char *text)
{
    char **lines = g_strsplit(text, "\n", -1);
    for (char **line = lines; *line; line++)
        tool_error("%s", *line);
    g_strfreev(lines);
}

static int run_and_report(const scenario *plan)
{
    char *breaches = plan->is_judged ? find_breaches(plan) : NULL;
    const clock_t began = clock();
    run *simulation = run_new(plan);
    run_to_end(simulation);
    if (breaches)
        sim_fail(simulation->world, "%s", breaches);
    const char *failure = sim_failure(simulation->world);
    if (simulation->was_refused)
        tool_usage_error("%s", failure);
    if (wants_json)
        report_json(simulation, (double)(clock() - began) / CLOCKS_PER_SEC);
    else
        report_text(simulation);
    const int status = tool_finish(failure ? BROKEN_INVARIANT : TOOL_OK);
    if (failure && !(breaches && g_str_has_suffix(failure, breaches)))
        tool_error("%s", failure);
    if (breaches)
        print_errors(breaches);
    g_free(breaches);
    run_free(simulation);
    return status;
}

static int run_many(uint64_t first_seed)
{
    char *(*const drawn_line)(uint64_t) = draws_mixed         ? scenario_mixed_line
                                          : wants_auto_parity ? scenario_drawn_line_with_auto_parity
                                                              : scenario_drawn_line;
    const bool has_passed = drawn_runs ? sweep(drawn_line, first_seed, drawn_runs, controller)
                                       : sweep(random_line, first_seed, random_runs, controller);
    return tool_finish(has_passed ? TOOL_OK : BROKEN_INVARIANT);
}

int main(int argc, char **argv)
{
    parse_command_line(argc, argv);
    char *error = NULL;
    g_ptr_array_add(words, NULL);
    scenario *plan = scenario_new((char **)words->pdata, &error);
    if (!plan)
        tool_usage_error("%s", error);
    const int status = random_runs || drawn_runs ? run_many(plan->seed) : run_and_report(plan);
    scenario_free(plan);
    g_ptr_array_unref(words);
    return status;
}
