#include "packing.h"

#include <zstd.h>

#define FADE 0.75
#define SENDING_FADE 0.97 /* buffers make single sends very uneven */

enum { AS_IT_IS, BY_ZSTD };
enum { LEVEL = 1, LEAST_SAVING = 50, LONGEST_PAUSE = 32 };

void packing_clear(struct packing *packing)
{
    ZSTD_freeCCtx(packing->compressor);
    ZSTD_freeDCtx(packing->decompressor);
    g_free(packing->room);
    *packing = (struct packing){ 0 };
}

static bool put_compressed(GByteArray *to, struct packing *packing, const uint8_t *data,
                           size_t length)
{
    if (packing->compressor == NULL && (packing->compressor = ZSTD_createCCtx()) == NULL)
        return false;
    const guint start = to->len;
    const size_t most = length - length / LEAST_SAVING;
    g_byte_array_set_size(to, start + 1 + (guint)most);
    to->data[start] = BY_ZSTD;
    const size_t packed =
        ZSTD_compressCCtx(packing->compressor, to->data + start + 1, most, data, length, LEVEL);
    g_byte_array_set_size(to, ZSTD_isError(packed) ? start : start + 1 + (guint)packed);
    return !ZSTD_isError(packed);
}

void put_payload(GByteArray *to, struct packing *packing, const uint8_t *data, size_t length,
                 bool tries_compression)
{
    if (tries_compression && put_compressed(to, packing, data, length))
        return;
    put_byte(to, AS_IT_IS);
    put_bytes(to, data, length);
}

const uint8_t *take_payload(struct reader *reader, struct packing *packing, size_t length)
{
    const uint8_t method = take_byte(reader);
    const size_t packed = reader->left;
    const uint8_t *bytes = take_bytes(reader, packed);
    if (bytes == NULL || length > LONGEST_PAYLOAD)
        return NULL;
    if (method != BY_ZSTD)
        return method == AS_IT_IS && packed == length ? bytes : NULL;
    if (packing->decompressor == NULL && (packing->decompressor = ZSTD_createDCtx()) == NULL)
        return NULL;
    if (packing->room == NULL)
        packing->room = g_malloc(LONGEST_PAYLOAD);
    return ZSTD_decompressDCtx(packing->decompressor, packing->room, length, bytes, packed) ==
                   length
               ? packing->room
               : NULL;
}

bool thrift_wants_to_try(struct thrift *thrift)
{
    if (thrift->left_to_skip == 0)
        return true;
    thrift->left_to_skip--;
    return false;
}

void thrift_note_try(struct thrift *thrift, size_t raw, size_t packed, uint64_t processor_us)
{
    thrift->saved_bytes = thrift->saved_bytes * FADE + (double)(raw - MIN(packed, raw));
    thrift->packing_us = thrift->packing_us * FADE + (double)processor_us;
    const bool pays = thrift->saved_bytes > 0 && thrift->saved_bytes * thrift->sending_us >=
                                                     thrift->packing_us * thrift->sent_bytes;
    thrift->pause = pays ? 0 : MIN(2 * thrift->pause + 1, LONGEST_PAUSE);
    thrift->left_to_skip = thrift->pause;
}

void thrift_note_sending(struct thrift *thrift, size_t bytes, uint64_t took_us)
{
    thrift->sent_bytes = thrift->sent_bytes * SENDING_FADE + (double)bytes;
    thrift->sending_us = thrift->sending_us * SENDING_FADE + (double)took_us;
}
