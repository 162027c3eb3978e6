#include "reader.h"

#include "tool.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <sched.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/vfs.h>

enum { WORD = sizeof(uint64_t), MAX_STRIDE = 4096, MAX_FILE_SIZE = 1 << 30, ATTEMPTS = 8 };

typedef struct mapping {
    const uint8_t *bytes;
    size_t size;
    struct pgm_stats_header header; /* our own copy: the mapped one can change under a check */
} mapping;

static uint64_t load_word(const mapping *map, size_t offset)
{
    return atomic_load_explicit((const _Atomic uint64_t *)(const void *)(map->bytes + offset),
                                memory_order_acquire);
}

/* By whole words, so that no counter is torn. What the writer's release lacks becomes zero. */
static void copy_words(const mapping *map, size_t offset, size_t length, void *to, size_t size)
{
    memset(to, 0, size);
    for (size_t at = 0; at + WORD <= MIN(length, size); at += WORD) {
        uint64_t word = load_word(map, offset + at);
        memcpy((uint8_t *)to + at, &word, WORD);
    }
}

static bool table_fits(const mapping *map, const struct pgm_stats_table *table, size_t least_stride,
                       uint32_t least_capacity)
{
    return table->offset % WORD == 0 && table->stride % WORD == 0 &&
           table->stride >= least_stride && table->stride <= MAX_STRIDE &&
           table->capacity >= least_capacity && table->offset <= map->size &&
           (uint64_t)table->stride * table->capacity <= map->size - table->offset;
}

static read_result read_header(mapping *map)
{
    struct pgm_stats_header *header = &map->header;
    const size_t slot = sizeof(struct pgm_stats_slot);

    copy_words(map, 0, map->size, header, sizeof *header);
    if (memcmp(header->magic, PGM_STATS_MAGIC, sizeof header->magic) != 0)
        return READ_NOTHING;
    if (header->version != PGM_STATS_VERSION)
        return READ_UNKNOWN_VERSION;
    if (header->header_size < sizeof *header)
        header->options[0] = '\0';
    bool sound =
        header->header_size >= offsetof(struct pgm_stats_header, options) &&
        header->opened_us != 0 && table_fits(map, &header->socket, WORD, 1) &&
        table_fits(map, &header->departed, WORD, 1) && table_fits(map, &header->sources, slot, 0) &&
        table_fits(map, &header->receivers, slot, 0) && table_fits(map, &header->losses, WORD, 1);
    return sound ? READ_OK : READ_NOTHING;
}

static void copy_element(const mapping *map, const struct pgm_stats_table *table, uint64_t index,
                         size_t skip, void *to, size_t size)
{
    copy_words(map, (size_t)(table->offset + index * table->stride) + skip, table->stride - skip,
               to, size);
}

/* Returns the record's serial, which is 0 for a free slot. */
static uint64_t copy_slot(const mapping *map, const struct pgm_stats_table *table, uint64_t index,
                          void *to, size_t size)
{
    copy_element(map, table, index, sizeof(struct pgm_stats_slot), to, size);
    return load_word(map, (size_t)(table->offset + index * table->stride));
}

static void clean_address(char *address)
{
    address[PGM_ADDRESS_STRLEN - 1] = '\0';
    g_strcanon(address, "0123456789abcdefABCDEF.:", '?');
}

static uint64_t take_records(socket_view *view, uint64_t wanted, size_t *records_left)
{
    size_t granted = (size_t)MIN(wanted, *records_left);

    view->is_cut |= granted < wanted;
    *records_left -= granted;
    return granted;
}

static void read_sources(const mapping *map, socket_view *view, size_t *records_left)
{
    const struct pgm_stats_table *table = &map->header.sources;
    struct pgm_source_stats *totals = &view->received.total;
    uint64_t count = take_records(view, MIN(table->used, table->capacity), records_left);

    copy_element(map, &map->header.departed, 0, 0, totals, sizeof *totals);
    totals->address[0] = '\0';
    for (uint64_t i = 0; i < count; i++) {
        source_view source = { 0 };
        source.serial = copy_slot(map, table, i, &source.total, sizeof source.total);
        if (!source.serial)
            continue;
        clean_address(source.total.address);
        pgm_stats_accumulate(totals, &source.total);
        g_array_append_val(view->sources, source);
    }
}

static void read_receivers(const mapping *map, socket_view *view, size_t *records_left)
{
    const struct pgm_stats_table *table = &map->header.receivers;
    uint64_t count = take_records(view, MIN(table->used, table->capacity), records_left);

    for (uint64_t i = 0; i < count; i++) {
        receiver_view receiver = { 0 };
        receiver.serial = copy_slot(map, table, i, &receiver.total, sizeof receiver.total);
        clean_address(receiver.total.address);
        if (receiver.serial)
            g_array_append_val(view->receivers, receiver);
    }
}

static void read_losses(const mapping *map, socket_view *view, size_t *records_left)
{
    const struct pgm_stats_table *table = &map->header.losses;
    const size_t used_at = offsetof(struct pgm_stats_header, losses.used);
    uint64_t end = load_word(map, used_at);
    uint64_t held = MIN(end, MIN(table->capacity - 1, PGM_STATS_LOSS_LOG));

    for (uint64_t i = end - take_records(view, held, records_left); i < end; i++) {
        struct pgm_event loss;
        copy_element(map, table, i % table->capacity, 0, &loss, sizeof loss);
        clean_address(loss.address);
        bool overwritten = load_word(map, used_at) - i >= table->capacity;
        if (!overwritten)
            g_array_append_val(view->losses, loss);
    }
}

