/* The world's own view of sealed packets. It reads each socket's key file, so that filters and the
 * trace see inside them, and it checks what sealing promises. */
#include "world/insider.h"

#include "base/hash_index.h"
#include "engine/sock.h"

#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

/* As docs/security.md states it: the longest round trip, and some rounding. */
#define LONGEST_GRACE (2210 * SIM_MS)

typedef struct keys {
    pgm_key_file *file;
    pgm_keyring *ring;
} keys;

typedef struct sender {
    pgm_mark latest; /* first, for the hash table */
    const sim_socket *socket;
    pgm_tsi_t tsi;
    keys *keys;
    pgm_sender_key key;
} sender;

/* What is known of all the packets that have the same PGM bytes. */
typedef struct content {
    uint64_t hash;
    uint64_t times;
    uint64_t last_at;
} content;

typedef struct tap {
    sim_socket *socket;
    pgm_seal_taker *take;
    void *owner;
    uint64_t opened_at;
} tap;

struct sim_insider {
    GHashTable *keys_by_path;
    GHashTable *senders;
    GPtrArray *sources;   /* the senders that have sent downstream */
    GHashTable *contents; /* NULL unless they are audited */
};

static guint hash_salt(gconstpointer salt)
{
    return pgm_get32(salt);
}

static gboolean is_same_salt(gconstpointer a, gconstpointer b)
{
    return pgm_salt_equal(a, b);
}

static void free_keys(void *data)
{
    keys *self = data;
    pgm_keyring_free(self->ring);
    pgm_key_file_close(self->file);
    g_free(self);
}

static sim_insider *insider_of(sim_world *world)
{
    if (world->insider)
        return world->insider;
    sim_insider *self = world->insider = g_new0(sim_insider, 1);
    self->keys_by_path = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, free_keys);
    self->senders = g_hash_table_new_full(hash_salt, is_same_salt, g_free, NULL);
    self->sources = g_ptr_array_new();
    return self;
}

void sim_insider_free(sim_insider *self)
{
    if (!self)
        return;
    g_hash_table_unref(self->keys_by_path);
    g_hash_table_unref(self->senders);
    g_ptr_array_unref(self->sources);
    if (self->contents)
        g_hash_table_unref(self->contents);
    g_free(self);
}

const char *sim_key_option(void)
{
    static const char key[] = "5eed5eed5eed5eed5eed5eed5eed5eed5eed5eed5eed5eed5eed5eed5eed5eed\n";
    static char option[48];
    if (option[0] != '\0')
        return option;
    const int fd = memfd_create("pgmsim-key", MFD_CLOEXEC);
    if (fd < 0 || fchmod(fd, 0600) != 0 || write(fd, key, sizeof key - 1) < 0)
        g_error("cannot make a key file: %s", g_strerror(errno));
    g_snprintf(option, sizeof option, "key-file=/proc/self/fd/%d", fd);
    return option;
}

static keys *keys_at(sim_insider *self, const char *path)
{
    keys *found = g_hash_table_lookup(self->keys_by_path, path);
    if (found)
        return found;
    found = g_new(keys, 1);
    found->file = pgm_key_file_open(path, PGM_ERROR_DOMAIN_SOCKET, NULL);
    if (!found->file || !(found->ring = pgm_keyring_new(pgm_key_file_keys(found->file), 0)))
        g_error("cannot see into sealed packets: %s", pgm_last_error());
    g_hash_table_insert(self->keys_by_path, g_strdup(path), found);
    return found;
}

const pgm_keys *sim_insider_keys(sim_world *world, const pgm_salt *salt)
{
    const sender *from = g_hash_table_lookup(insider_of(world)->senders, salt);
    return from ? pgm_key_file_keys(from->keys->file) : NULL;
}

static bool open_as(sim_insider *self, sender *from, pgm_envelope *envelope, uint8_t *plain)
{
    pgm_keyring *ring = from->keys->ring;
    for (unsigned i = envelope->header.is_upstream ? self->sources->len : 0; i-- > 0;) {
        const sender *source = self->sources->pdata[i];
        envelope->source.salt = source->latest.salt;
        envelope->source.count = pgm_echoed_count(&envelope->header, source->latest.count);
        if (memcmp(&source->tsi, &envelope->header.tsi, sizeof source->tsi) == 0 &&
            pgm_keyring_open(ring, envelope, &from->key, plain) == PGM_OPENED)
            return true;
    }
    envelope->source = (pgm_mark){ 0 };
    return pgm_keyring_open(ring, envelope, &from->key, plain) == PGM_OPENED;
}

uint8_t *sim_insider_open(sim_world *world, const uint8_t *bytes, size_t length)
{
    if (!world->insider || !pgm_is_sealed(bytes, length))
        return NULL;
    pgm_envelope envelope = { .bytes = bytes, .length = length };
    pgm_sealed_read(bytes, &envelope.header);
    sender *from = g_hash_table_lookup(world->insider->senders, &envelope.header.mark.salt);
    uint8_t *plain = g_malloc(length - PGM_SEAL_OVERHEAD);
    if (from && open_as(world->insider, from, &envelope, plain))
        return plain;
    g_free(plain);
    return NULL;
}

