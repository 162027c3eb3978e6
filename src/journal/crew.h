/* The two threads that work for a journal's writer: one writes what is submitted, and one tends it.
 * They are for the host's disk and clock. */
#ifndef PGM_JOURNAL_CREW_H
#define PGM_JOURNAL_CREW_H

#include "journal/writer.h"

typedef struct pgm_crew pgm_crew;

typedef enum pgm_crew_job { PGM_JOB_WRITE, PGM_JOB_TEND, PGM_JOB_COUNT } pgm_crew_job;

/* Called on the job's thread, with no lock held, after each try. `failure` is NULL, or says why it
 * will be tried again. After a write it may return false, to be called again in a moment. */
typedef bool pgm_crew_report(void *owner, pgm_crew_job job, const char *failure);

/* Takes the writer over, all but its first stage. NULL with *error set, and then it has not. */
pgm_crew *pgm_crew_start(pgm_journal_writer *writer, pgm_crew_report *report, void *owner,
                         pgm_error_t **error);

/* After pgm_journal_submit(). Never blocks. */
void pgm_crew_wake(pgm_crew *crew);

/* The same within 2 ms. In a stream of such calls, only the first wakes a thread. */
void pgm_crew_wake_soon(pgm_crew *crew);

/* Ends the threads, closes the writer as pgm_journal_writer_close() does, and frees the crew. */
bool pgm_crew_stop(pgm_crew *crew, pgm_error_t **error);

#endif