static socket_view *read_view(const mapping *map, size_t *records_left)
{
    const struct pgm_stats_header *header = &map->header;
    socket_view *view = g_new0(socket_view, 1);

    view->endpoint = tool_printable(header->endpoint,
                                    (gssize)strnlen(header->endpoint, sizeof header->endpoint));
    if (header->options[0] == '?') {
        g_autofree char *options = tool_printable(
            header->options + 1, (gssize)strnlen(header->options + 1, sizeof header->options - 1));
        view->options = g_strsplit(options, "&", -1);
    }
    view->tsi = header->tsi;
    view->roles = header->roles;
    view->opened_us = MIN(header->opened_us, G_MAXINT64);
    view->sources = g_array_new(FALSE, FALSE, sizeof(source_view));
    view->receivers = g_array_new(FALSE, FALSE, sizeof(receiver_view));
    view->losses = g_array_new(FALSE, FALSE, sizeof(struct pgm_event));
    view->findings = findings_new();
    copy_element(map, &header->socket, 0, 0, &view->total, sizeof view->total);
    read_losses(map, view, records_left);
    read_sources(map, view, records_left);
    read_receivers(map, view, records_left);
    return view;
}

/* The writer never waits for us, and may be stopped in mid-change: the last attempt stands. */
static read_result read_steady(mapping *map, size_t *records_left, socket_view **view)
{
    const size_t generation_at = offsetof(struct pgm_stats_header, generation);
    const size_t allowed = MIN(*records_left, RECORDS_A_SOCKET);

    for (int attempt = 1;; attempt++) {
        size_t left = allowed;
        uint64_t generation = load_word(map, generation_at);
        read_result result = read_header(map);
        if (result != READ_OK)
            return result;
        socket_view *copy = read_view(map, &left);
        if (attempt == ATTEMPTS ||
            (generation % 2 == 0 && generation == load_word(map, generation_at))) {
            *records_left -= allowed - left;
            *view = copy;
            return READ_OK;
        }
        socket_view_free(copy);
        sched_yield();
    }
}

/* A file that can shrink, or one of huge pages, could fault while mapped. */
static bool is_safe_to_map(int fd)
{
    struct statfs filesystem;
    int seals = fcntl(fd, F_GET_SEALS);

    return seals >= 0 && (seals & F_SEAL_SHRINK) && fstatfs(fd, &filesystem) == 0 &&
           filesystem.f_type == TMPFS_MAGIC;
}

read_result socket_view_read(int fd, size_t *records_left, socket_view **view)
{
    struct stat status;

    if (!is_safe_to_map(fd) || fstat(fd, &status) != 0 || status.st_size > MAX_FILE_SIZE ||
        status.st_size < (off_t)offsetof(struct pgm_stats_header, opened_us))
        return READ_NOTHING;
    /* Older kernels refuse even a read-only shared mapping of a sealed file. A private one that
     * is never written shows the same pages. */
    void *bytes = mmap(NULL, (size_t)status.st_size, PROT_READ, MAP_PRIVATE, fd, 0);
    if (bytes == MAP_FAILED)
        return READ_NOTHING;

    mapping map = { .bytes = bytes, .size = (size_t)status.st_size };
    read_result result = read_steady(&map, records_left, view);
    if (result != READ_OK) {
        munmap(bytes, map.size);
        return result;
    }
    (*view)->inode = status.st_ino;
    (*view)->mapped = bytes;
    (*view)->mapped_size = map.size;
    return READ_OK;
}

void socket_view_unmap(socket_view *view)
{
    if (view->mapped)
        munmap(g_steal_pointer(&view->mapped), view->mapped_size);
}

void socket_view_read_last(socket_view *view)
{
    mapping map = { .bytes = view->mapped, .size = view->mapped_size };
    size_t records_left = RECORDS_A_SOCKET;
    socket_view *last = NULL;

    if (view->mapped && read_steady(&map, &records_left, &last) == READ_OK) {
        view->total = last->total;
        view->received.total = last->received.total;
        g_array_unref(view->losses);
        view->losses = g_array_ref(last->losses);
        socket_view_free(last);
    }
    socket_view_unmap(view);
    g_array_unref(view->sources);
    g_array_unref(view->receivers);
    view->sources = g_array_new(FALSE, FALSE, sizeof(source_view));
    view->receivers = g_array_new(FALSE, FALSE, sizeof(receiver_view));
    g_ptr_array_set_size(view->findings, 0);
}

void socket_view_free(gpointer view)
{
    socket_view *socket = view;

    socket_view_unmap(socket);
    g_free(socket->history);
    g_free(socket->program);
    g_free(socket->endpoint);
    g_strfreev(socket->options);
    g_array_unref(socket->sources);
    g_array_unref(socket->receivers);
    g_array_unref(socket->losses);
    g_ptr_array_unref(socket->findings);
    g_free(socket);
}

const char *socket_option(const socket_view *socket, const char *key)
{
    for (char **option = socket->options; option && *option; option++)
        if (g_str_has_prefix(*option, key) && (*option)[strlen(key)] == '=')
            return *option + strlen(key) + 1;
    return NULL;
}
