#include "sources.h"

enum { MAX_SOURCES = 1024, MAX_NAKERS = 65536, MAX_PLOTS = 16, REQUESTS = 4096 };

/* A NAK that awaits its repair. */
struct request {
    bool is_waiting;
    uint32_t sqn;
    int64_t time_ns;
};

static guint hash_host(const void *key)
{
    const pgm_addr *address = key;
    guint hash = 0;
    for (size_t i = 0; i < sizeof address->bytes; i++)
        hash = hash * 257 + address->bytes[i];
    return hash;
}

static gboolean is_same_host(const void *a, const void *b)
{
    return pgm_addr_same_host(a, b);
}

static void free_source(void *data)
{
    struct source *source = data;
    g_hash_table_unref(source->nakers);
    g_free(source->requests);
    g_free(source->plot);
    g_free(source);
}

struct sources *sources_new(bool with_plots)
{
    struct sources *sources = g_new0(struct sources, 1);
    sources->all = g_ptr_array_new_with_free_func(free_source);
    sources->by_key = g_hash_table_new(tsi_key_hash, g_int64_equal);
    sources->copies = copies_new();
    sources->plots_left = with_plots ? MAX_PLOTS : 0;
    sources->nakers_left = MAX_NAKERS;
    return sources;
}

static struct source *add_source(struct sources *sources, const struct record *record)
{
    struct source *source = g_new0(struct source, 1);
    source->key = tsi_key(&record->packet.tsi);
    source->tsi = record->packet.tsi;
    source->port = be16toh(record->packet.port);
    source->first_ns = record->time_ns;
    source->nakers = g_hash_table_new_full(hash_host, is_same_host, g_free, NULL);
    g_ptr_array_add(sources->all, source);
    g_hash_table_insert(sources->by_key, &source->key, source);
    return source;
}

static void count_original(struct source *source, const struct record *record)
{
    const size_t bytes = record_payload_length(record);
    if (source->packets[PGM_ODATA] == 1) {
        source->first_data_ns = record->time_ns;
        source->first_bytes = bytes;
    }
    source->last_data_ns = record->time_ns;
    source->bytes += bytes;

    const int64_t interval = (record->time_ns - source->first_data_ns) / PEAK_INTERVAL_NS;
    source->interval_bytes = bytes + (interval == source->interval ? source->interval_bytes : 0);
    source->interval = interval;
    source->peak_bytes = MAX(source->peak_bytes, source->interval_bytes);
}

static uint32_t first_of_group(const struct source *source, uint32_t sqn)
{
    return source->gaps.group_size ? sqn - sqn % source->gaps.group_size : sqn;
}

/* Parity stands for its whole group. */
static uint32_t subject_of(const struct source *source, const struct record *record, uint32_t sqn)
{
    return record_is_parity(record) ? first_of_group(source, sqn) : sqn;
}

static void mark(const struct source *source, enum series series, const struct record *record,
                 uint32_t sqn)
{
    if (!source->plot)
        return;
    const int64_t position = gaps_position(&source->gaps, sqn);
    plot_add(source->plot, series, record->time_ns, (struct range){ position, position });
}

static void count_nak(struct sources *sources, struct source *source, const struct record *record)
{
    const pgm_packet *packet = &record->packet;
    const size_t listed = packet->has & PGM_HAS_NAK_LIST ? packet->list_length : 0;
    uint64_t requested = 0;

    if (!source->requests)
        source->requests = g_new0(struct request, REQUESTS);
    for (size_t i = 0; i <= listed; i++) {
        const uint32_t named = i < listed ? packet->list[i] : packet->sqn;
        const uint32_t sqn = subject_of(source, record, named);
        struct request *request = &source->requests[sqn % REQUESTS];
        if (!request->is_waiting || request->sqn != sqn)
            *request = (struct request){ true, sqn, record->time_ns };
        requested += named - sqn + 1; /* a parity NAK has its count in the low bits */
        mark(source, SERIES_NAK, record, sqn);
    }

    struct naker *naker = g_hash_table_lookup(source->nakers, &record->datagram->from);
    if (!naker && sources->nakers_left > 0) {
        sources->nakers_left--;
        naker = g_new0(struct naker, 1);
        naker->address = record->datagram->from;
        naker->address.port = 0;
        g_hash_table_add(source->nakers, naker);
    }
    if (naker) {
        naker->naks++;
        naker->requested += requested;
    }
}

