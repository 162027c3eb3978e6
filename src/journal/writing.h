/* What the writer's files share: append.c, write.c and tend.c are its stages, and recovery.c opens
 * and closes it. Locks are taken in the order in which they stand here. */
#ifndef PGM_JOURNAL_WRITING_H
#define PGM_JOURNAL_WRITING_H

#include "journal/folder.h"
#include "journal/writer.h"

#include <pthread.h>
#include <stdatomic.h>

#define PGM_NS_PER_SECOND UINT64_C(1000000000)

enum {
    PGM_BLOCK_CAPACITY = 64 << 10,
    PGM_INDEX_SPACING = 256 << 10,
    PGM_SEGMENTS_RETAINED = 8, /* retention removes this part of a journal at a time */
    PGM_CACHE_LINE = 64
};

/* A block on its way to the disk. */
typedef struct pgm_draft {
    struct pgm_draft *next;
    pgm_block block;
    size_t capacity; /* of the body */
    uint8_t bytes[]; /* room for the head, and the body */
} pgm_draft;

typedef struct pgm_drafts {
    pgm_draft *first;
    pgm_draft *last;
} pgm_drafts;

typedef struct pgm_appender {
    pgm_draft *open; /* NULL, and no room, until there is a message for it */
    uint8_t *at;
    uint8_t *limit;
    uint64_t position;
    uint64_t time_ns;
    pgm_tsi_t source;
    pgm_drafts closed;
    pgm_draft *spares; /* the first has the room that was last asked for */
    uint64_t ticket;
    size_t topic_length; /* of the open block's latest message */
    char topic[PGM_JOURNAL_MAX_TOPIC];
} pgm_appender;

/* The segment that is being written. */
typedef struct pgm_scribe {
    pthread_mutex_t mutex;
    pgm_drafts taken;
    int file; /* these two are -1 until they are needed */
    int index;
    uint64_t first;
    uint64_t offset;
    uint64_t index_size;
    uint64_t indexed_at;
    uint64_t position;
    uint64_t time_ns;
    uint64_t ticket;
    uint64_t reserved_end;
    bool is_name_unsynced;
    uint64_t stride_ticket; /* where its speed was last judged */
    uint64_t stride_ns;
} pgm_scribe;

typedef struct pgm_state_file {
    pthread_mutex_t mutex;
    int file; /* holds the lock on the journal */
    pgm_journal_state saved;
} pgm_state_file;

/* Never held across a call of the disk. */
typedef struct pgm_ledger {
    pthread_mutex_t mutex;
    pgm_drafts submitted;
    pgm_draft *recycled;
    size_t recycled_count;
    GArray *segments;
    pgm_journal_progress progress;
    uint64_t unmeasured_end; /* `bytes` lacks the segments before this one */
    char *fatal;             /* why nothing more can be written, or NULL */

    /* When each kind of tending is due, or UINT64_MAX */
    uint64_t sync_at;
    uint64_t note_at;
    uint64_t roll_at;
    uint64_t expire_at;
    uint64_t uncache_at;
} pgm_ledger;

struct pgm_journal_writer {
    pgm_appender appender;
    char apart[PGM_CACHE_LINE];
    pgm_folder folder;
    pgm_journal_options options;
    pgm_journal_identity identity;
    pgm_scribe scribe;
    pgm_state_file state;
    pgm_ledger ledger;
    atomic_uint_least64_t written_ticket;
};

static inline void pgm_drafts_move(pgm_drafts *to, pgm_drafts *from)
{
    if (!from->first)
        return;
    *(to->first ? &to->last->next : &to->first) = from->first;
    to->last = from->last;
    *from = (pgm_drafts){ 0 };
}

/* write.c; the caller holds the scribe's lock, or is alone */

/* Later blocks go to a new segment. */
bool pgm_scribe_roll(pgm_journal_writer *writer, pgm_error_t **error);
void pgm_scribe_close(pgm_journal_writer *writer);

/* tend.c */

/* Makes `saved` durable, in one copy or in both. The caller holds the state's lock, or is alone. */
bool pgm_save_state(pgm_journal_writer *writer, unsigned copies, pgm_error_t **error);

/* Syncs all that is written. */
bool pgm_sync_segments(pgm_journal_writer *writer, pgm_error_t **error);

/* For a sync that has failed. Both return false, unless there has been none. */
bool pgm_writer_break(pgm_journal_writer *writer, int result, const char *path,
                      pgm_error_t **error);
bool pgm_writer_is_sound(pgm_journal_writer *writer, pgm_error_t **error);

/* Counts one, and returns false. */
bool pgm_writer_note_failure(pgm_journal_writer *writer);

#endif
