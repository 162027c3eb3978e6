#include "stats/store.h"

#include "base/kernel_abi.h"
#include "base/sized.h"
#include "stats/layout.h"

#include <fcntl.h>
#include <glib.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

/* A table of records that come and go. Free slots are chained by index + 1. */
typedef struct record_pool {
    struct pgm_stats_table *table;
    uint8_t *slots;
    uint64_t first_free;
} record_pool;

struct pgm_stats_store {
    struct pgm_stats_header *header;
    size_t size;
    int fd; /* -1 for private memory */
    uint64_t last_serial;
    struct pgm_socket_stats *socket;
    struct pgm_source_stats *departed;
    struct pgm_event *losses;
    record_pool sources;
    record_pool receivers;
};

static void place_table(struct pgm_stats_table *table, size_t stride, uint32_t capacity,
                        uint64_t *end)
{
    table->offset = *end;
    table->stride = (uint32_t)stride;
    table->capacity = capacity;
    *end += (uint64_t)stride * capacity;
}

/* Returns the size of the whole. A receiver of a few sources touches the first page only. */
static uint64_t lay_out(struct pgm_stats_header *header, uint32_t max_sources,
                        uint32_t max_receivers)
{
    const size_t slot = sizeof(struct pgm_stats_slot);
    uint64_t end = sizeof *header;

    memcpy(header->magic, PGM_STATS_MAGIC, sizeof header->magic);
    header->version = PGM_STATS_VERSION;
    header->header_size = sizeof *header;
    place_table(&header->socket, sizeof(struct pgm_socket_stats), 1, &end);
    place_table(&header->departed, sizeof(struct pgm_source_stats), 1, &end);
    place_table(&header->sources, slot + sizeof(struct pgm_source_stats), max_sources, &end);
    place_table(&header->receivers, slot + sizeof(struct pgm_receiver_stats), max_receivers, &end);
    place_table(&header->losses, sizeof(struct pgm_event), PGM_STATS_LOSS_LOG + 1, &end);
    header->socket.used = 1;
    header->departed.used = 1;
    return end;
}

/* Growing a file past the limit would kill the program with SIGXFSZ. */
static bool within_file_size_limit(size_t size)
{
    struct rlimit limit;
    return getrlimit(RLIMIT_FSIZE, &limit) == 0 &&
           (limit.rlim_cur == RLIM_INFINITY || size <= limit.rlim_cur);
}

/* Fixes the size, so that no reader can fault, and leaves our mapping the only way to write. */
static bool seal_and_claim(int fd)
{
    const int fixed_size = F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL;
    struct flock claim = {
        .l_type = F_WRLCK, .l_whence = SEEK_SET, .l_start = PGM_STATS_LOCK_BYTE, .l_len = 1
    };

    /* F_SEAL_FUTURE_WRITE came with Linux 5.1. */
    return (fcntl(fd, F_ADD_SEALS, fixed_size | F_SEAL_FUTURE_WRITE) == 0 ||
            fcntl(fd, F_ADD_SEALS, fixed_size) == 0) &&
           fcntl(fd, F_SETLK, &claim) == 0;
}

static void *map_exported(size_t size, int *exported_fd)
{
    if (!within_file_size_limit(size))
        return NULL;
    int fd = memfd_create(PGM_STATS_FILE_NAME, MFD_CLOEXEC | MFD_ALLOW_SEALING);
    if (fd < 0)
        return NULL;

    void *memory = MAP_FAILED;
    if (fchmod(fd, S_IRUSR) == 0 && ftruncate(fd, (off_t)size) == 0)
        memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (memory != MAP_FAILED && seal_and_claim(fd)) {
        *exported_fd = fd;
        return memory;
    }
    if (memory != MAP_FAILED)
        munmap(memory, size);
    close(fd);
    return NULL;
}

static void *map_private(size_t size)
{
    void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (memory == MAP_FAILED)
        return NULL;
    /* Neighbouring stores merge into one region, where one touch could cost a huge page. */
    madvise(memory, size, MADV_NOHUGEPAGE);
    return memory;
}

static void *table_start(const pgm_stats_store *store, const struct pgm_stats_table *table)
{
    return (uint8_t *)store->header + table->offset;
}

