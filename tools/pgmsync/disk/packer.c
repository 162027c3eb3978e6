#include "packer.h"

#include <errno.h>

enum { PARCELS = 4 };

struct packer {
    struct tree *tree;
    uint64_t transfer;
    GThread *thread;
    GAsyncQueue *to_do; /* parcels, and at the end the packer itself */
    GAsyncQueue *done;
    struct parcel parcels[PARCELS];
    unsigned submitted;
    unsigned released;

    /* The thread's */
    struct beneath beneath;
    int fd;
    uint32_t open_entry;
    struct packing packing;
    struct thrift thrift;
    uint8_t payload[LONGEST_PAYLOAD];
};

/* Receivers check every chunk, so the sender does so only if it has cause to doubt one. */
static bool read_piece(struct packer *packer, const struct piece *piece, bool is_repeat,
                       uint8_t *data)
{
    struct tree *tree = packer->tree;
    const struct fingerprint *print = tree->fingerprints->pdata[piece->entry];
    if (packer->open_entry != piece->entry || packer->fd < 0) {
        close_if_open(&packer->fd);
        packer->fd = beneath_open_file(&packer->beneath, ENTRY(tree->manifest, piece->entry)->path);
        packer->open_entry = piece->entry;
    }
    struct stat file;
    if (packer->fd < 0 || !read_exactly(packer->fd, data, piece->length, piece->offset) ||
        fstat(packer->fd, &file) != 0) {
        g_autofree char *cause = errno == ENOENT || errno == ENODATA
                                     ? g_strdup(CHANGED_WHILE_SENT)
                                     : g_strconcat("cannot be read: ", g_strerror(errno), NULL);
        tree_note_change(tree, piece->entry, cause);
        return false;
    }
    const bool is_sound =
        (!is_repeat && print->is_current && stamp_matches(&print->stamp, &file)) ||
        digest_matches(&CHUNK(tree->manifest, piece->chunk)->digest, data, piece->length);
    if (!is_sound || tree_is_stale(tree, piece->entry, &file))
        tree_note_change(tree, piece->entry, CHANGED_WHILE_SENT);
    return is_sound;
}

/* From any file that still has it. */
static bool read_chunk(struct packer *packer, uint32_t chunk, bool is_repeat, uint8_t *data)
{
    const struct manifest *manifest = packer->tree->manifest;
    uint32_t failed = NONE;
    for (uint32_t use = CHUNK(manifest, chunk)->first_use; use != NONE;) {
        const struct piece *piece = PIECE(manifest, use);
        if (piece->entry != failed && read_piece(packer, piece, is_repeat, data))
            return true;
        failed = piece->entry;
        use = piece->next_use;
    }
    return false;
}

static uint64_t processor_us(void)
{
    struct timespec time;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return (uint64_t)time.tv_sec * SECOND + (uint64_t)time.tv_nsec / 1000;
}

static void pack(struct packer *packer, struct parcel *parcel)
{
    struct block *block = &parcel->block;
    GByteArray *message = parcel->message;
    if (message->len > 0)
        thrift_note_sending(&packer->thrift, message->len, parcel->sending_us);
    size_t length = 0;
    for (uint32_t i = 0; i < block->count; i++) {
        const uint32_t chunk = block->items[i].chunk;
        block->items[i].is_withdrawn =
            !read_chunk(packer, chunk, block->items[i].is_repeat, packer->payload + length);
        length += block->items[i].is_withdrawn ? 0 : CHUNK(packer->tree->manifest, chunk)->length;
    }
    g_byte_array_set_size(message, 0);
    put_header(message, MESSAGE_BLOCK, packer->transfer);
    put_block_list(message, block);
    const guint start = message->len;
    const uint64_t began = processor_us();
    const bool tries = length > 0 && thrift_wants_to_try(&packer->thrift);
    put_payload(message, &packer->packing, packer->payload, length, tries);
    if (tries)
        thrift_note_try(&packer->thrift, length, message->len - start, processor_us() - began);
}

static gpointer work(gpointer data)
{
    struct packer *packer = data;
    for (gpointer parcel; (parcel = g_async_queue_pop(packer->to_do)) != packer;) {
        pack(packer, parcel);
        g_async_queue_push(packer->done, parcel);
    }
    return NULL;
}

struct packer *packer_start(struct tree *tree, uint64_t transfer)
{
    struct packer *packer = g_new0(struct packer, 1);
    packer->tree = tree;
    packer->transfer = transfer;
    packer->fd = -1;
    packer->to_do = g_async_queue_new();
    packer->done = g_async_queue_new();
    beneath_init(&packer->beneath, tree->root);
    for (size_t i = 0; i < PARCELS; i++)
        packer->parcels[i].message = g_byte_array_new();
    packer->thread = g_thread_new("pack", work, packer);
    return packer;
}

void packer_stop(struct packer *packer)
{
    g_async_queue_push(packer->to_do, packer);
    g_thread_join(packer->thread);
    for (size_t i = 0; i < PARCELS; i++)
        g_byte_array_unref(packer->parcels[i].message);
    g_async_queue_unref(packer->to_do);
    g_async_queue_unref(packer->done);
    packing_clear(&packer->packing);
    close_if_open(&packer->fd);
    beneath_forget(&packer->beneath);
    g_free(packer);
}

struct parcel *packer_spare(struct packer *packer)
{
    return packer->submitted - packer->released < PARCELS
               ? &packer->parcels[packer->submitted % PARCELS]
               : NULL;
}

void packer_submit(struct packer *packer)
{
    g_async_queue_push(packer->to_do, &packer->parcels[packer->submitted++ % PARCELS]);
}

struct parcel *packer_await(struct packer *packer, uint64_t timeout_us)
{
    return g_async_queue_timeout_pop(packer->done, timeout_us);
}

void packer_release(struct packer *packer)
{
    packer->released++;
}
