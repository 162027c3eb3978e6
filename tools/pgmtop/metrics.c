#include "fields.h"
#include "formats.h"
#include "tool.h"

#include <inttypes.h>
#include <math.h>
#include <pgm/ext.h>
#include <string.h>

typedef struct series {
    const char *labels;
    const void *record;
} series;

/* Prometheus wants all series of a metric together, so the records are gathered first. */
typedef struct gathering {
    GHashTable *label_sets; /* owns them */
    GArray *sockets, *received, *backlogs, *sources, *receivers, *findings;
    GArray *ended_sockets, *ended_received;
} gathering;

/* The text is printable already, so it has no newline. */
static void append_label(GString *labels, const char *name, const char *text)
{
    g_string_append_printf(labels, ",%s=\"", name);
    for (; *text; text++) {
        if (*text == '"' || *text == '\\')
            g_string_append_c(labels, '\\');
        g_string_append_c(labels, *text);
    }
    g_string_append_c(labels, '"');
}

/* Takes the labels. A second series with the same ones would spoil the whole scrape. */
static const char *add_series(gathering *all, GArray *list, GString *labels, const void *record)
{
    if (g_hash_table_contains(all->label_sets, labels->str))
        g_string_append_printf(labels, ",copy=\"%u\"", list->len);
    series added = { g_string_free(labels, FALSE), record };
    g_hash_table_add(all->label_sets, (gpointer)added.labels);
    g_array_append_val(list, added);
    return added.labels;
}

static void gather_peers(gathering *all, const socket_view *socket, const char *socket_labels)
{
    for (guint i = 0; i < socket->sources->len; i++) {
        const source_view *source = &g_array_index(socket->sources, source_view, i);
        GString *labels = g_string_new(socket_labels);
        append_label(labels, "source", source->total.address);
        append_label(labels, "tsi", tsi_text(&source->total.tsi).text);
        add_series(all, all->sources, labels, &source->total);
    }
    for (guint i = 0; i < socket->receivers->len; i++) {
        const receiver_view *receiver = &g_array_index(socket->receivers, receiver_view, i);
        GString *labels = g_string_new(socket_labels);
        append_label(labels, "receiver", receiver->total.address);
        g_string_append_printf(labels, ",id=\"%" PRIu32 "\"", receiver->total.id);
        add_series(all, all->receivers, labels, &receiver->total);
    }
}

static GString *labels_of(const socket_view *socket)
{
    GString *labels = g_string_new(NULL);

    g_string_printf(labels, "pid=\"%d\",fd=\"%d\"", socket->pid, socket->fd);
    append_label(labels, "program", socket->program);
    append_label(labels, "endpoint", socket->endpoint);
    append_label(labels, "role", roles_name(socket->roles));
    return labels;
}

/* With the labels that it had while open, so that a query can join the two. */
static void gather_ended(gathering *all, const socket_view *socket)
{
    series received = { add_series(all, all->ended_sockets, labels_of(socket), &socket->total),
                        &socket->received.total };
    if (socket->roles & PGM_RECEIVER)
        g_array_append_val(all->ended_received, received);
}

static void gather_socket(gathering *all, const socket_view *socket)
{
    GString *labels = labels_of(socket);
    series received = { add_series(all, all->sockets, labels, &socket->total),
                        &socket->received.total };
    series backlog = { received.labels, &socket->received.backlog_seconds };
    if (socket->roles & PGM_RECEIVER) {
        g_array_append_val(all->received, received);
        g_array_append_val(all->backlogs, backlog);
    }
    gather_peers(all, socket, received.labels);
    for (guint i = 0; i < socket->findings->len; i++) {
        const finding *found = socket->findings->pdata[i];
        labels = g_string_new(received.labels);
        append_label(labels, "finding", found->id);
        append_label(labels, "severity", severity_name(found->severity));
        add_series(all, all->findings, labels, found);
    }
}

static void append_heading(GString *text, const char *name, const char *type, const char *help)
{
    g_string_append_printf(text, "# HELP %s %s\n# TYPE %s %s\n", name, help, name, type);
}

/* Times become seconds, as Prometheus asks. */
static void append_field(GString *text, const char *prefix, const field *which, const GArray *list)
{
    bool is_time = g_str_has_suffix(which->name, "_us");
    int stem = (int)(strlen(which->name) - (is_time ? strlen("_us") : 0));
    g_autofree char *name =
        g_strdup_printf("%s_%.*s%s%s", prefix, stem, which->name, is_time ? "_seconds" : "",
                        which->is_counter ? "_total" : "");
    g_autofree char *help = tool_replaced(which->help, "Microseconds", "Seconds");

    append_heading(text, name, which->is_counter ? "counter" : "gauge", help);
    for (guint i = 0; i < list->len; i++) {
        const series *each = &g_array_index(list, series, i);
        uint64_t value = field_value(which, each->record);
        g_string_append_printf(text, "%s{%s} ", name, each->labels);
        if (is_time)
            g_string_append_printf(text, "%.6f\n", (double)value / G_USEC_PER_SEC);
        else
            g_string_append_printf(text, "%" PRIu64 "\n", value);
    }
}

