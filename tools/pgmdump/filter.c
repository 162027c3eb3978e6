#include "filter.h"

#include "tool.h"

enum { GSI_SIZE = sizeof(pgm_gsi_t), MAX_TSIS_SEEN = 65536 };

static bool read_tsi(const char *text, pgm_tsi_t *tsi)
{
    g_auto(GStrv) parts = g_strsplit(text, ".", -1);
    const guint count = g_strv_length(parts);
    guint64 values[GSI_SIZE + 1] = { 0 };
    if (count != GSI_SIZE && count != GSI_SIZE + 1)
        return false;
    for (guint i = 0; i < count; i++)
        if (!g_ascii_string_to_unsigned(parts[i], 10, 0, i < GSI_SIZE ? UINT8_MAX : UINT16_MAX,
                                        &values[i], NULL))
            return false;
    for (size_t i = 0; i < GSI_SIZE; i++)
        tsi->gsi.identifier[i] = (uint8_t)values[i];
    tsi->sport = htobe16((uint16_t)values[GSI_SIZE]);
    return true;
}

static void add_source(struct filter *filter, const char *text)
{
    pgm_tsi_t tsi;
    pgm_addr address;
    if (read_tsi(text, &tsi))
        g_array_append_val(filter->tsis, tsi);
    else if (!pgm_addr_parse(text, &address) || address.port != 0)
        tool_usage_error("--source '%s' is not an address (10.0.0.1), a TSI (1.2.3.4.5.6.1000) or "
                         "a GSI (1.2.3.4.5.6)",
                         text);
    else if (pgm_addr_is_multicast(&address))
        tool_usage_error("--source %s is a group; select one with the filter 'host %s'", text,
                         text);
    else
        g_array_append_val(filter->addresses, address);
}

static void add_type(struct filter *filter, const char *text)
{
    for (unsigned type = 0; type < TYPE_COUNT; type++) {
        if (type_name(type) && g_ascii_strcasecmp(text, type_name(type)) == 0) {
            filter->types |= 1U << type;
            return;
        }
    }
    tool_usage_error("--type '%s' is not one of SPM, ODATA, RDATA, NAK, NNAK, NCF, SPMR, ACK, POLL "
                     "and POLR",
                     text);
}

static uint16_t read_port(const char *option, const char *text)
{
    guint64 port = 0;
    if (!g_ascii_string_to_unsigned(text, 10, 1, UINT16_MAX, &port, NULL))
        tool_usage_error("%s '%s' is not a number from 1 to 65535", option, text);
    return (uint16_t)port;
}

static void add_port(struct filter *filter, const char *text)
{
    filter->is_wanted_port[read_port("--port", text)] = true;
    filter->has_ports = true;
}

static void add_udp_port(struct filter *filter, const char *text)
{
    filter->is_pgm_port[read_port("--udp-port", text)] = true;
}

static void add_each(struct filter *filter, char **lists,
                     void (*add)(struct filter *, const char *))
{
    for (; lists && *lists; lists++) {
        g_auto(GStrv) items = g_strsplit(*lists, ",", -1);
        if (!*items)
            add(filter, "");
        for (char **item = items; *item; item++)
            add(filter, g_strstrip(*item));
    }
}

static int64_t read_ns(const char *option, const char *text, int64_t otherwise)
{
    return text ? tool_parse_time(option, text) * 1000 : otherwise;
}

struct filter *filter_new(const struct filter_texts *texts)
{
    struct filter *filter = g_new0(struct filter, 1);
    filter->tsis = g_array_new(FALSE, FALSE, sizeof(pgm_tsi_t));
    filter->addresses = g_array_new(FALSE, FALSE, sizeof(pgm_addr));
    filter->tsis_seen = g_hash_table_new_full(tsi_key_hash, g_int64_equal, g_free, NULL);
    add_each(filter, texts->sources, add_source);
    add_each(filter, texts->types, add_type);
    add_each(filter, texts->ports, add_port);
    add_each(filter, texts->udp_ports, add_udp_port);
    filter->since_ns = read_ns("--since", texts->since, INT64_MIN);
    filter->until_ns = read_ns("--until", texts->until, INT64_MAX);
    if (filter->since_ns > filter->until_ns)
        tool_usage_error("--since %s is after --until %s", texts->since, texts->until);
    return filter;
}

void filter_free(struct filter *filter)
{
    g_array_unref(filter->tsis);
    g_array_unref(filter->addresses);
    g_hash_table_unref(filter->tsis_seen);
    g_free(filter);
}

/* A source's address selects its whole session, such as the SPMRs that go to the group. */
static bool is_of_address(const struct filter *filter, const struct record *record)
{
    const uint64_t key = tsi_key(&record->packet.tsi);
    const struct datagram *datagram = record->datagram;
    const pgm_addr *source =
        pgm_type_is_upstream(record->packet.type) ? &datagram->to : &datagram->from;
    if (g_hash_table_contains(filter->tsis_seen, &key))
        return true;
    for (guint i = 0; i < filter->addresses->len; i++) {
        if (!pgm_addr_same_host(source, &g_array_index(filter->addresses, pgm_addr, i)))
            continue;
        if (key != 0 && g_hash_table_size(filter->tsis_seen) < MAX_TSIS_SEEN) {
            uint64_t *copy = g_new(uint64_t, 1);
            *copy = key;
            g_hash_table_add(filter->tsis_seen, copy);
        }
        return true;
    }
    return false;
}

static bool is_of_source(const struct filter *filter, const struct record *record)
{
    const pgm_tsi_t *tsi = &record->packet.tsi;
    for (guint i = 0; i < filter->tsis->len; i++) {
        const pgm_tsi_t *wanted = &g_array_index(filter->tsis, pgm_tsi_t, i);
        if (memcmp(&wanted->gsi, &tsi->gsi, GSI_SIZE) == 0 &&
            (wanted->sport == 0 || wanted->sport == tsi->sport))
            return true;
    }
    return filter->addresses->len > 0 && is_of_address(filter, record);
}

bool filter_selects(const struct filter *filter, const struct record *record, int64_t start_ns)
{
    const pgm_packet *packet = &record->packet;
    const bool has_sources = filter->tsis->len > 0 || filter->addresses->len > 0;
    const bool has_header = record_has_header(record);

    if (record->time_ns - start_ns < filter->since_ns ||
        record->time_ns - start_ns > filter->until_ns)
        return false;
    if (has_sources && !(has_header && is_of_source(filter, record)))
        return false;
    if (filter->types &&
        !(has_header && packet->type < TYPE_COUNT && (filter->types & 1U << packet->type)))
        return false;
    return !filter->has_ports || filter->is_wanted_port[record->datagram->to.port] ||
           (has_header && filter->is_wanted_port[be16toh(packet->port)]);
}
