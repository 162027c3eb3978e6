/* Goes through the part of a journal that --from, --to, --count, --topic and --follow choose. Exits
 * if the journal cannot be read. */
#ifndef PGMLOG_WALK_H
#define PGMLOG_WALK_H

#include "pgmlog.h"

enum { WALK_BATCH = 256 };

struct walk {
    const struct request *request;
    pgm_journal_reader *reader;
    pgm_journal_summary summary; /* as it was at the start */
    pgm_record records[WALK_BATCH];
    uint64_t end;
    uint64_t messages;
    bool is_over;
    bool is_cut_short; /* --from names a time that is no longer kept */
};

void walk_open(struct walk *walk, const struct request *request);
void walk_close(struct walk *walk);

/* Fills `records`, and returns how many. With 0 it is over, or is to be called again after
 * walk_wait(). */
size_t walk_next(struct walk *walk);
void walk_wait(void);

/* Says what a hole is on standard error, and returns whether messages may be missing. */
bool walk_tell_of_hole(const struct walk *walk, const pgm_record *hole);

#endif
