/* Writes a journal. The work has three stages, so that a slow one holds up no earlier one:
 *
 *   append, submit   into memory; never touches the disk
 *   write            into the files, where readers see it and it outlives the process
 *   tend             syncs it against power cuts, and removes what `retain` no longer covers
 *
 * Each stage is for one thread at a time, and the three may run at once. Reads no clock: times are
 * nanoseconds since 1970. A source's socket has a writer of its own, in engine/keeper.h. */
#ifndef PGM_JOURNAL_WRITER_H
#define PGM_JOURNAL_WRITER_H

#include "journal/record.h"
#include "os/disk.h"

#include <pgm/error.h>
#include <pgm/msgv.h>

typedef struct pgm_journal_writer pgm_journal_writer;

#define PGM_SYNC_NEVER UINT64_MAX

typedef struct pgm_journal_options {
    uint64_t retain_bytes; /* these two: 0 for no limit */
    uint64_t retain_ns;
    uint64_t sync_ns;      /* how long a record may stay unsynced; with 0, writing syncs */
    uint64_t segment_size; /* these two: 0 for the default */
    uint64_t reserve;      /* positions that are reserved at a time */
} pgm_journal_options;

typedef struct pgm_journal_progress {
    uint64_t stream; /* 0 until pgm_journal_begin() */
    uint32_t epoch;
    bool is_copy;
    uint64_t first;       /* the oldest position that is kept */
    uint64_t written_end; /* the positions below these are written, and synced */
    uint64_t synced_end;
    uint64_t bytes; /* on the disk; known from the first pgm_journal_tend() on */
    uint64_t syncs;
    uint64_t failures;
} pgm_journal_progress;

/* Makes the folder and the journal if need be, locks it, and cuts off a torn tail. If a power cut
 * may have taken records, passes over the positions that were reserved. NULL with *error set:
 * PGM_ERROR_NOTUNIQ if it has a writer. */
pgm_journal_writer *pgm_journal_writer_open(pgm_disk *disk, const char *folder,
                                            const pgm_journal_options *options, uint64_t now_ns,
                                            pgm_error_t **error);

/* Gives a new journal its stream, before anything is appended. With 0 it draws one, and its
 * positions are its own. Otherwise it is a copy of that stream, from the position `first` on. */
bool pgm_journal_begin(pgm_journal_writer *writer, uint64_t stream, uint64_t first, uint64_t now_ns,
                       pgm_error_t **error);

/* Writes and syncs all, marks the journal as closed, and frees the writer whatever the result. No
 * stage may be running. */
bool pgm_journal_writer_close(pgm_journal_writer *writer, pgm_error_t **error);

/* Frees the writer and writes nothing, as the death of its process would. */
void pgm_journal_writer_abandon(pgm_journal_writer *writer);

/* In a child process, which would otherwise keep the lock. Leaves the memory alone. */
void pgm_journal_writer_disown(pgm_journal_writer *writer);

/* Any thread. */
pgm_journal_progress pgm_journal_get_progress(pgm_journal_writer *writer);

/* The first stage. */

uint64_t pgm_journal_next_position(const pgm_journal_writer *writer);

/* Holds for the records that follow. */
void pgm_journal_set_source(pgm_journal_writer *writer, const pgm_tsi_t *source);

/* After this, appending one message of up to `length` bytes cannot fail. False without memory. */
bool pgm_journal_make_room(pgm_journal_writer *writer, size_t length);

/* Copies a message of `length` bytes, in pieces, and gives it the next position. */
bool pgm_journal_append(pgm_journal_writer *writer, uint64_t time_ns, const char *topic,
                        size_t topic_length, const struct pgm_iovec *pieces, size_t length);

/* Straight after that, a recorder may note the message's `sqn` and `index`. Only the last of each
 * block is kept, and all of the block's messages give it as their `code` and `index`. */
void pgm_journal_set_packet(pgm_journal_writer *writer, uint32_t sqn, uint16_t index);

/* Appends many, each in one piece. Returns how many there was memory for. */
size_t pgm_journal_append_each(pgm_journal_writer *writer, uint64_t time_ns, const char *topic,
                               size_t topic_length, const struct pgm_iovec *messages, size_t count);

/* An ending or PGM_RECORD_LOST, from its kind, code, count, time_ns and is_estimate. */
bool pgm_journal_append_note(pgm_journal_writer *writer, const pgm_record *note);

/* Passes all that is appended to the second stage, and returns a ticket for it. Tickets count the
 * bytes that have been submitted. */
uint64_t pgm_journal_submit(pgm_journal_writer *writer);

/* The second stage. */

/* Writes what has been submitted. After a failure nothing is dropped, and the next call tries
 * again; but a sync that has failed is final, since the kernel may have dropped the data. */
bool pgm_journal_write(pgm_journal_writer *writer, uint64_t now_ns, pgm_error_t **error);

/* The latest ticket that is written, and with a sync_ns of 0 synced too. Any thread; no lock. */
uint64_t pgm_journal_written_ticket(const pgm_journal_writer *writer);

/* The third stage. */

/* When it next has work, or UINT64_MAX. A write can bring that forward. Any thread. */
uint64_t pgm_journal_tend_at(pgm_journal_writer *writer, uint64_t now_ns);
bool pgm_journal_tend(pgm_journal_writer *writer, uint64_t now_ns, pgm_error_t **error);

#endif
