#include "pcapng.h"

#include <glib.h>
#include <stdbool.h>
#include <string.h>

enum {
    BLOCK_SECTION = 0x0a0d0d0a,
    BLOCK_INTERFACE = 1,
    BLOCK_OLD_PACKET = 2,
    BLOCK_SIMPLE_PACKET = 3,
    BLOCK_PACKET = 6,
    BYTE_ORDER_MARK = 0x1a2b3c4d,
    OPTION_RESOLUTION = 9,
    OPTION_OFFSET = 14,
    LINKTYPE_RAW = 101, /* the one link type of ours whose DLT number differs */

    HEAD_SIZE = 8, /* type and length */
    TAIL_SIZE = 4, /* the length again */
    SMALLEST_BLOCK = HEAD_SIZE + TAIL_SIZE,
    LARGEST_BLOCK = 16 << 20,
    MAX_INTERFACES = 65536
};

struct interface {
    int link_type;
    uint32_t snap_length;
    uint64_t ticks_per_second;
    uint64_t offset_seconds;
};

struct pcapng {
    FILE *stream;
    bool is_swapped;
    GArray *interfaces;
    uint32_t type;
    size_t end; /* of the block's body */
    uint8_t block[LARGEST_BLOCK];
};

static uint16_t get16(const struct pcapng *file, size_t at)
{
    uint16_t value;
    memcpy(&value, file->block + at, sizeof value);
    return file->is_swapped ? __builtin_bswap16(value) : value;
}

static uint32_t get32(const struct pcapng *file, size_t at)
{
    uint32_t value;
    memcpy(&value, file->block + at, sizeof value);
    return file->is_swapped ? __builtin_bswap32(value) : value;
}

static uint64_t get64(const struct pcapng *file, size_t at)
{
    uint64_t value;
    memcpy(&value, file->block + at, sizeof value);
    return file->is_swapped ? __builtin_bswap64(value) : value;
}

static int read_block(struct pcapng *file)
{
    const size_t got = fread(file->block, 1, SMALLEST_BLOCK, file->stream);
    if (got < SMALLEST_BLOCK)
        return got == 0 && feof(file->stream) ? PCAP_ERROR_BREAK : PCAP_ERROR;
    file->type = get32(file, 0);
    if (file->type == BLOCK_SECTION) {
        file->is_swapped ^= get32(file, HEAD_SIZE) != BYTE_ORDER_MARK;
        if (get32(file, HEAD_SIZE) != BYTE_ORDER_MARK)
            return PCAP_ERROR;
        g_array_set_size(file->interfaces, 0);
    }
    const size_t length = get32(file, 4);
    if (length < SMALLEST_BLOCK || length > LARGEST_BLOCK)
        return PCAP_ERROR;
    const size_t rest = length - SMALLEST_BLOCK;
    file->end = length - TAIL_SIZE;
    if (fread(file->block + SMALLEST_BLOCK, 1, rest, file->stream) < rest)
        return PCAP_ERROR;
    return get32(file, file->end) == length ? 1 : PCAP_ERROR;
}

/* A power of two if the top bit is set, else of ten. 0 if that is too large. */
static uint64_t ticks_of(uint8_t resolution)
{
    uint64_t ticks = 1;
    for (int i = 0; i < (resolution & 0x7f); i++)
        if (__builtin_mul_overflow(ticks, resolution & 0x80 ? 2U : 10U, &ticks))
            return 0;
    return ticks;
}

static bool add_interface(struct pcapng *file)
{
    size_t at = HEAD_SIZE + 8;
    if (file->end < at || file->interfaces->len == MAX_INTERFACES)
        return false;
    const int link_type = get16(file, HEAD_SIZE);
    struct interface interface = { .link_type = link_type == LINKTYPE_RAW ? DLT_RAW : link_type,
                                   .snap_length = get32(file, HEAD_SIZE + 4),
                                   .ticks_per_second = 1000000 };
    while (at + 4 <= file->end) {
        const uint16_t code = get16(file, at);
        const size_t length = get16(file, at + 2);
        at += 4;
        if (at + length > file->end)
            return false;
        if (code == OPTION_RESOLUTION && length == 1)
            interface.ticks_per_second = ticks_of(file->block[at]);
        else if (code == OPTION_OFFSET && length == 8)
            interface.offset_seconds = get64(file, at);
        at += (length + 3) / 4 * 4;
    }
    g_array_append_val(file->interfaces, interface);
    return interface.ticks_per_second != 0;
}

static struct timeval time_of(const struct interface *interface, uint64_t ticks)
{
    const uint64_t rate = interface->ticks_per_second;
    const double ns = (double)(ticks % rate) * (1e9 / (double)rate);
    return (struct timeval){ (time_t)(ticks / rate + interface->offset_seconds), (suseconds_t)ns };
}

static bool take_packet(const struct pcapng *file, struct pcapng_frame *frame)
{
    const bool is_simple = file->type == BLOCK_SIMPLE_PACKET;
    const size_t data_at = HEAD_SIZE + (is_simple ? 4 : 20);
    const uint32_t index = is_simple                    ? 0
                           : file->type == BLOCK_PACKET ? get32(file, HEAD_SIZE)
                                                        : get16(file, HEAD_SIZE);
    if (file->end < data_at || index >= file->interfaces->len)
        return false;

    const struct interface *interface = &g_array_index(file->interfaces, struct interface, index);
    struct pcap_pkthdr header = { .len = get32(file, data_at - 4) };
    if (is_simple) {
        header.caplen =
            interface->snap_length ? MIN(header.len, interface->snap_length) : header.len;
    } else {
        header.ts = time_of(interface, (uint64_t)get32(file, HEAD_SIZE + 4) << 32 |
                                           get32(file, HEAD_SIZE + 8));
        header.caplen = get32(file, HEAD_SIZE + 12);
    }
    *frame = (struct pcapng_frame){ header, file->block + data_at, interface->link_type,
                                    file->interfaces->len > 1 ? index + 1 : 0 };
    return header.caplen <= file->end - data_at;
}

struct pcapng *pcapng_open(FILE *stream)
{
    struct pcapng *file = g_new0(struct pcapng, 1);
    file->stream = stream;
    file->interfaces = g_array_new(FALSE, FALSE, sizeof(struct interface));
    if (read_block(file) == 1 && file->type == BLOCK_SECTION)
        return file;
    pcapng_free(file);
    return NULL;
}

int pcapng_next(struct pcapng *file, struct pcapng_frame *frame)
{
    for (;;) {
        const int status = read_block(file);
        if (status != 1)
            return status;
        if (file->type == BLOCK_INTERFACE && !add_interface(file))
            return PCAP_ERROR;
        if (file->type == BLOCK_PACKET || file->type == BLOCK_OLD_PACKET ||
            file->type == BLOCK_SIMPLE_PACKET)
            return take_packet(file, frame) ? 1 : PCAP_ERROR;
    }
}

void pcapng_free(struct pcapng *file)
{
    g_array_unref(file->interfaces);
    g_free(file);
}
