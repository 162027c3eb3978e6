#include "watch.h"

#include "fields.h"

#include <pgm/ext.h>

enum { BASELINE_STEP_US = 30 * G_USEC_PER_SEC, MOST_ENDED = 256 };

static guint hash_socket(gconstpointer key)
{
    const socket_view *socket = key;
    return (guint)(socket->inode ^ socket->opened_us);
}

static gboolean is_same_socket(gconstpointer first, gconstpointer second)
{
    const socket_view *one = first;
    const socket_view *other = second;
    return one->inode == other->inode && one->pid == other->pid &&
           one->opened_us == other->opened_us;
}

/* Finds a socket by another look's view of it. */
static GHashTable *index_sockets(const host_view *host)
{
    GHashTable *index = g_hash_table_new(hash_socket, is_same_socket);

    for (guint i = 0; host && i < host->sockets->len; i++)
        g_hash_table_add(index, host->sockets->pdata[i]);
    return index;
}

/* Both kinds of record start with their serial, which makes a record its own key. */
static GHashTable *index_by_serial(GArray *records)
{
    GHashTable *index = g_hash_table_new(g_int64_hash, g_int64_equal);

    for (size_t i = 0; records && i < records->len; i++)
        g_hash_table_add(index, records->data + i * g_array_get_element_size(records));
    return index;
}

static void measure_source(source_view *source, const source_view *earlier, bool is_recent)
{
    struct pgm_source_stats *gained = is_recent ? &source->recent : &source->lately;

    *gained = source->total;
    if (earlier)
        source_subtract(gained, &earlier->total);
}

static void measure_receiver(receiver_view *receiver, const receiver_view *earlier, bool is_recent)
{
    struct pgm_receiver_stats *gained = is_recent ? &receiver->recent : &receiver->lately;

    *gained = receiver->total;
    if (earlier)
        fields_subtract(receiver_fields, gained, &earlier->total);
}

/* Fills in everything `recent`, or everything `lately`, and returns the seconds that it spans. */
static double measure(socket_view *socket, const host_view *now, const host_view *then,
                      GHashTable *sockets_then, bool is_recent)
{
    const socket_view *earlier = g_hash_table_lookup(sockets_then, socket);
    g_autoptr(GHashTable) sources = index_by_serial(earlier ? earlier->sources : NULL);
    g_autoptr(GHashTable) receivers = index_by_serial(earlier ? earlier->receivers : NULL);
    struct pgm_socket_stats *gained = is_recent ? &socket->recent : &socket->lately;

    *gained = socket->total;
    if (earlier)
        fields_subtract(socket_fields, gained, &earlier->total);
    measure_source(&socket->received, earlier ? &earlier->received : NULL, is_recent);
    for (guint i = 0; i < socket->sources->len; i++) {
        source_view *source = &g_array_index(socket->sources, source_view, i);
        measure_source(source, g_hash_table_lookup(sources, source), is_recent);
    }
    for (guint i = 0; i < socket->receivers->len; i++) {
        receiver_view *receiver = &g_array_index(socket->receivers, receiver_view, i);
        measure_receiver(receiver, g_hash_table_lookup(receivers, receiver), is_recent);
    }
    int64_t span =
        earlier ? now->uptime_us - then->uptime_us : now->time_us - (int64_t)socket->opened_us;
    return MAX((double)span / G_USEC_PER_SEC, 0.001);
}

/* The time that so many packets take to come or go. Until there is a baseline, `lately` goes back
 * to the opening, and the pace of hours ago says nothing of a backlog. */
static double time_for(uint64_t packets, const socket_view *socket, double recent, double lately)
{
    if (recent > 0 && socket->lately_seconds * G_USEC_PER_SEC > 2 * BASELINE_STEP_US)
        return (double)packets * socket->recent_seconds / recent;
    return lately > 0 ? (double)packets * socket->lately_seconds / lately : 0;
}

static double packets_offered(const struct pgm_source_stats *gained)
{
    return (double)gained->data_packets + (double)gained->unread_drops;
}

static double backlog_of(const socket_view *socket, const source_view *source, int64_t now_us)
{
    const struct pgm_source_stats *stats = &source->lately;
    double seconds = seconds_since(stats->unread_since_us, now_us);

    /* What a full window turned away comes again later, and looks younger than it is. */
    if (stats->unread_since_us && stats->unread_drops > 0)
        seconds = MAX(seconds, time_for(stats->window_packets, socket,
                                        packets_offered(&source->recent), packets_offered(stats)));
    return seconds;
}

