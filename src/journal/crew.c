#include "journal/crew.h"

#include "base/numbers.h"
#include "os/clock.h"
#include "os/thread.h"

#include <errno.h>
#include <glib.h>
#include <stdatomic.h>

#define WRITE_RETRY (100 * PGM_MS)
#define REPORT_RETRY_US 20
#define NAP (2 * PGM_MS)

typedef struct worker {
    pthread_t thread;
    pgm_bell bell;
} worker;

struct pgm_crew {
    pgm_journal_writer *writer;
    pgm_crew_report *report;
    void *owner;
    worker workers[PGM_JOB_COUNT];
    atomic_uint_least64_t tends_at; /* as the tending thread last saw it */
    atomic_bool is_stopping;
    atomic_bool is_wanted_soon;
    atomic_bool is_napping; /* the writing thread will look again by itself */
    bool is_closed;
    pgm_error_t *closing_error;
};

static uint64_t wall_ns(void)
{
    return pgm_clock_read(CLOCK_REALTIME) * 1000;
}

static bool report(pgm_crew *crew, pgm_crew_job job, bool is_done, pgm_error_t *error)
{
    const bool is_taken = crew->report(crew->owner, job,
                                       is_done ? NULL
                                       : error ? error->message
                                               : "out of memory");
    pgm_error_free(error);
    return is_taken;
}

static void *keep_tending(void *argument)
{
    pgm_crew *crew = argument;
    pgm_thread_keep_only_file_access();
    while (!atomic_load(&crew->is_stopping)) {
        atomic_store(&crew->tends_at, UINT64_MAX);
        const uint64_t now_ns = wall_ns();
        const uint64_t due_at = pgm_journal_tend_at(crew->writer, now_ns);
        atomic_store(&crew->tends_at, due_at);
        if (due_at > now_ns) {
            pgm_bell_wait(&crew->workers[PGM_JOB_TEND].bell,
                          due_at == UINT64_MAX ? UINT64_MAX : (due_at - now_ns) / 1000 + 1);
            continue;
        }
        pgm_error_t *error = NULL;
        const bool is_done = pgm_journal_tend(crew->writer, now_ns, &error);
        report(crew, PGM_JOB_TEND, is_done, error);
    }
    return NULL;
}

static bool goes_on_napping(pgm_crew *crew, bool was_wanted_soon)
{
    atomic_store(&crew->is_napping, was_wanted_soon);
    return was_wanted_soon || atomic_load(&crew->is_wanted_soon);
}

static void *keep_writing(void *argument)
{
    pgm_crew *crew = argument;
    pgm_thread_keep_only_file_access();
    for (uint64_t pause = UINT64_MAX;;) {
        pgm_bell_wait(&crew->workers[PGM_JOB_WRITE].bell, pause);
        if (atomic_load(&crew->is_stopping))
            break;
        pgm_error_t *error = NULL;
        const uint64_t now_ns = wall_ns();
        const bool was_wanted_soon = atomic_exchange(&crew->is_wanted_soon, false);
        const bool is_done = pgm_journal_write(crew->writer, now_ns, &error);
        pause = goes_on_napping(crew, was_wanted_soon) ? NAP : UINT64_MAX;
        pause = is_done ? pause : WRITE_RETRY;
        if (!report(crew, PGM_JOB_WRITE, is_done, error))
            pause = REPORT_RETRY_US;
        if (pgm_journal_tend_at(crew->writer, now_ns) < atomic_load(&crew->tends_at))
            pgm_bell_ring(&crew->workers[PGM_JOB_TEND].bell);
    }
    pgm_bell_ring(&crew->workers[PGM_JOB_TEND].bell);
    pthread_join(crew->workers[PGM_JOB_TEND].thread, NULL);
    /* Here, since the program's own thread may have given up the right to these files. */
    crew->is_closed = pgm_journal_writer_close(crew->writer, &crew->closing_error);
    return NULL;
}

static void stop_worker(pgm_crew *crew, pgm_crew_job job)
{
    atomic_store(&crew->is_stopping, true);
    pgm_bell_ring(&crew->workers[job].bell);
    pthread_join(crew->workers[job].thread, NULL);
}

pgm_crew *pgm_crew_start(pgm_journal_writer *writer, pgm_crew_report *reporter, void *owner,
                         pgm_error_t **error)
{
    pgm_crew *crew = g_new(pgm_crew, 1);
    *crew =
        (pgm_crew){ .writer = writer, .report = reporter, .owner = owner, .tends_at = UINT64_MAX };
    int result = pgm_thread_start(&crew->workers[PGM_JOB_TEND].thread, 0, keep_tending, crew);
    if (result == 0) {
        result = pgm_thread_start(&crew->workers[PGM_JOB_WRITE].thread, 0, keep_writing, crew);
        if (result == 0)
            return crew;
        stop_worker(crew, PGM_JOB_TEND);
    }
    pgm_set_error(error, PGM_ERROR_DOMAIN_SOCKET, PGM_ERROR_FAILED,
                  "cannot start a thread for the journal: %s", g_strerror(result));
    g_free(crew);
    return NULL;
}

void pgm_crew_wake(pgm_crew *crew)
{
    pgm_bell_ring(&crew->workers[PGM_JOB_WRITE].bell);
}

void pgm_crew_wake_soon(pgm_crew *crew)
{
    if (!atomic_exchange(&crew->is_wanted_soon, true) && !atomic_load(&crew->is_napping))
        pgm_crew_wake(crew);
}

bool pgm_crew_stop(pgm_crew *crew, pgm_error_t **error)
{
    stop_worker(crew, PGM_JOB_WRITE);
    const bool is_closed = crew->is_closed;
    if (crew->closing_error)
        pgm_propagate_error(error, crew->closing_error);
    g_free(crew);
    return is_closed;
}