static void count_data(struct source *source, const struct record *record)
{
    const uint32_t sqn = subject_of(source, record, record->packet.sqn);
    source->largest_data = MAX(source->largest_data, record_wire_length(record));
    if (record_is_original(record)) {
        count_original(source, record);
        mark(source, SERIES_DATA, record, sqn);
        return;
    }
    mark(source, record_is_parity(record) ? SERIES_PARITY : SERIES_REPAIR, record, sqn);
    struct request *request = source->requests ? &source->requests[sqn % REQUESTS] : NULL;
    if (record->packet.type == PGM_RDATA && request && request->is_waiting && request->sqn == sqn) {
        durations_add(&source->answer_times, record->time_ns - request->time_ns);
        request->is_waiting = false;
    }
}

static void follow_session(struct source *source, const struct record *record)
{
    const pgm_packet *packet = &record->packet;
    if (source->last_sent_ns)
        source->longest_pause_ns =
            MAX(source->longest_pause_ns, record->time_ns - source->last_sent_ns);
    source->last_sent_ns = record->time_ns;
    source->naks_while_alive = source->packets[PGM_NAK];
    if (source->address.family == AF_UNSPEC) {
        source->address = record->datagram->from;
        source->address.port = 0;
        source->group = record->datagram->to;
    }
    if (packet->type == PGM_SPM) {
        const int32_t step = (int32_t)(packet->sqn - source->spm_sqn);
        source->spms_missed += source->packets[PGM_SPM] > 1 && step > 1 ? (uint32_t)step - 1 : 0;
        source->spm_sqn = packet->sqn;
    }
    if (packet->has & PGM_HAS_SESSION) {
        if (source->has_nonce && source->nonce != packet->session.nonce) {
            gaps_settle(&source->gaps, INT64_MAX);
            source->restarts++;
            source->ending = NULL;
        }
        source->has_nonce = true;
        source->nonce = packet->session.nonce;
    }
    if (packet->has & (PGM_HAS_FIN | PGM_HAS_RST))
        source->ending = packet->has & PGM_HAS_RST ? "RST" : "FIN";
}

static void follow(struct sources *sources, struct source *source, const struct record *record)
{
    const uint8_t type = record->packet.type;
    const bool is_data = pgm_type_is_data(type);

    source->last_ns = record->time_ns;
    if (is_data && record_is_parity(record))
        source->parity++;
    else
        source->packets[type]++;
    if (!pgm_type_is_upstream(type))
        follow_session(source, record);

    const struct range revealed = gaps_add(&source->gaps, record);
    if (!source->plot && is_data && source->gaps.has_started && sources->plots_left > 0) {
        sources->plots_left--;
        source->plot = plot_new(source->first_ns);
    }
    if (source->plot && revealed.first <= revealed.last)
        plot_add(source->plot, SERIES_MISSING, record->time_ns, revealed);
    if (is_data)
        count_data(source, record);
    else if (type == PGM_NAK)
        count_nak(sources, source, record);
    else if (type == PGM_NCF && source->gaps.has_started)
        source->late_ncfs += gaps_position(&source->gaps, record->packet.sqn) < source->gaps.trail;
}

void sources_add(struct sources *sources, const struct record *record)
{
    const uint64_t key = record_has_header(record) ? tsi_key(&record->packet.tsi) : 0;
    struct source *source = g_hash_table_lookup(sources->by_key, &key);

    if (copies_is_copy(sources->copies, record)) {
        if (source)
            source->copies++;
    } else if (!record_is_sound(record)) {
        if (record->fault || record->checksum == CHECKSUM_BAD)
            ++*(source ? &source->damaged : &sources->unowned_damaged);
    } else if (source) {
        follow(sources, source, record);
    } else if (sources->all->len == MAX_SOURCES) {
        sources->untracked++;
    } else if (key != 0) { /* subscriptions belong to no source */
        follow(sources, add_source(sources, record), record);
    }
}

void sources_finish(struct sources *sources, int64_t end_ns)
{
    sources->end_ns = end_ns;
    for (guint i = 0; i < sources->all->len; i++) {
        struct source *source = g_ptr_array_index(sources->all, i);
        gaps_settle(&source->gaps, end_ns);
    }
}

void sources_free(struct sources *sources)
{
    g_hash_table_unref(sources->by_key);
    copies_free(sources->copies);
    g_ptr_array_unref(sources->all);
    g_free(sources);
}