static void measure_backlogs(socket_view *socket, int64_t now_us)
{
    for (guint i = 0; i < socket->sources->len; i++) {
        source_view *source = &g_array_index(socket->sources, source_view, i);
        source->backlog_seconds = backlog_of(socket, source, now_us);
        socket->received.backlog_seconds =
            MAX(socket->received.backlog_seconds, source->backlog_seconds);
    }
    for (guint i = 0; i < socket->receivers->len; i++) {
        receiver_view *receiver = &g_array_index(socket->receivers, receiver_view, i);
        receiver->backlog_seconds = time_for(receiver->total.unread_packets, socket,
                                             (double)socket->recent.data_packets_sent,
                                             (double)socket->lately.data_packets_sent);
    }
}

static int higher_first(double a, double b)
{
    return (a < b) - (a > b);
}

int compare_sources(const source_view *a, const source_view *b)
{
    int order = higher_first((double)a->lately.packets_lost, (double)b->lately.packets_lost);

    if (order == 0)
        order = higher_first(source_missed_percent(&a->lately), source_missed_percent(&b->lately));
    return order ? order : higher_first((double)b->serial, (double)a->serial);
}

int compare_receivers(const receiver_view *a, const receiver_view *b)
{
    int order = higher_first((a->total.flags & TROUBLED_RECEIVER) != 0,
                             (b->total.flags & TROUBLED_RECEIVER) != 0);

    if (order == 0)
        order = higher_first((double)a->lately.repair_requests, (double)b->lately.repair_requests);
    if (order == 0)
        order = higher_first((double)a->total.unread_packets, (double)b->total.unread_packets);
    return order ? order : higher_first((double)b->serial, (double)a->serial);
}

static int sources_in_order(gconstpointer a, gconstpointer b)
{
    return compare_sources(a, b);
}

static int receivers_in_order(gconstpointer a, gconstpointer b)
{
    return compare_receivers(a, b);
}

static int sockets_in_order(gconstpointer first, gconstpointer second)
{
    const socket_view *a = *(const socket_view *const *)first;
    const socket_view *b = *(const socket_view *const *)second;
    int order = higher_first(findings_worst(a->findings), findings_worst(b->findings));

    if (order == 0)
        order = compare_sources(&a->received, &b->received);
    if (order == 0)
        order = higher_first(b->pid, a->pid);
    return order ? order : higher_first(b->fd, a->fd);
}

static void step_baseline(watch *self, host_view *view)
{
    if (self->next_baseline && view->uptime_us - self->next_baseline->uptime_us < BASELINE_STEP_US)
        return;
    host_view_unref(self->baseline);
    self->baseline = self->next_baseline;
    self->next_baseline = host_view_ref(view);
}

/* Adds what the socket did since the look `then` to its own history, and to the host's figures. */
static void record(socket_view *socket, const host_view *then, const host_view *now, double *all)
{
    const struct pgm_source_stats *in = &socket->received.recent;
    const double seconds = (double)MAX(now->uptime_us - then->uptime_us, 1) / G_USEC_PER_SEC;
    const double figures[TREND_COUNT] = {
        [TREND_SENT] = (double)socket->recent.data_bytes_sent / seconds,
        [TREND_RECEIVED] = (double)in->data_bytes / seconds,
        [TREND_REPAIRS] =
            ((double)socket->recent.repairs_sent + (double)in->repairs_received) / seconds,
        [TREND_LOST] = (double)in->packets_lost / seconds,
        [TREND_BACKLOG] = socket->received.backlog_seconds,
    };

    if (!socket->history)
        socket->history = history_new();
    history_add(socket->history, then->uptime_us, now->uptime_us, figures);
    for (trend which = 0; which < TREND_COUNT; which++)
        all[which] =
            which == TREND_BACKLOG ? MAX(all[which], figures[which]) : all[which] + figures[which];
}

/* Leaves in `recent` what the socket did between the last look and its end. */
static void note_end(socket_view *socket, const host_view *now)
{
    const struct pgm_socket_stats own = socket->total;
    const struct pgm_source_stats received = socket->received.total;

    socket_view_read_last(socket);
    socket->recent = socket->total;
    socket->received.recent = socket->received.total;
    fields_subtract(socket_fields, &socket->recent, &own);
    source_subtract(&socket->received.recent, &received);
    socket->received.backlog_seconds = 0;
    socket->ended_us = (uint64_t)now->time_us;
}

static void note_rest(socket_view *socket)
{
    fields_subtract(socket_fields, &socket->recent, &socket->total);
    source_subtract(&socket->received.recent, &socket->received.total);
}

static bool is_worth_showing(const socket_view *ended, const host_view *now)
{
    return now->ended->len < MOST_ENDED &&
           seconds_since(ended->ended_us, now->time_us) < HISTORY_SECONDS;
}

