#include "fields.h"
#include "formats.h"
#include "tool_json.h"

static void add_time(tool_json *json, const char *key, uint64_t time_us)
{
    tool_json_fixed(json, key, time_us, 6);
}

static void add_names(tool_json *json, const char *key, const char *joined_by_commas)
{
    g_auto(GStrv) names = g_strsplit(joined_by_commas, ",", -1);
    tool_json *list = tool_json_array(json, key);

    for (char **name = names; *name; name++)
        tool_json_text(list, NULL, *name);
}

static void add_fields(tool_json *json, const socket_view *socket, const field *fields,
                       const void *total, const void *recent)
{
    tool_json *stats = tool_json_object(json, "stats");
    tool_json *rates = tool_json_object(json, "per_second");

    for (const field *each = fields; each->name; each++) {
        tool_json_count(stats, each->name, field_value(each, total));
        if (each->is_counter)
            tool_json_real(rates, each->name, per_second(socket, field_value(each, recent)),
                           "%.6g");
    }
}

static void add_reception(tool_json *json, const socket_view *socket, const source_view *source)
{
    add_fields(json, socket, source_fields, &source->total, &source->recent);
    tool_json_real(json, "missed_percent", source_missed_percent(&source->lately), "%.4g");
    tool_json_real(json, "backlog_seconds", source->backlog_seconds, "%.6g");
    g_autofree char *doubts = clock_doubt_names(source->total.clock_doubts);
    add_names(json, "clock_doubts", doubts);
    tool_json *times = tool_json_array(json, "repair_times");
    for (size_t i = 0; i < PGM_REPAIR_TIME_BUCKETS; i++)
        tool_json_count(times, NULL, source->total.repair_times[i]);
}

static void add_sources(tool_json *list, const socket_view *socket)
{
    for (guint i = 0; i < socket->sources->len; i++) {
        const source_view *source = &g_array_index(socket->sources, source_view, i);
        tool_json *json = tool_json_new();
        tool_json_text(json, "tsi", tsi_text(&source->total.tsi).text);
        tool_json_text(json, "address", source->total.address);
        tool_json_text(json, "state", source_state_name(source->total.state));
        add_reception(json, socket, source);
        tool_json_embed(list, NULL, json);
    }
}

static void add_receivers(tool_json *list, const socket_view *socket)
{
    for (guint i = 0; i < socket->receivers->len; i++) {
        const receiver_view *receiver = &g_array_index(socket->receivers, receiver_view, i);
        g_autofree char *flags = receiver_flag_names(receiver->total.flags);
        tool_json *json = tool_json_new();
        tool_json_count(json, "id", receiver->total.id);
        add_names(json, "flags", flags);
        tool_json_text(json, "address", receiver->total.address);
        tool_json_real(json, "share_percent", receiver_share_percent(socket, receiver), "%.4g");
        tool_json_real(json, "backlog_seconds", receiver->backlog_seconds, "%.6g");
        add_fields(json, socket, receiver_fields, &receiver->total, &receiver->recent);
        tool_json_embed(list, NULL, json);
    }
}

static void add_losses(tool_json *list, const socket_view *socket)
{
    for (guint i = 0; i < socket->losses->len; i++) {
        const struct pgm_event *loss = &g_array_index(socket->losses, struct pgm_event, i);
        g_autofree char *causes = loss_cause_names(loss->causes);
        tool_json *json = tool_json_new();
        add_time(json, "time", loss->time_us);
        tool_json_text(json, "tsi", tsi_text(&loss->tsi).text);
        tool_json_text(json, "address", loss->address);
        tool_json_count(json, "sqn", loss->sqn);
        tool_json_count(json, "count", loss->count);
        tool_json_count(json, "messages", loss->messages);
        tool_json_bool(json, "messages_exact", loss->code != 0);
        add_names(json, "causes", causes);
        tool_json_embed(list, NULL, json);
    }
}

static void describe_socket(tool_json *json, const socket_view *socket)
{
    tool_json_count(json, "pid", (uint64_t)socket->pid);
    tool_json_count(json, "fd", (uint64_t)socket->fd);
    tool_json_text(json, "program", socket->program);
    tool_json_text(json, "endpoint", socket->endpoint);
    tool_json *options = tool_json_array(json, "options");
    for (char **option = socket->options; option && *option; option++)
        tool_json_text(options, NULL, *option);
    tool_json_text(json, "role", roles_name(socket->roles));
    tool_json_text(json, "tsi", tsi_text(&socket->tsi).text);
    add_time(json, "opened", socket->opened_us);
    if (socket->ended_us)
        add_time(json, "ended", socket->ended_us);
    tool_json_text(json, "health", severity_name(findings_worst(socket->findings)));
    add_fields(json, socket, socket_fields, &socket->total, &socket->recent);
    add_reception(tool_json_object(json, "received"), socket, &socket->received);
    add_sources(tool_json_array(json, "sources"), socket);
    add_receivers(tool_json_array(json, "receivers"), socket);
    add_losses(tool_json_array(json, "losses"), socket);
    findings_add_to_json(json, socket->findings);
}

GString *format_json(const host_view *host)
{
    GString *text = g_string_new(NULL);
    tool_json *json = tool_json_new();

    tool_json_count(json, "version", 1);
    tool_json_text(json, "host", g_get_host_name());
    add_time(json, "time", (uint64_t)host->time_us);
    tool_json_count(json, "hidden_sockets", host->hidden);
    tool_json_count(json, "unknown_sockets", host->unknown);
    tool_json *sockets = tool_json_array(json, "sockets");
    for (guint i = 0; i < host->sockets->len; i++)
        describe_socket(tool_json_object(sockets, NULL), host->sockets->pdata[i]);
    tool_json *ended = tool_json_array(json, "ended_sockets");
    for (guint i = 0; i < host->ended->len; i++)
        describe_socket(tool_json_object(ended, NULL), host->ended->pdata[i]);
    tool_json_finish(json, text);
    return text;
}
