#include "report_meter.h"

#include "tool.h"

#include <stdio.h>

static struct tool_text name_of(const flow_figures *flow)
{
    struct tool_text name;
    g_snprintf(name.text, sizeof name.text, "%s%s", flow->who->is_source ? "" : "TCP to ",
               flow->who->name);
    return name;
}

static struct tool_text duration(uint64_t time)
{
    return tool_duration((double)time / 1e6);
}

static void print_steps(const GArray *steps)
{
    const figures *first = &g_array_index(steps, figures, 0);
    printf("\n%10s %10s %7s", "Until", "queue", "loss");
    for (unsigned i = 0; i < first->flow_count; i++)
        printf(" %13s", name_of(&first->flows[i]).text);
    for (const figures *step = first; step < first + steps->len; step++) {
        printf("\n%8.3f s %10s %6.1f%%", (double)step->to / 1e6, duration(step->queue_median).text,
               100 * step->loss);
        for (unsigned i = 0; i < step->flow_count; i++)
            printf(" %13s", tool_rate(step->flows[i].goodput).text);
    }
    printf("\n");
}

void report_meter_text(const meter *measured)
{
    const figures *whole = meter_whole(measured);
    if (!whole) {
        printf("\nMeasured         nothing, as a source had finished by then\n");
        return;
    }
    printf("\nMeasured         from %s to %s\n", duration(whole->from).text,
           duration(whole->to).text);
    for (unsigned i = 0; i < whole->flow_count; i++)
        printf("  %-14s %s, a share of %.0f%%\n", name_of(&whole->flows[i]).text,
               tool_rate(whole->flows[i].goodput).text, 100 * whole->flows[i].share);
    if (whole->flow_count > 1)
        printf("  fairness       %.3f by Jain's index\n", whole->fairness);
    printf("  queue          p50 %s, p99 %s\n", duration(whole->queue_median).text,
           duration(whole->queue_p99).text);
    printf("  loss           %.2f%% on the worst link\n", 100 * whole->loss);
    printf("  feedback       %.2f%% of the data's packets\n", 100 * whole->feedback);
    if (meter_steps(measured)->len > 0)
        print_steps(meter_steps(measured));
}

static void add_figures(tool_json *json, const figures *stretch)
{
    tool_json_fixed(json, "from", stretch->from, 6);
    tool_json_fixed(json, "to", stretch->to, 6);
    tool_json *flows = tool_json_array(json, "flows");
    for (unsigned i = 0; i < stretch->flow_count; i++) {
        tool_json *flow = tool_json_object(flows, NULL);
        tool_json_text(flow, "name", name_of(&stretch->flows[i]).text);
        tool_json_real(flow, "goodput", stretch->flows[i].goodput, "%.1f");
        tool_json_real(flow, "share", stretch->flows[i].share, "%.6f");
    }
    tool_json_real(json, "fairness", stretch->fairness, "%.6f");
    tool_json *queue = tool_json_object(json, "queue_us");
    tool_json_count(queue, "p50", stretch->queue_median);
    tool_json_count(queue, "p99", stretch->queue_p99);
    tool_json_real(json, "loss", stretch->loss, "%.6f");
    tool_json_real(json, "feedback", stretch->feedback, "%.6f");
}

void report_meter_json(const meter *measured, tool_json *json)
{
    const GArray *steps = meter_steps(measured);
    if (meter_whole(measured))
        add_figures(tool_json_object(json, "measured"), meter_whole(measured));
    else
        tool_json_text(json, "measured", NULL);
    tool_json *timeline = tool_json_array(json, "timeline");
    for (guint i = 0; i < steps->len; i++)
        add_figures(tool_json_object(timeline, NULL), &g_array_index(steps, figures, i));
}
