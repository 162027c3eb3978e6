/* All that pgmsync reads. The first byte chooses a manifest, an index, the messages of a sender, or
 * the replies of hosts. */
#include "logic/campaign.h"
#include "logic/fingerprint.h"
#include "logic/follower.h"

#include <stdlib.h>

static void require(bool condition)
{
    if (!condition)
        abort();
}

/* By other means than the parser's. */
static void check_safety(const struct manifest *manifest)
{
    g_autoptr(GHashTable) seen = g_hash_table_new(g_str_hash, g_str_equal);
    for (guint i = 0; i < manifest->entries->len; i++) {
        struct entry *entry = ENTRY(manifest, i);
        g_autofree char *framed = g_strconcat("/", entry->path, "/", NULL);
        g_autofree char *folder = g_strndup(entry->path, path_folder_length(entry->path));
        const struct entry *parent = g_hash_table_lookup(seen, folder);
        require(i == 0 || (parent != NULL && parent->kind == KIND_FOLDER && !strstr(framed, "//") &&
                           !strstr(framed, "/./") && !strstr(framed, "/../")));
        require(g_hash_table_insert(seen, (gpointer)entry->path, entry));
        require(entry->mode <= 01777 && entry->size <= LARGEST_FILE);
        require(entry->kind != KIND_HARD_LINK ||
                ENTRY(manifest, entry->original)->kind == KIND_FILE);
        if (entry->kind == KIND_SYMLINK)
            (void)link_leads_out(entry->path, entry->target);
        (void)path_is_excluded(manifest->patterns, entry->path, true);
    }
}

static void try_manifest(const uint8_t *data, size_t size)
{
    g_autofree char *cause = NULL;
    struct manifest *manifest = manifest_parse(data, size, &cause);
    require((manifest == NULL) != (cause == NULL));
    if (manifest == NULL)
        return;
    check_safety(manifest);
    g_autoptr(GByteArray) encoded = manifest_encode(manifest);
    struct manifest *again = manifest_parse(encoded->data, encoded->len, &cause);
    require(again != NULL && again->pieces->len == manifest->pieces->len);
    manifest_free(again);
    manifest_free(manifest);
}

static void try_index(const uint8_t *data, size_t size)
{
    g_autoptr(GByteArray) file = g_byte_array_new();
    put_bytes(file, "pgmsync index\n\1", 15);
    put_bytes(file, data, size);
    const struct digest digest = digest_of(file->data, file->len);
    put_bytes(file, &digest, sizeof digest);
    GTree *index = fingerprints_parse(file->data, file->len);
    if (index != NULL)
        g_tree_unref(index);
}

static void take_chunk(G_GNUC_UNUSED void *owner, uint32_t chunk, const uint8_t *data)
{
    require(data == NULL || data[0] == chunk);
}

struct pair {
    struct campaign campaign;
    struct follower follower;
    GByteArray *bytes;
    uint64_t now;
};

static void tell_follower(struct pair *pair)
{
    struct follower *follower = &pair->follower;
    const enum news news = follower_take(follower, pair->bytes->data, pair->bytes->len, pair->now);
    if (news == NEWS_MANIFEST && follower->manifest->chunks->len > 0) {
        struct bits lacking = bits_new(follower->manifest->chunks->len);
        for (uint32_t chunk = 0; chunk < lacking.size; chunk++)
            bits_set(&lacking, chunk, true);
        follower_fetch(follower, lacking, 0, pair->now);
    } else if (news == NEWS_MANIFEST || news == NEWS_FETCHED) {
        follower_finish(follower, &(struct outcome){ 0 }, pair->now);
    } else if (news == NEWS_RECEIPT || news == NEWS_RIVAL) {
        follower_leave(follower);
    }
}

static void tell_campaign(struct pair *pair)
{
    struct pgm_reply reply = { .length = pair->bytes->len };
    require(reply.length <= sizeof reply.data);
    memcpy(reply.data, pair->bytes->data, reply.length);
    campaign_hear(&pair->campaign, &reply, pair->now);
}

/* The two talk truly, but for the blocks, and each piece of input is a message in between. */
static void converse(struct pair *pair, struct reader *input, bool is_for_follower)
{
    static struct block block;
    for (int turn = 0; input->left > 0 && !input->has_failed && turn < 40; turn++) {
        pair->now += take_byte(input) * 10 * MS;
        while (campaign_next_message(&pair->campaign, pair->bytes, pair->now))
            tell_follower(pair);
        while (campaign_next_block(&pair->campaign, &block, pair->now))
            campaign_block_sent(&pair->campaign, &block);
        while (follower_next_reply(&pair->follower, pair->bytes, pair->now))
            tell_campaign(pair);
        const uint8_t type = take_byte(input);
        const size_t length = take_byte(input);
        const uint8_t *body = take_bytes(input, length);
        g_byte_array_set_size(pair->bytes, 0);
        put_header(pair->bytes, type & 0x8f, type >> 4 & 3 ? type : 1);
        put_bytes(pair->bytes, body, body != NULL ? length : 0);
        if (is_for_follower)
            tell_follower(pair);
        else
            tell_campaign(pair);
    }
}

static void try_exchange(const uint8_t *data, size_t size, bool is_for_follower)
{
    struct manifest *manifest = manifest_new();
    manifest_add_entry(manifest, &(struct entry){ .path = "", .kind = KIND_FOLDER });
    manifest_add_entry(manifest, &(struct entry){ .path = "file", .kind = KIND_FILE });
    for (uint8_t byte = 0; byte < 3; byte++) {
        const struct digest digest = digest_of(&byte, 1);
        manifest_add_piece(manifest, manifest_add_chunk(manifest, &digest, 1), 1);
    }
    g_autoptr(GByteArray) encoded = manifest_encode(manifest);
    char *names[] = { "host", "other.example", NULL };
    struct pair pair = { .bytes = g_byte_array_new(), .now = SECOND };
    campaign_init(&pair.campaign, &(struct terms){ 1, 0, 0, names, 5 * SECOND }, manifest, encoded,
                  pair.now);
    follower_init(&pair.follower, 1, "host", 1, take_chunk, NULL);
    converse(&pair, &(struct reader){ data, size, false }, is_for_follower);
    follower_clear(&pair.follower);
    campaign_clear(&pair.campaign);
    g_byte_array_unref(pair.bytes);
    manifest_free(manifest);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (size == 0)
        return 0;
    if (data[0] % 4 == 0)
        try_manifest(data + 1, size - 1);
    else if (data[0] % 4 == 1)
        try_index(data + 1, size - 1);
    else
        try_exchange(data + 1, size - 1, data[0] % 4 == 2);
    return 0;
}