pgm_stats_store *pgm_stats_new(bool exported, uint32_t max_sources, uint32_t max_receivers)
{
    struct pgm_stats_header layout = { 0 };
    uint64_t size = lay_out(&layout, max_sources, max_receivers);
    pgm_stats_store *store = size <= SIZE_MAX / 2 ? calloc(1, sizeof *store) : NULL;
    if (!store)
        return NULL;

    store->size = (size_t)size;
    store->fd = -1;
    struct pgm_stats_header *header = exported ? map_exported(store->size, &store->fd) : NULL;
    if (!header)
        header = map_private(store->size);
    if (!header) {
        free(store);
        return NULL;
    }
    memcpy(header, &layout, sizeof layout);
    store->header = header;
    store->socket = table_start(store, &header->socket);
    store->departed = table_start(store, &header->departed);
    store->losses = table_start(store, &header->losses);
    store->sources = (record_pool){ &header->sources, table_start(store, &header->sources), 0 };
    store->receivers =
        (record_pool){ &header->receivers, table_start(store, &header->receivers), 0 };
    return store;
}

void pgm_stats_free(pgm_stats_store *store)
{
    if (!store)
        return;
    munmap(store->header, store->size);
    if (store->fd >= 0)
        close(store->fd);
    free(store);
}

/* Called before and after a change that a reader must not see half of. */
static void advance_generation(pgm_stats_store *store)
{
    atomic_fetch_add(&store->header->generation, 1);
}

void pgm_stats_publish(pgm_stats_store *store, const char *endpoint, const pgm_tsi_t *tsi,
                       int roles)
{
    struct pgm_stats_header *header = store->header;

    advance_generation(store);
    g_strlcpy(header->endpoint, endpoint, sizeof header->endpoint);
    header->tsi = *tsi;
    header->roles = (uint64_t)roles;
    if (header->opened_us == 0)
        header->opened_us = (uint64_t)MAX(g_get_real_time(), 1);
    advance_generation(store);
}

void pgm_stats_publish_options(pgm_stats_store *store, const char *options)
{
    char *text = store->header->options;

    advance_generation(store);
    if (g_snprintf(text, PGM_STATS_OPTIONS_SIZE, "?%s", options) >= PGM_STATS_OPTIONS_SIZE) {
        char *last = strrchr(text, '&');
        *(last ? last : text) = '\0';
    }
    advance_generation(store);
}

struct pgm_socket_stats *pgm_stats_socket(pgm_stats_store *store)
{
    return store->socket;
}

static struct pgm_stats_slot *slot_at(const record_pool *pool, uint64_t index)
{
    return (void *)(pool->slots + index * pool->table->stride);
}

static void *add_record(pgm_stats_store *store, record_pool *pool)
{
    uint64_t index = pool->first_free ? pool->first_free - 1 : pool->table->used;
    if (index >= pool->table->capacity)
        return NULL;

    struct pgm_stats_slot *slot = slot_at(pool, index);
    advance_generation(store);
    if (pool->first_free)
        pool->first_free = slot->next_free;
    else
        pool->table->used = index + 1;
    memset(slot, 0, pool->table->stride);
    slot->serial = ++store->last_serial;
    advance_generation(store);
    return slot + 1;
}

static void release_record(record_pool *pool, void *record)
{
    struct pgm_stats_slot *slot = (struct pgm_stats_slot *)record - 1;

    slot->serial = 0;
    slot->next_free = pool->first_free;
    pool->first_free = (uint64_t)((uint8_t *)slot - pool->slots) / pool->table->stride + 1;
}

struct pgm_source_stats *pgm_stats_add_source(pgm_stats_store *store)
{
    return add_record(store, &store->sources);
}

struct pgm_receiver_stats *pgm_stats_add_receiver(pgm_stats_store *store)
{
    return add_record(store, &store->receivers);
}

static void add_counters(struct pgm_source_stats *totals, const struct pgm_source_stats *source)
{
#define ADD_COUNTER(name) totals->name += source->name;
#define ADD_GAUGE(name)
#define ADD(name, kind, help) ADD_##kind(name)
    PGM_SOURCE_STATS(ADD)
    for (size_t i = 0; i < PGM_REPAIR_TIME_BUCKETS; i++)
        totals->repair_times[i] += source->repair_times[i];
}

/* 0 stands for never. */
static uint64_t earlier(uint64_t a, uint64_t b)
{
    return a && b ? MIN(a, b) : MAX(a, b);
}

