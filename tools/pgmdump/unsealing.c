#include "unsealing.h"

#include "os/key_file.h"
#include "seal/keyring.h"
#include "tool.h"

#include <inttypes.h>
#include <pgm/ext.h>

enum { MOST_SOURCES = 65536, A_DAY_MS = 86400000 };

struct known_source {
    uint64_t tsi;
    pgm_mark latest;
};

struct unsealer {
    pgm_keyring *ring; /* NULL without a key file */
    GHashTable *sources;
    pgm_salt last_salt; /* and its key */
    pgm_sender_key key;
    uint64_t counts[SEAL_STATES];
    uint8_t plain[UINT16_MAX];
};

static pgm_key_file *key_file;

void unsealing_use_key_file(const char *path)
{
    key_file = pgm_key_file_open(path, PGM_ERROR_DOMAIN_SOCKET, NULL);
    if (!key_file)
        tool_fail("%s", pgm_last_error());
}

struct unsealer *unsealer_new(void)
{
    struct unsealer *self = g_new0(struct unsealer, 1);
    self->sources = g_hash_table_new_full(tsi_key_hash, g_int64_equal, g_free, NULL);
    if (key_file && !(self->ring = pgm_keyring_new(pgm_key_file_keys(key_file), g_random_int())))
        tool_fail("libcrypto offers no AES-256-GCM");
    return self;
}

void unsealer_free(struct unsealer *self, bool report)
{
    static const char *const reasons[SEAL_STATES] = {
        [SEAL_NO_KEY] = "give --key-file",
        [SEAL_WRONG_KEY] = "their key is not in the key file",
        [SEAL_FORGED] = "they were altered, or are for another session",
        [SEAL_NO_SOURCE] = "they go to a source that had not yet been seen",
        [SEAL_CUT] = "the snap length cut them; capture with -s 0",
    };
    for (int state = 0; report && state < SEAL_STATES; state++) {
        if (reasons[state] && self->counts[state] > 0)
            tool_error("%" PRIu64 " sealed packets were not opened or analysed: %s",
                       self->counts[state], reasons[state]);
    }
    pgm_keyring_free(self->ring);
    g_hash_table_unref(self->sources);
    g_free(self);
}

/* The packets of a run come from one socket, so the next begins where the salt comes again. */
size_t sealed_length(struct span data, bool may_be_run)
{
    enum { EARLIEST = PGM_COMMON_HEADER_SIZE + PGM_SEAL_OVERHEAD + PGM_SEALED_AT_SALT };
    if (data.kept < PGM_SEALED_HEADER_SIZE || !pgm_is_sealed(data.bytes, data.length))
        return 0;
    const uint8_t *again = may_be_run && data.kept > EARLIEST
                               ? memmem(data.bytes + EARLIEST, data.kept - EARLIEST,
                                        data.bytes + PGM_SEALED_AT_SALT, PGM_SALT_SIZE)
                               : NULL;
    return again ? (size_t)(again - data.bytes) - PGM_SEALED_AT_SALT : data.length;
}

static void remember_source(struct unsealer *self, const pgm_sealed *header)
{
    const uint64_t tsi = tsi_key(&header->tsi);
    struct known_source *source = g_hash_table_lookup(self->sources, &tsi);
    if (!source && g_hash_table_size(self->sources) == MOST_SOURCES)
        return;
    if (!source) {
        source = g_new(struct known_source, 1);
        source->tsi = tsi;
        g_hash_table_add(self->sources, source);
    }
    source->latest = header->mark;
}

static enum seal_state open_packet(struct unsealer *self, pgm_envelope *envelope)
{
    const pgm_sealed *header = &envelope->header;
    const uint64_t tsi = tsi_key(&header->tsi);
    const struct known_source *source =
        header->is_upstream ? g_hash_table_lookup(self->sources, &tsi) : NULL;
    if (source)
        envelope->source =
            (pgm_mark){ source->latest.salt, pgm_echoed_count(header, source->latest.count) };
    if (!pgm_salt_equal(&header->mark.salt, &self->last_salt))
        self->key = (pgm_sender_key){ 0 };
    self->last_salt = header->mark.salt;
    const pgm_opening result = pgm_keyring_open(self->ring, envelope, &self->key, self->plain);
    if (result == PGM_OPENED && !header->is_upstream)
        remember_source(self, header);
    if (result == PGM_FORGED)
        return header->is_upstream && !source && tsi != 0 ? SEAL_NO_SOURCE : SEAL_FORGED;
    return result == PGM_OPENED ? SEAL_OPEN : SEAL_WRONG_KEY;
}

struct span unsealer_open(struct unsealer *self, struct record *record, struct span data)
{
    pgm_envelope envelope = { .bytes = data.bytes, .length = data.length };
    pgm_sealed_read(data.bytes, &envelope.header);
    record->sealed = envelope.header;
    if (!self->ring)
        record->seal = SEAL_NO_KEY;
    else
        record->seal = data.kept < data.length ? SEAL_CUT : open_packet(self, &envelope);
    const size_t length = data.length - PGM_SEAL_OVERHEAD;
    return (struct span){ self->plain, length, length };
}

bool seal_is_plausible(const struct record *record)
{
    const pgm_sealed *header = &record->sealed;
    const int64_t skew =
        pgm_sealed_time_since(header->time_ms, (uint64_t)record->time_ns / 1000000);
    return record->seal == SEAL_OPEN || header->binding == pgm_group_code(&record->datagram->to) ||
           (ABS(skew) < A_DAY_MS && header->mark.count >> 40 == 0);
}

void unsealer_count(struct unsealer *self, const struct record *record)
{
    self->counts[record->seal]++;
}

const char *seal_state_name(enum seal_state state)
{
    static const char *const names[SEAL_STATES] = {
        [SEAL_NONE] = "none",     [SEAL_OPEN] = "open",
        [SEAL_NO_KEY] = "no-key", [SEAL_WRONG_KEY] = "wrong-key",
        [SEAL_FORGED] = "forged", [SEAL_NO_SOURCE] = "no-source",
        [SEAL_CUT] = "cut",
    };
    return names[state];
}