static void append_fields(GString *text, const char *prefix, const field *fields,
                          const GArray *list)
{
    for (const field *each = fields; list->len > 0 && each->name; each++)
        append_field(text, prefix, each, list);
}

static void append_counters(GString *text, const char *prefix, const field *fields,
                            const GArray *list)
{
    for (const field *each = fields; list->len > 0 && each->name; each++)
        if (each->is_counter)
            append_field(text, prefix, each, list);
}

static void append_histogram(GString *text, const series *received)
{
    const struct pgm_source_stats *totals = received->record;
    uint64_t count = 0;

    for (int i = 0; i < PGM_REPAIR_TIME_BUCKETS; i++) {
        char bound[16] = "+Inf";
        if (i < PGM_REPAIR_TIME_BUCKETS - 1)
            g_snprintf(bound, sizeof bound, "%.7g", ldexp(1e-6, i));
        count += totals->repair_times[i];
        g_string_append_printf(text, "pgm_repair_seconds_bucket{%s,le=\"%s\"} %" PRIu64 "\n",
                               received->labels, bound, count);
    }
    g_string_append_printf(text, "pgm_repair_seconds_sum{%s} %.6f\n", received->labels,
                           (double)totals->repair_time_us / G_USEC_PER_SEC);
    g_string_append_printf(text, "pgm_repair_seconds_count{%s} %" PRIu64 "\n", received->labels,
                           count);
}

static void append_all(GString *text, const gathering *all)
{
    append_fields(text, "pgm_socket", socket_fields, all->sockets);
    append_fields(text, "pgm_received", source_fields, all->received);
    append_fields(text, "pgm_source", source_fields, all->sources);
    append_fields(text, "pgm_receiver", receiver_fields, all->receivers);
    append_counters(text, "pgm_ended_socket", socket_fields, all->ended_sockets);
    append_counters(text, "pgm_ended_received", source_fields, all->ended_received);
    append_heading(text, "pgm_repair_seconds", "histogram",
                   "Time from finding a gap to filling it");
    for (guint i = 0; i < all->received->len; i++)
        append_histogram(text, &g_array_index(all->received, series, i));
    append_heading(text, "pgm_backlog_seconds", "gauge", "How far the program is behind");
    for (guint i = 0; i < all->backlogs->len; i++) {
        const series *each = &g_array_index(all->backlogs, series, i);
        g_string_append_printf(text, "pgm_backlog_seconds{%s} %.6f\n", each->labels,
                               *(const double *)each->record);
    }
    append_heading(text, "pgm_finding", "gauge", "Present while a socket shows this symptom");
    for (guint i = 0; i < all->findings->len; i++)
        g_string_append_printf(text, "pgm_finding{%s} 1\n",
                               g_array_index(all->findings, series, i).labels);
}

GString *format_metrics(const host_view *host)
{
    GString *text = g_string_new(NULL);
    gathering all = { .label_sets = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL) };
    GArray **lists[] = { &all.sockets,   &all.received, &all.backlogs,      &all.sources,
                         &all.receivers, &all.findings, &all.ended_sockets, &all.ended_received };

    for (size_t i = 0; i < G_N_ELEMENTS(lists); i++)
        *lists[i] = g_array_new(FALSE, FALSE, sizeof(series));
    for (guint i = 0; i < host->sockets->len; i++)
        gather_socket(&all, host->sockets->pdata[i]);
    for (guint i = 0; i < host->ended->len; i++)
        gather_ended(&all, host->ended->pdata[i]);

    append_heading(text, "pgm_sockets", "gauge", "Sockets that are shown");
    g_string_append_printf(text, "pgm_sockets %u\n", host->sockets->len);
    append_heading(text, "pgm_sockets_unreadable", "gauge",
                   "Sockets of other users or of a later release");
    g_string_append_printf(text, "pgm_sockets_unreadable %u\n", host->hidden + host->unknown);
    append_all(text, &all);

    for (size_t i = 0; i < G_N_ELEMENTS(lists); i++)
        g_array_unref(*lists[i]);
    g_hash_table_unref(all.label_sets);
    return text;
}