static content *content_of(sim_insider *self, uint64_t owner, const uint8_t *plain, size_t length)
{
    const uint64_t hash = pgm_keyed_hash(owner, plain, length);
    content *found = g_hash_table_lookup(self->contents, &hash);
    if (!found) {
        found = g_new0(content, 1);
        found->hash = hash;
        g_hash_table_add(self->contents, found);
    }
    return found;
}

void sim_audit_sealing(sim_world *world)
{
    insider_of(world)->contents = g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, NULL);
}

static sender *meet(sim_insider *self, const sim_socket *socket, const pgm_sealed *header)
{
    sender *from = g_hash_table_lookup(self->senders, &header->mark.salt);
    if (!from) {
        from = g_new0(sender, 1);
        from->latest.salt = header->mark.salt;
        from->socket = socket;
        from->keys = keys_at(self, socket->config->key_file);
        g_hash_table_add(self->senders, from);
    }
    if (!header->is_upstream && from->tsi.sport == 0) {
        from->tsi = header->tsi;
        g_ptr_array_add(self->sources, from);
    }
    return from;
}

bool sim_insider_check(sim_socket *socket, const pgm_outgoing *packet, bool is_copy)
{
    sim_world *world = socket->world;
    sim_insider *self = insider_of(world);
    if (!pgm_is_sealed(packet->bytes, packet->length))
        return false;
    pgm_sealed header;
    pgm_sealed_read(packet->bytes, &header);
    sender *from = meet(self, socket, &header);
    if (from->socket != socket || (!is_copy && header.mark.count <= from->latest.count))
        sim_fail(world, "host %u uses a key and a nonce twice", socket->host->number);
    from->latest.count = MAX(from->latest.count, header.mark.count);
    uint8_t *plain = sim_insider_open(world, packet->bytes, packet->length);
    if (!plain && pgm_key_file_review(from->keys->file) == PGM_KEYS_CHANGED) {
        pgm_keyring_renew(from->keys->ring);
        plain = sim_insider_open(world, packet->bytes, packet->length);
    }
    /* A challenge to a recording names a salt that no socket here has. */
    if (!plain)
        return header.is_upstream && packet->length == PGM_CHALLENGE_SIZE + PGM_SEAL_OVERHEAD;
    const size_t length = packet->length - (size_t)PGM_SEAL_OVERHEAD;
    if (self->contents && !is_copy) {
        content *sent = content_of(self, 0, plain, length);
        sent->times++;
        sent->last_at = world->now;
    }
    pgm_packet parsed;
    const bool is_valid = plain[PGM_AT_TYPE] == PGM_CHALLENGE || plain[PGM_AT_TYPE] == PGM_ANSWER ||
                          pgm_packet_parse(plain, length, &parsed) == PGM_PARSED;
    g_free(plain);
    return is_valid;
}

static void audit(const tap *self, const pgm_incoming *opened)
{
    const sim_socket *socket = self->socket;
    sim_world *world = socket->world;
    const content *sent = content_of(world->insider, 0, opened->bytes, opened->length);
    content *taken = content_of(world->insider, 1 + socket->index * PGM_MAX_PATHS + opened->path,
                                opened->bytes, opened->length);
    const uint64_t grace = socket->config->passive ? socket->config->max_skew : LONGEST_GRACE;
    const char *breach = NULL;
    if (sent->times == 0)
        breach = "that nobody sent";
    else if (++taken->times > sent->times)
        breach = "more often than it was sent";
    else if (sent->last_at + grace + SIM_MS < self->opened_at)
        breach = "from before it listened";
    if (breach)
        sim_fail(world, "host %u takes a packet of type %u %s", socket->host->number,
                 opened->bytes[PGM_AT_TYPE], breach);
}

/* A sealed packet counts as read only once the protocol gets it. */
static void on_opened(void *data, const pgm_incoming *opened, uint64_t held)
{
    const tap *self = data;
    sim_world *world = self->socket->world;
    const unsigned number = CLAMP(sim_host_number(&opened->from), 1, world->machines->len);
    const sim_packet envelope = { .time = world->now - held,
                                  .sender = world->machines->pdata[number - 1],
                                  .from = opened->from,
                                  .to = opened->to,
                                  .path = opened->path };
    sim_datagram *datagram = sim_datagram_new(&envelope, opened->bytes, opened->length);
    sim_passes_filters(&datagram->packet, SIM_READ, self->socket->host);
    sim_datagram_release(datagram);
    /* The bare SPM request that stands for a challenge was never on the wire. */
    if (world->insider && world->insider->contents && opened->length > PGM_COMMON_HEADER_SIZE)
        audit(self, opened);
    self->take(self->owner, opened, held);
}

void sim_insider_adopt(sim_socket *socket)
{
    pgm_seal *seal = socket->sock->seal;
    if (!seal)
        return;
    tap *added = sim_allocate(socket->world, sizeof *added);
    *added = (tap){ socket, seal->take, seal->owner, socket->world->now };
    seal->take = on_opened;
    seal->owner = added;
}
