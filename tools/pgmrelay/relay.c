#include "relay.h"

#include "base/datagram.h"
#include "base/numbers.h"
#include "stream.h"

/* Outputs get their turn after so many. */
enum { READS_AT_ONCE = 16 };

typedef struct carried {
    pgm_tsi_t tsi;
    relay_stream *stream;
    uint64_t due_at;
    bool has_unflushed;
} carried;

struct relay {
    relay_site site;
    GHashTable *streams; /* of `carried`, by their TSIs */
    GPtrArray *unflushed;
    uint64_t deadline;
};

G_STATIC_ASSERT(sizeof(pgm_tsi_t) == sizeof(gint64));

static void free_carried(void *data)
{
    stream_free(((carried *)data)->stream);
    g_free(data);
}

/* A mistake shows now, and not when the first stream comes. Such a socket sends nothing. */
static char *try_outputs(relay_site *site)
{
    const pgm_tsi_t tsi = { .sport = 1 };
    for (size_t i = 0; i < site->plan->count; i++) {
        relay_end *to = &site->plan->to[i];
        to->address = site->plan->from.address;
        const pgm_config config = plan_output(site->plan, i, &tsi, &(pgm_upstream){ 0 });
        pgm_sock_t *sock = site->host->open(site->host, &to->endpoint, &config);
        if (!sock)
            return g_strdup_printf("%s: %s", to->name, pgm_last_error());
        to->address = pgm_relay_address(sock);
        site->host->close(site->host, sock);
        char *problem = plan_check_addresses(site->plan, i);
        if (problem)
            return problem;
    }
    return NULL;
}

relay *relay_new(relay_host *host, relay_plan *plan, char **problem)
{
    const pgm_config config = plan_input(plan);
    relay *self = g_new(relay, 1);
    *self =
        (relay){ .site = { host, plan, host->open(host, &plan->from.endpoint, &config),
                           g_hash_table_new(NULL, NULL), G_QUEUE_INIT },
                 .streams = g_hash_table_new_full(g_int64_hash, g_int64_equal, NULL, free_carried),
                 .unflushed = g_ptr_array_new(),
                 .deadline = PGM_NEVER };
    if (self->site.input) {
        plan->from.address = pgm_relay_address(self->site.input);
        *problem = try_outputs(&self->site);
    } else {
        *problem = g_strdup_printf("%s: %s", plan->from.name, pgm_last_error());
    }
    if (*problem)
        g_clear_pointer(&self, relay_free);
    return self;
}

void relay_free(relay *self)
{
    g_hash_table_unref(self->streams);
    if (self->site.input)
        self->site.host->close(self->site.host, self->site.input);
    g_hash_table_unref(self->site.owners);
    g_ptr_array_unref(self->unflushed);
    plan_free(self->site.plan);
    g_free(self);
}

static void flush_streams(relay *self)
{
    for (guint i = 0; i < self->unflushed->len; i++) {
        carried *entry = self->unflushed->pdata[i];
        entry->has_unflushed = false;
        stream_flush(entry->stream);
    }
    g_ptr_array_set_size(self->unflushed, 0);
}

static carried *find(const relay *self, const pgm_tsi_t *tsi)
{
    gint64 key;
    memcpy(&key, tsi, sizeof key);
    return g_hash_table_lookup(self->streams, &key);
}

static carried *begin_stream(relay *self, const pgm_tsi_t *tsi)
{
    flush_streams(self);
    carried *former = find(self, tsi);
    carried *entry = g_new(carried, 1);
    *entry = (carried){ .tsi = *tsi,
                        .stream = stream_new(&self->site, tsi,
                                             former ? g_steal_pointer(&former->stream) : NULL) };
    g_hash_table_replace(self->streams, &entry->tsi, entry);
    pgm_relay_hold(self->site.input, tsi, true);
    self->deadline = 0;
    return entry;
}

/* One that was taken for gone may come back. */
static carried *stream_of(relay *self, const pgm_tsi_t *tsi)
{
    carried *entry = find(self, tsi);
    if (!entry || stream_has_ended(entry->stream))
        entry = begin_stream(self, tsi);
    if (!entry->has_unflushed)
        g_ptr_array_add(self->unflushed, entry);
    entry->has_unflushed = true;
    return entry;
}

static void take_parcels(relay *self, const pgm_parcel *parcels, const pgm_tsi_t *tsis,
                         size_t count)
{
    for (size_t first = 0, end = 0; first < count; first = end) {
        const pgm_tsi_t *tsi = &tsis[first];
        while (end < count && memcmp(&tsis[end], tsi, sizeof *tsi) == 0)
            end++;
        stream_take(stream_of(self, tsi)->stream, parcels + first, end - first);
    }
}

static void take_event(relay *self)
{
    struct pgm_event event;
    char text[512];
    if (!pgm_last_event(self->site.input, &event))
        return;
    if (event.type == PGM_EVENT_SOURCE_STARTED) {
        begin_stream(self, &event.tsi);
        return;
    }
    site_say(&self->site,
             event.type != PGM_EVENT_SOURCE_ENDED && event.type != PGM_EVENT_SOURCE_RESUMED, "%s",
             pgm_event_describe(&event, text, sizeof text));
    carried *entry =
        event.type == PGM_EVENT_LOSS ? stream_of(self, &event.tsi) : find(self, &event.tsi);
    if (!entry || stream_has_ended(entry->stream))
        return;
    stream_take_event(entry->stream, &event);
    if (event.type != PGM_EVENT_LOSS)
        self->deadline = entry->due_at = 0;
}

static bool read_input(relay *self)
{
    int reads = 0;
    for (; reads < READS_AT_ONCE; reads++) {
        pgm_parcel parcels[PARCELS_AT_ONCE];
        pgm_tsi_t tsis[PARCELS_AT_ONCE];
        size_t count = 0;
        const int status = pgm_relay_read(self->site.input, parcels, tsis, PARCELS_AT_ONCE, &count);
        if (status == PGM_IO_STATUS_NORMAL)
            take_parcels(self, parcels, tsis, count);
        else if (status == PGM_IO_STATUS_RESET || status == PGM_IO_STATUS_EVENT)
            take_event(self);
        else
            break;
    }
    flush_streams(self);
    return reads > 0;
}

bool relay_attend(relay *self, pgm_sock_t *sock)
{
    if (sock == self->site.input)
        return read_input(self);
    relay_stream *stream = g_hash_table_lookup(self->site.owners, sock);
    return stream && stream_attend(stream, sock);
}

uint64_t relay_deadline(const relay *self)
{
    return self->deadline;
}

void relay_run(relay *self)
{
    const uint64_t now = self->site.host->now(self->site.host);
    if (now < self->deadline)
        return;
    self->deadline = PGM_NEVER;
    GHashTableIter each;
    g_hash_table_iter_init(&each, self->streams);
    for (carried *entry; g_hash_table_iter_next(&each, NULL, (void **)&entry);) {
        if (now >= entry->due_at && (entry->due_at = stream_run(entry->stream)) == 0)
            g_hash_table_iter_remove(&each);
        else
            self->deadline = pgm_min(self->deadline, entry->due_at);
    }
}