/* Moves the histories, and the sockets that have ended, from one look to the next. */
static void hand_on(host_view *then, host_view *now)
{
    double all[TREND_COUNT] = { 0 };
    g_autoptr(GPtrArray) before = then->sockets;
    g_autoptr(GPtrArray) ended_before = then->ended;
    g_autoptr(GHashTable) present = index_sockets(now);

    g_ptr_array_set_free_func(before, NULL);
    g_ptr_array_set_free_func(ended_before, NULL);
    then->sockets = g_ptr_array_new_with_free_func(socket_view_free);
    then->ended = g_ptr_array_new_with_free_func(socket_view_free);
    for (guint i = 0; i < before->len; i++) {
        socket_view *socket = before->pdata[i];
        socket_view *same = g_hash_table_lookup(present, socket);
        if (same)
            same->history = g_steal_pointer(&socket->history);
        const bool has_ended =
            !same && !g_hash_table_contains(now->hiding, GINT_TO_POINTER(socket->pid));
        const bool is_shown = has_ended && now->ended->len < MOST_ENDED;
        if (has_ended) {
            note_end(socket, now);
            record(socket, then, now, all);
        }
        socket_view_unmap(socket);
        g_ptr_array_add(is_shown ? now->ended : then->sockets, socket);
    }
    for (guint i = 0; i < ended_before->len; i++) {
        socket_view *socket = ended_before->pdata[i];
        note_rest(socket);
        record(socket, then, now, all);
        if (!g_hash_table_contains(present, socket) && is_worth_showing(socket, now))
            g_ptr_array_add(now->ended, socket);
        else
            socket_view_free(socket);
    }
    g_autoptr(GHashTable) known = index_sockets(then);
    /* The counts of one that was there before, but unseen, are not all of this interval. */
    for (guint i = 0; i < now->sockets->len; i++) {
        socket_view *socket = now->sockets->pdata[i];
        if (g_hash_table_contains(known, socket) ||
            (int64_t)socket->opened_us >= then->time_us - G_USEC_PER_SEC)
            record(socket, then, now, all);
    }
    now->history = then->history ? g_steal_pointer(&then->history) : history_new();
    history_add(now->history, then->uptime_us, now->uptime_us, all);
}

void watch_advance(watch *self, host_view *view)
{
    step_baseline(self, view);
    g_autoptr(GHashTable) latest = index_sockets(self->latest);
    g_autoptr(GHashTable) baseline = index_sockets(self->baseline);
    for (guint i = 0; i < view->sockets->len; i++) {
        socket_view *socket = view->sockets->pdata[i];
        socket->recent_seconds = measure(socket, view, self->latest, latest, true);
        socket->lately_seconds = measure(socket, view, self->baseline, baseline, false);
        measure_backlogs(socket, view->time_us);
        g_array_sort(socket->sources, sources_in_order);
        g_array_sort(socket->receivers, receivers_in_order);
        find_symptoms(socket, view);
    }
    g_ptr_array_sort(view->sockets, sockets_in_order);
    if (self->latest)
        hand_on(self->latest, view);
    host_view_unref(self->latest);
    self->latest = view;
}

void watch_clear(watch *self)
{
    host_view_unref(self->latest);
    host_view_unref(self->baseline);
    host_view_unref(self->next_baseline);
    *self = (watch){ 0 };
}

double per_second(const socket_view *socket, uint64_t count)
{
    return (double)count / socket->recent_seconds;
}

double receiver_share_percent(const socket_view *socket, const receiver_view *receiver)
{
    uint64_t asked = receiver->lately.repair_requests;
    return asked ? 100 * (double)asked / (double)MAX(socket->lately.repair_requests, asked) : 0;
}

braking source_braking(const struct pgm_socket_stats *gained, double seconds)
{
    double rate = (double)gained->rate_limited_us;
    double receivers = (double)gained->congested_us;
    bool is_flow = gained->congestion_state == PGM_CONGESTION_OFF ||
                   2 * (double)gained->flow_limited_us > receivers;
    brake by = is_flow ? BRAKE_FLOW : BRAKE_CONGESTION;

    return (braking){ rate >= receivers ? BRAKE_RATE : by,
                      MIN((rate + receivers) / seconds / 1e4, 100) };
}

bool has_heard_nothing(const socket_view *socket)
{
    const struct pgm_source_stats *all = &socket->received.total;

    return (socket->roles & PGM_RECEIVER) && socket->sources->len == 0 && all->data_packets == 0 &&
           all->spms_received == 0;
}
