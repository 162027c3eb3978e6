/* Reads a journal, also while another thread or process writes it. Takes no lock, changes no file,
 * and trusts nothing in one. Calls block on the disk. One thread at a time for each reader. */
#ifndef PGM_JOURNAL_READER_H
#define PGM_JOURNAL_READER_H

#include "journal/record.h"
#include "os/disk.h"

#include <pgm/error.h>

typedef struct pgm_journal_reader pgm_journal_reader;

typedef struct pgm_journal_summary {
    uint64_t stream; /* 0 while a recorder has yet to hear its first message */
    uint64_t first;  /* it accounts for the positions first .. end - 1 */
    uint64_t end;
    uint64_t synced_end; /* at least these are safe from a power cut */
    uint64_t first_time_ns;
    uint64_t last_time_ns;
    uint64_t segments;
    uint32_t epoch;
    bool is_copy;   /* a recorder's, of a stream whose positions its source gave */
    bool is_closed; /* its last writer closed it, and none has it now */
    bool has_lost_state;
} pgm_journal_summary;

/* Where the latest PGM_RECORD_DAMAGED lies. */
typedef struct pgm_journal_damage {
    const char *path; /* the reader's, until its next call */
    uint64_t offset;
    uint64_t length; /* 0 if the bytes are missing */
} pgm_journal_damage;

/* Stands at the oldest record. NULL with *error set: PGM_ERROR_NOENT if there is no journal. */
pgm_journal_reader *pgm_journal_reader_open(pgm_disk *disk, const char *folder,
                                            pgm_error_t **error);
void pgm_journal_reader_close(pgm_journal_reader *reader);

/* As it is now. Leaves the reader where it stands. */
bool pgm_journal_summarize(pgm_journal_reader *reader, pgm_journal_summary *summary,
                           pgm_error_t **error);

/* What the files take on the disk. Unlike the rest, this looks at every one. */
uint64_t pgm_journal_measure(pgm_journal_reader *reader);

/* A position from which there are at least so many bytes to read, or else 0. */
uint64_t pgm_journal_position_back(pgm_journal_reader *reader, uint64_t bytes);

/* The next record then starts at exactly `position`: a hole is cut to fit, one that is no longer
 * kept gives PGM_RECORD_EXPIRED, and one that is not yet written gives nothing until it is.
 * 0 stands for the oldest. */
void pgm_journal_seek(pgm_journal_reader *reader, uint64_t position);

/* Seeks to the first message at or after that time, or else to the end, and stores its position.
 * *is_cut_short says that older records have expired which may have been late enough too. */
bool pgm_journal_seek_time(pgm_journal_reader *reader, uint64_t time_ns, uint64_t *position,
                           bool *is_cut_short, pgm_error_t **error);

/* Gives up to `capacity` records and returns how many: 0 at the end, where a later call finds what
 * has been written since, or -1 with *error set. Anything but a message comes alone. Topics and
 * data are verified, and lie in the reader's memory until its next call. */
int pgm_journal_read(pgm_journal_reader *reader, pgm_record *records, size_t capacity,
                     pgm_error_t **error);

pgm_journal_damage pgm_journal_last_damage(const pgm_journal_reader *reader);

/* After a read gave 0: how many bytes at the end are no whole record. They are being written, or
 * were torn by a crash, and then the next writer cuts them off. */
uint64_t pgm_journal_loose_bytes(const pgm_journal_reader *reader);

#endif
