#include "bookmarks.h"

#include <string.h>

enum { SEARCHED_BYTES = 32 << 20, BATCH = 256 };

struct bookmark {
    gint64 source;
    uint32_t sqn;
    uint32_t index;
};

static gint64 key_of(const pgm_tsi_t *tsi)
{
    gint64 key;
    memcpy(&key, tsi, sizeof key);
    return key;
}

static struct bookmark *bookmark_of(GHashTable *bookmarks, const pgm_tsi_t *tsi)
{
    return g_hash_table_size(bookmarks) > 0
               ? g_hash_table_lookup(bookmarks, &(gint64){ key_of(tsi) })
               : NULL;
}

static void read_to_end(pgm_journal_reader *reader, GHashTable *bookmarks)
{
    pgm_error_t *error = NULL;
    pgm_record records[BATCH];
    int count;
    while ((count = pgm_journal_read(reader, records, BATCH, &error)) > 0) {
        for (const pgm_record *record = records; record < records + count; record++) {
            if (record->kind != PGM_RECORD_MESSAGE)
                continue;
            struct bookmark *bookmark = bookmark_of(bookmarks, &record->source);
            if (bookmark == NULL) {
                bookmark = g_new(struct bookmark, 1);
                bookmark->source = key_of(&record->source);
                g_hash_table_add(bookmarks, bookmark);
            }
            bookmark->sqn = record->code;
            bookmark->index = record->index;
        }
    }
    if (count < 0)
        fail_with(error);
}

GHashTable *bookmarks_find(const char *folder)
{
    GHashTable *bookmarks = g_hash_table_new_full(g_int64_hash, g_int64_equal, NULL, g_free);
    pgm_error_t *error = NULL;
    pgm_journal_summary summary;
    pgm_journal_reader *reader = pgm_journal_reader_open(&pgm_host_disk, folder, &error);
    if (reader == NULL || !pgm_journal_summarize(reader, &summary, &error))
        fail_with(error);
    if (!summary.is_copy) {
        pgm_journal_seek(reader, pgm_journal_position_back(reader, SEARCHED_BYTES));
        read_to_end(reader, bookmarks);
    }
    pgm_journal_reader_close(reader);
    return bookmarks;
}

bool bookmarks_cover_message(GHashTable *bookmarks, const struct pgm_message *message)
{
    struct bookmark *bookmark = bookmark_of(bookmarks, &message->tsi);
    if (bookmark == NULL)
        return false;
    const int32_t ahead = (int32_t)(message->sqn - bookmark->sqn);
    if (ahead < 0 || (ahead == 0 && message->index <= bookmark->index))
        return true;
    g_hash_table_remove(bookmarks, bookmark);
    return false;
}

bool bookmarks_cover_loss(GHashTable *bookmarks, const struct pgm_event *loss)
{
    const struct bookmark *bookmark = bookmark_of(bookmarks, &loss->tsi);
    return bookmark != NULL && (int32_t)(loss->sqn + (uint32_t)loss->count - bookmark->sqn) <= 0;
}

bool bookmarks_reach(GHashTable *bookmarks, const struct pgm_event *start)
{
    const struct bookmark *bookmark = bookmark_of(bookmarks, &start->tsi);
    return start->code == 1 || (bookmark != NULL && (int32_t)(start->sqn - bookmark->sqn) <= 0);
}
