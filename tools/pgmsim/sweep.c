#include "sweep.h"

#include "judge/judge.h"
#include "tool.h"

#include <signal.h>
#include <stdio.h>
#include <unistd.h>

typedef struct tally {
    int run;
    int passed;
    int broke_invariant;
    int judged;
    int sent_parity;
    int broke_rule[RULE_COUNT];
} tally;

static char *volatile replay_note; /* for a crash */

static void on_crash(int number)
{
    const char *note = replay_note;
    if (note && write(STDERR_FILENO, note, strlen(note)) < 0)
        _exit(TOOL_FAILED);
    raise(number);
}

/* True if it passed. */
static bool run_plan(const scenario *plan, tally *counts)
{
    run *simulation = run_new(plan);
    const char *failure = run_to_end(simulation);
    bool has_passed = !failure;
    counts->sent_parity += simulation->parity.packets > 0;
    counts->judged += plan->is_judged;
    counts->broke_invariant += failure != NULL;
    if (failure)
        tool_error("%s", failure);
    if (failure || !plan->is_judged) {
        run_free(simulation);
        return has_passed;
    }
    verdict found = judge_and_free(simulation);
    for (enum rule rule = 0; rule < RULE_COUNT; rule++) {
        if (found.breaches[rule]) {
            tool_error("%s: %s", rule_name(rule), found.breaches[rule]);
            counts->broke_rule[rule]++;
            has_passed = false;
        }
    }
    verdict_clear(&found);
    return has_passed;
}

static void run_line(const char *line, tally *counts)
{
    char *error = NULL;
    char *note = g_strdup_printf("  replay: pgmsim %s\n", line);
    replay_note = note;
    scenario *plan = scenario_from_line(line, &error);
    const bool has_passed = plan && run_plan(plan, counts);
    replay_note = NULL;
    if (plan)
        scenario_free(plan);
    else
        tool_error("%s", error);
    if (!has_passed)
        fputs(note, stderr);
    counts->run++;
    counts->passed += has_passed;
    g_free(error);
    g_free(note);
}

bool sweep(char *(*line_of)(uint64_t seed), uint64_t first_seed, int count, const char *controller)
{
    const int fatal[] = { SIGSEGV, SIGABRT, SIGFPE, SIGILL, SIGTRAP, SIGINT, SIGTERM };
    const struct sigaction action = { .sa_handler = on_crash, .sa_flags = (int)SA_RESETHAND };
    for (size_t i = 0; i < G_N_ELEMENTS(fatal); i++)
        sigaction(fatal[i], &action, NULL);
    tally counts = { 0 };
    for (int i = 0; i < count; i++) {
        const uint64_t seed = first_seed + (uint64_t)i;
        char *line = line_of(seed);
        if (controller || seed % 3 == 0)
            line = scenario_with_controller(line, controller ? controller : "pgmcc");
        if (!controller || scenario_has_controller(line))
            run_line(line, &counts);
        g_free(line);
    }
    printf("%d of %d scenarios kept the invariant%s\n", counts.passed, counts.run,
           counts.judged ? " and the four rules" : "");
    if (counts.judged)
        printf("%7d sent parity\n%7d broke the invariant\n", counts.sent_parity,
               counts.broke_invariant);
    for (enum rule rule = 0; counts.judged && rule < RULE_COUNT; rule++)
        printf("%7d broke %s\n", counts.broke_rule[rule], rule_name(rule));
    return counts.passed == counts.run;
}