void pgm_stats_accumulate(struct pgm_source_stats *totals, const struct pgm_source_stats *source)
{
    add_counters(totals, source);
    totals->window_packets += source->window_packets;
    totals->window_bytes += source->window_bytes;
    totals->missing += source->missing;
    totals->window_percent = MAX(totals->window_percent, source->window_percent);
    totals->round_trip_us = MAX(totals->round_trip_us, source->round_trip_us);
    totals->nak_backoff_us = MAX(totals->nak_backoff_us, source->nak_backoff_us);
    totals->largest_packet = MAX(totals->largest_packet, source->largest_packet);
    totals->delivery_p50_us = MAX(totals->delivery_p50_us, source->delivery_p50_us);
    totals->delivery_p90_us = MAX(totals->delivery_p90_us, source->delivery_p90_us);
    totals->delivery_p99_us = MAX(totals->delivery_p99_us, source->delivery_p99_us);
    totals->delivery_p999_us = MAX(totals->delivery_p999_us, source->delivery_p999_us);
    totals->delivery_max_us = MAX(totals->delivery_max_us, source->delivery_max_us);
    totals->clock_doubts |= source->clock_doubts;
    totals->last_heard_us = MAX(totals->last_heard_us, source->last_heard_us);
    totals->first_heard_us = earlier(totals->first_heard_us, source->first_heard_us);
    totals->timer_due_us = earlier(totals->timer_due_us, source->timer_due_us);
    totals->unread_since_us = earlier(totals->unread_since_us, source->unread_since_us);
}

void pgm_stats_remove_source(pgm_stats_store *store, struct pgm_source_stats *source)
{
    advance_generation(store);
    add_counters(store->departed, source);
    release_record(&store->sources, source);
    advance_generation(store);
}

void pgm_stats_remove_receiver(pgm_stats_store *store, struct pgm_receiver_stats *receiver)
{
    advance_generation(store);
    release_record(&store->receivers, receiver);
    advance_generation(store);
}

void pgm_stats_log_loss(pgm_stats_store *store, const struct pgm_event *loss)
{
    struct pgm_stats_table *log = &store->header->losses;

    store->losses[log->used % log->capacity] = *loss;
    atomic_fetch_add(&log->used, 1);
}

void pgm_stats_copy_socket(const pgm_stats_store *store, void *to, size_t size)
{
    pgm_copy_sized(to, size, store->socket, sizeof *store->socket);
}

void pgm_stats_copy_totals(const pgm_stats_store *store, void *to, size_t size)
{
    struct pgm_source_stats totals = *store->departed;

    for (uint64_t i = 0, used = store->sources.table->used; i < used; i++) {
        const struct pgm_stats_slot *slot = slot_at(&store->sources, i);
        if (slot->serial)
            pgm_stats_accumulate(&totals, (const void *)(slot + 1));
    }
    pgm_copy_sized(to, size, &totals, sizeof totals);
}

static size_t copy_records(const record_pool *pool, uint8_t *to, size_t capacity, size_t size)
{
    size_t count = 0;

    for (uint64_t i = 0, used = pool->table->used; i < used; i++) {
        const struct pgm_stats_slot *slot = slot_at(pool, i);
        if (!slot->serial)
            continue;
        if (count < capacity)
            pgm_copy_sized(to + count * size, size, slot + 1, pool->table->stride - sizeof *slot);
        count++;
    }
    return count;
}

size_t pgm_stats_copy_sources(const pgm_stats_store *store, void *to, size_t capacity, size_t size)
{
    return copy_records(&store->sources, to, capacity, size);
}

size_t pgm_stats_copy_receivers(const pgm_stats_store *store, void *to, size_t capacity,
                                size_t size)
{
    return copy_records(&store->receivers, to, capacity, size);
}

size_t pgm_stats_copy_losses(const pgm_stats_store *store, struct pgm_event *to, size_t capacity)
{
    const struct pgm_stats_table *log = &store->header->losses;
    uint64_t end = log->used;
    size_t count = (size_t)MIN(end, MIN(capacity, PGM_STATS_LOSS_LOG));

    for (size_t i = 0; i < count; i++)
        to[i] = store->losses[(end - count + i) % log->capacity];
    return count;
}
