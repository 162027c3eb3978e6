/* Packets in flight, and the filters and the trace that look at them. */
#include "world/insider.h"

void sim_datagram_parse(sim_datagram *datagram)
{
    sim_packet *packet = &datagram->packet;
    memset(&packet->pgm, 0, sizeof packet->pgm);
    g_free(packet->plain);
    packet->plain = sim_insider_open(packet->sender->world, packet->bytes, packet->length);
    const uint8_t *bytes = packet->plain ? packet->plain : packet->bytes;
    const size_t length = packet->length - (packet->plain ? PGM_SEAL_OVERHEAD : 0U);
    packet->is_valid = pgm_packet_parse(bytes, length, &packet->pgm) == PGM_PARSED &&
                       pgm_packet_verify(bytes, length);
    if (!packet->is_valid)
        memset(&packet->pgm, 0, sizeof packet->pgm);
}

sim_datagram *sim_datagram_new(const sim_packet *envelope, const void *bytes, size_t length)
{
    /* Not a byte to spare, so that a sanitizer sees a read past the end. */
    sim_datagram *datagram = g_malloc(offsetof(sim_datagram, bytes) + MAX(length, 2));
    datagram->packet = *envelope;
    datagram->packet.bytes = datagram->bytes;
    datagram->packet.length = length;
    datagram->packet.plain = NULL;
    datagram->references = 1;
    datagram->is_raw = false;
    datagram->is_forwarded = false;
    if (length > 0)
        memcpy(datagram->bytes, bytes, length);
    sim_datagram_parse(datagram);
    return datagram;
}

sim_datagram *sim_datagram_copy(const sim_datagram *original)
{
    sim_datagram *copy =
        sim_datagram_new(&original->packet, original->bytes, original->packet.length);
    copy->is_raw = original->is_raw;
    return copy;
}

void sim_datagrams_release(GQueue *queue)
{
    while (queue->length > 0)
        sim_datagram_release(g_queue_pop_head(queue));
}

void sim_datagram_release(void *datagram)
{
    if (--((sim_datagram *)datagram)->references > 0)
        return;
    g_free(((sim_datagram *)datagram)->packet.plain);
    g_free(datagram);
}

void sim_add_filter(sim_world *world, sim_filter *filter, void *data)
{
    const sim_installed_filter installed = { filter, data };
    g_array_append_val(world->filters, installed);
}

bool sim_passes_filters(const sim_packet *packet, enum sim_stage stage, sim_host *host)
{
    const GArray *filters = host->world->filters;
    if (stage == SIM_SENT)
        sim_trace_packet(packet, "sent by", host);
    for (unsigned i = 0; i < filters->len; i++) {
        const sim_installed_filter installed = g_array_index(filters, sim_installed_filter, i);
        if (!installed.filter(packet, stage, host, installed.data)) {
            sim_trace_packet(packet, "filtered at", host);
            return false;
        }
    }
    return true;
}

typedef struct drop_rule {
    const sim_host *host;
    int type;
    int64_t sqn;
    int64_t times;
} drop_rule;

static bool apply_drop_rule(const sim_packet *packet, enum sim_stage stage, sim_host *host,
                            void *data)
{
    drop_rule *rule = data;
    const bool is_here =
        rule->host ? stage == SIM_ARRIVED && host == rule->host : stage == SIM_SENT;
    if (!is_here || !packet->is_valid || rule->times == 0 ||
        (rule->type != SIM_ANY && rule->type != packet->pgm.type) ||
        (rule->sqn != SIM_ANY && rule->sqn != packet->pgm.sqn))
        return true;
    if (rule->times > 0)
        rule->times--;
    return false;
}

void sim_drop(sim_world *world, sim_host *host, int type, int64_t sqn, int64_t times)
{
    drop_rule *rule = sim_allocate(world, sizeof *rule);
    *rule = (drop_rule){ host, type, sqn, times };
    sim_add_filter(world, apply_drop_rule, rule);
}

