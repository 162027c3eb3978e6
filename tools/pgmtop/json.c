#include "fields.h"
#include "formats.h"
#include "tool.h"

#include <inttypes.h>

static void append_text(GString *json, const char *name, const char *text)
{
    g_string_append_printf(json, "\"%s\":", name);
    tool_append_json_string(json, text, -1);
    g_string_append_c(json, ',');
}

static void append_time(GString *json, const char *name, uint64_t time_us)
{
    g_string_append_printf(json, "\"%s\":%" PRIu64 ".%06" PRIu64 ",", name,
                           time_us / G_USEC_PER_SEC, time_us % G_USEC_PER_SEC);
}

/* Members and elements are written with a comma after each, which closing takes back. */
static void close_with(GString *json, const char *bracket)
{
    if (json->str[json->len - 1] == ',')
        g_string_truncate(json, json->len - 1);
    g_string_append(json, bracket);
}

static void append_fields(GString *json, const socket_view *socket, const field *fields,
                          const void *total, const void *recent)
{
    g_string_append(json, "\"stats\":{");
    for (const field *each = fields; each->name; each++)
        g_string_append_printf(json, "\"%s\":%" PRIu64 ",", each->name, field_value(each, total));
    close_with(json, "},\"per_second\":{");
    for (const field *each = fields; each->name; each++)
        if (each->is_counter)
            g_string_append_printf(json, "\"%s\":%.6g,", each->name,
                                   per_second(socket, field_value(each, recent)));
    close_with(json, "},");
}

static void append_reception(GString *json, const socket_view *socket, const source_view *source)
{
    append_fields(json, socket, source_fields, &source->total, &source->recent);
    g_string_append_printf(json, "\"missed_percent\":%.4g,\"repair_times\":[",
                           source_missed_percent(&source->lately));
    for (size_t i = 0; i < PGM_REPAIR_TIME_BUCKETS; i++)
        g_string_append_printf(json, "%" PRIu64 ",", source->total.repair_times[i]);
    close_with(json, "]},");
}

static void append_sources(GString *json, const socket_view *socket)
{
    g_string_append(json, "\"received\":{");
    append_reception(json, socket, &socket->received);
    g_string_append(json, "\"sources\":[");
    for (guint i = 0; i < socket->sources->len; i++) {
        const source_view *source = &g_array_index(socket->sources, source_view, i);
        g_string_append_c(json, '{');
        append_text(json, "tsi", tsi_text(&source->total.tsi).text);
        append_text(json, "address", source->total.address);
        append_text(json, "state", source_state_name(source->total.state));
        append_reception(json, socket, source);
    }
    close_with(json, "],");
}

static void append_receivers(GString *json, const socket_view *socket)
{
    g_string_append(json, "\"receivers\":[");
    for (guint i = 0; i < socket->receivers->len; i++) {
        const receiver_view *receiver = &g_array_index(socket->receivers, receiver_view, i);
        g_autofree char *flags = receiver_flag_names(receiver->total.flags, "\"");
        g_string_append_printf(json, "{\"id\":%" PRIu32 ",\"flags\":[%s],", receiver->total.id,
                               flags);
        append_text(json, "address", receiver->total.address);
        g_string_append_printf(json, "\"share_percent\":%.4g,",
                               receiver_share_percent(socket, receiver));
        append_fields(json, socket, receiver_fields, &receiver->total, &receiver->recent);
        close_with(json, "},");
    }
    close_with(json, "],");
}

static void append_losses(GString *json, const socket_view *socket)
{
    g_string_append(json, "\"losses\":[");
    for (guint i = 0; i < socket->losses->len; i++) {
        const struct pgm_event *loss = &g_array_index(socket->losses, struct pgm_event, i);
        g_autofree char *causes = loss_cause_names(loss->causes, "\"");
        g_string_append_c(json, '{');
        append_time(json, "time", loss->time_us);
        append_text(json, "tsi", tsi_text(&loss->tsi).text);
        append_text(json, "address", loss->address);
        g_string_append_printf(json, "\"sqn\":%" PRIu32 ",\"count\":%" PRIu64 ",\"causes\":[%s]},",
                               loss->sqn, loss->count, causes);
    }
    close_with(json, "],");
}

static void append_socket(GString *json, const socket_view *socket)
{
    g_string_append_printf(json, "{\"pid\":%d,\"fd\":%d,", socket->pid, socket->fd);
    append_text(json, "program", socket->program);
    append_text(json, "endpoint", socket->endpoint);
    append_text(json, "role", roles_name(socket->roles));
    append_text(json, "tsi", tsi_text(&socket->tsi).text);
    append_time(json, "opened", socket->opened_us);
    append_text(json, "health", severity_name(findings_worst(socket->findings)));
    append_fields(json, socket, socket_fields, &socket->total, &socket->recent);
    append_sources(json, socket);
    append_receivers(json, socket);
    append_losses(json, socket);
    g_string_append(json, "\"findings\":");
    findings_append_json(json, socket->findings);
    g_string_append(json, "},");
}

GString *format_json(const host_view *host)
{
    GString *json = g_string_new("{\"version\":1,");

    append_text(json, "host", g_get_host_name());
    append_time(json, "time", (uint64_t)host->time_us);
    g_string_append_printf(json, "\"hidden_sockets\":%u,\"unknown_sockets\":%u,\"sockets\":[",
                           host->hidden, host->unknown);
    for (guint i = 0; i < host->sockets->len; i++)
        append_socket(json, host->sockets->pdata[i]);
    close_with(json, "]}\n");
    return json;
}
