/* The verdict, and rule 3: repairs are bounded by a small multiple of what was lost. */
#include "judge/rules.h"

#include <math.h>

enum {
    REPAIR_FACTOR = 3,
    SPARE_REPAIRS = 10,
    MOST_COPIES = 8 /* past these, a source is feeding a path that takes nothing */
};

const char *rule_name(enum rule rule)
{
    static const char *const names[] = { [RULE_LOSS] = "rule 1 (needless loss)",
                                         [RULE_PACE] = "rule 2 (held up)",
                                         [RULE_REPAIRS] = "rule 3 (needless repairs)",
                                         [RULE_CAUSE] = "rule 4 (wrong cause)" };
    return names[rule];
}

void verdict_add(verdict *found, enum rule rule, const char *format, ...)
{
    if (found->breaches[rule])
        return;
    va_list arguments;
    va_start(arguments, format);
    found->breaches[rule] = g_strdup_vprintf(format, arguments);
    va_end(arguments);
}

char *verdict_text(const verdict *found)
{
    GString *text = g_string_new(NULL);
    for (enum rule rule = 0; rule < RULE_COUNT; rule++)
        if (found->breaches[rule])
            g_string_append_printf(text, "%s%s: %s", text->len ? "\n" : "", rule_name(rule),
                                   found->breaches[rule]);
    return g_string_free(text, text->len == 0);
}

void verdict_clear(verdict *found)
{
    for (enum rule rule = 0; rule < RULE_COUNT; rule++)
        g_clear_pointer(&found->breaches[rule], g_free);
}

uint32_t copies_lost(const view *seen, uint32_t position)
{
    const fate *entry = fate_at(seen, position);
    const GArray *repairs = sent_at(seen->source, position)->repair_times;
    if (entry->was_kept)
        return MIN(entry->copies_lost, MOST_COPIES);
    return entry->tries ? MIN(1 + (repairs ? repairs->len : 0), MOST_COPIES) : 0;
}

/* Timers that the user set below the round trip ask again before an answer can come. */
static double echoes_of(const path *way)
{
    const pgm_config *config = &way->receiver->config;
    const uint64_t timer = lower_rate(config->nak_repeat, config->nak_data_wait);
    const uint64_t holdoff = way->source->config.holdoff;
    const double receivers = (double)way->source->node->run->plan->receivers;
    return (1 + (timer ? floor((double)way->shortest_trip / (double)timer) : 0)) *
           (holdoff && holdoff < way->try_time ? receivers : 1);
}

/* One repair serves all who lack the packet, so each counts as for the receiver that lost most. */
static void judge_repairs(const party *source, const GArray *paths, verdict *found)
{
    double *needs = g_new0(double, source->packets->len + 1);
    double echoes = 1;
    for (guint n = 0; n < paths->len; n++) {
        const path *way = &g_array_index(paths, path, n);
        if (way->source != source)
            continue;
        /* Parity stands for no one packet, so its own losses are reckoned, not counted. */
        const bool is_flooded = way->is_overloaded || way->receiver->node->host->overflows > 0;
        const double with_parity = !source->config.fec_group ? 1
                                   : is_flooded              ? MOST_COPIES
                                                : 1 / MAX(1 - way->loss, 1.0 / MOST_COPIES);
        /* A link that the user's rate overloads may pass only one copy of each round. */
        const bool serves_one =
            way->is_overloaded && source->node->plan->bottleneck && copies_sent_by(source) > 1;
        echoes = MAX(echoes, echoes_of(way));
        for (uint32_t i = 0; i < source->packets->len; i++) {
            const uint32_t copies = copies_lost(way->seen, i);
            /* Parity that served others before it knew of the packet is of no use to it. */
            const uint32_t rounds_missed =
                copies ? fate_at(way->seen, i)->parity_missed / MAX(source->config.fec_group, 1)
                       : 0;
            const double need = MIN(copies + rounds_missed, MOST_COPIES) * with_parity;
            needs[i] = serves_one ? needs[i] + need : MAX(needs[i], need);
        }
    }
    double lost = 0;
    for (uint32_t i = 0; i < source->packets->len; i++)
        lost += needs[i];
    g_free(needs);
    const double limit = REPAIR_FACTOR * echoes * lost + SPARE_REPAIRS;
    const double repairs = (double)(source->repairs - source->single_repairs) +
                           (double)source->single_repairs / (double)copies_sent_by(source);
    if (repairs > limit)
        verdict_add(found, RULE_REPAIRS, "%s sent %.0f repairs for %.0f losses; the limit is %.0f",
                    source->node->name, repairs, lost, limit);
}

static void add_paths(GArray *paths, const witness *record, party *source)
{
    GPtrArray *views = g_ptr_array_new();
    uint64_t group_losses = 0;
    for (guint i = 0; i < record->parties->len; i++) {
        party *receiver = record->parties->pdata[i];
        if (receiver->node->is_source)
            continue;
        view *seen = witness_view(receiver, source);
        witness_end_streaks(seen);
        for (uint32_t position = 0; position < seen->fates->len; position++)
            group_losses += copies_lost(seen, position);
        g_ptr_array_add(views, seen);
    }
    for (guint i = 0; i < views->len; i++) {
        const path way = path_of(views->pdata[i], group_losses);
        g_array_append_val(paths, way);
    }
    g_ptr_array_unref(views);
}

verdict judge_and_free(run *finished)
{
    verdict found = { 0 };
    const GPtrArray *sources = finished->witness->sources;
    GArray *paths = g_array_new(false, false, sizeof(path));
    for (guint i = 0; i < sources->len; i++) {
        add_paths(paths, finished->witness, sources->pdata[i]);
        judge_unsent(sources->pdata[i], &found);
        judge_repairs(sources->pdata[i], paths, &found);
    }
    pace *race = pace_new(finished, paths);
    for (guint i = 0; i < paths->len; i++) {
        path *way = &g_array_index(paths, path, i);
        judge_losses(way, &found);
        judge_last_delivery(way, &found);
        judge_causes(way, &found);
        path_clear(way);
    }
    g_array_unref(paths);
    run_free(finished);
    pace_judge_and_free(race, &found);
    return found;
}