static void describe_options(GString *text, const pgm_packet *pgm)
{
    if (pgm->has & PGM_HAS_NAK_LIST)
        for (unsigned i = 0; i < pgm->list_length; i++)
            g_string_append_printf(text, ",%u", pgm->list[i]);
    if (pgm->type == PGM_SPM)
        g_string_append_printf(text, " trail %u lead %u", pgm->trail, pgm->lead);
    if (pgm->type == PGM_ODATA || pgm->type == PGM_RDATA)
        g_string_append_printf(text, " trail %u, %u bytes", pgm->trail, pgm->payload_length);
    if (pgm->flags & PGM_OPT_PARITY)
        g_string_append(text, " parity");
    if (pgm->is_private)
        g_string_append(text, " private");
    if (pgm->has & PGM_HAS_FRAGMENT)
        g_string_append_printf(text, " fragment of %u at %u/%u", pgm->fragment.first_sqn,
                               pgm->fragment.offset, pgm->fragment.total);
    if (pgm->has & PGM_HAS_CURR_TGSIZE)
        g_string_append_printf(text, " group of %u", pgm->current_group_size);
    if (pgm->has & PGM_HAS_TALLY)
        g_string_append_printf(text, " tally %u", pgm->tally.sent);
    if (pgm->has & PGM_HAS_INTAKE)
        g_string_append_printf(text, " got %u of %u", pgm->intake.arrived, pgm->intake.passed);
    if (pgm->has & PGM_HAS_PROGRESS)
        g_string_append_printf(text, " read to %u+%u flags %u", pgm->progress.next_sqn,
                               pgm->progress.window, pgm->progress.flags);
    if (pgm->has & PGM_HAS_SUBSCRIBE)
        g_string_append_printf(text, " subscription step %u", pgm->subscribe.step);
    if (pgm->has & PGM_HAS_TIMING)
        g_string_append_printf(text, " reach %u ms flags %u", pgm->timing.reach_ms,
                               pgm->timing.flags);
    if (pgm->has & PGM_HAS_ECHO && pgm->echo.flags & PGM_ECHO_STAY)
        g_string_append(text, " STAY");
    if (pgm->has & PGM_HAS_FIN)
        g_string_append(text, " FIN");
    if (pgm->has & PGM_HAS_RST)
        g_string_append(text, " RST");
}

char *sim_describe(const sim_packet *packet)
{
    static const char *const names[16] = {
        [PGM_SPM] = "SPM",     [PGM_POLL] = "POLL", [PGM_POLR] = "POLR", [PGM_ODATA] = "ODATA",
        [PGM_RDATA] = "RDATA", [PGM_NAK] = "NAK",   [PGM_NNAK] = "NNAK", [PGM_NCF] = "NCF",
        [PGM_SPMR] = "SPMR",   [PGM_ACK] = "ACK",
    };
    char from[PGM_ADDRESS_STRLEN];
    char to[PGM_ADDRESS_STRLEN];
    GString *text = g_string_new(NULL);
    g_string_printf(text, "%s > %s ", pgm_addr_format(&packet->from, from, sizeof from),
                    pgm_addr_format(&packet->to, to, sizeof to));
    if (packet->is_valid) {
        g_string_append_printf(text, "%s %u", names[packet->pgm.type % 16], packet->pgm.sqn);
        describe_options(text, &packet->pgm);
    } else if (packet->plain) {
        g_string_append(text, packet->plain[PGM_AT_TYPE] == PGM_ANSWER ? "answer" : "challenge");
    } else {
        g_string_append_printf(text, "%zu invalid bytes", packet->length);
    }
    return g_string_free(text, false);
}

void sim_trace(sim_world *world)
{
    world->is_tracing = true;
}

void sim_trace_packet(const sim_packet *packet, const char *fate, const sim_host *host)
{
    if (!host->world->is_tracing)
        return;
    char *text = sim_describe(packet);
    g_printerr("%.6f %s host %u: %s\n", (double)(host->world->now - SIM_START) / 1e6, fate,
               host->number, text);
    g_free(text);
}
