#include "choice.h"

#include "frame.h"
#include "progress.h"

#include <poll.h>
#include <string.h>

/* A source that has ended repeats that many times a second, so one that says nothing has not. */
enum { MEETING_US = G_USEC_PER_SEC, MEETING_POLL_MS = 5 };

void choice_init(struct choice *choice, pgm_sock_t *sock, const struct request *request)
{
    *choice = (struct choice){ .sock = sock,
                               .request = request,
                               .candidates = g_array_new(FALSE, FALSE, sizeof(struct pgm_event)) };
}

void choice_clear(struct choice *choice)
{
    g_array_unref(choice->candidates);
    g_free(choice->passed_over);
}

struct pgm_source_stats find_source(pgm_sock_t *sock, const pgm_tsi_t *tsi)
{
    const size_t capacity = pgm_get_sources(sock, NULL, 0, sizeof(struct pgm_source_stats));
    g_autofree struct pgm_source_stats *sources = g_new0(struct pgm_source_stats, capacity);
    const size_t count = pgm_get_sources(sock, sources, capacity, sizeof *sources);
    struct pgm_source_stats found = { 0 };
    for (size_t i = 0; i < MIN(count, capacity); i++)
        if (pgm_tsi_equal(&sources[i].tsi, tsi))
            found = sources[i];
    if (found.address[0] == '\0')
        pgm_tsi_print_r(tsi, found.address, sizeof found.address);
    return found;
}

/* The number of candidates if it is not one. */
static guint find_candidate(const struct choice *choice, const pgm_tsi_t *tsi)
{
    guint index = 0;
    while (index < choice->candidates->len &&
           !pgm_tsi_equal(&g_array_index(choice->candidates, struct pgm_event, index).tsi, tsi))
        index++;
    return index;
}

bool choice_is_candidate(const struct choice *choice, const pgm_tsi_t *tsi)
{
    return find_candidate(choice, tsi) < choice->candidates->len;
}

void choice_forget(struct choice *choice, const pgm_tsi_t *tsi)
{
    if (choice_is_candidate(choice, tsi))
        g_array_remove_index(choice->candidates, find_candidate(choice, tsi));
}

/* Takes over `why`. Merely not reading a source would tell it that its whole stream was read. */
static void pass_over(struct choice *choice, const pgm_tsi_t *tsi, char *why)
{
    g_free(choice->passed_over);
    choice->passed_over = why;
    (void)pgm_ignore_source(choice->sock, tsi);
    choice_forget(choice, tsi);
}

void choice_refuse(struct choice *choice, const pgm_tsi_t *tsi, const char *why)
{
    const struct pgm_source_stats source = find_source(choice->sock, tsi);
    pass_over(choice, tsi, g_strdup_printf("ignoring %s: %s", source.address, why));
    if (!choice->warned)
        complain("%s", choice->passed_over);
    choice->warned = true;
}

void choice_refuse_name(struct choice *choice, const pgm_tsi_t *tsi)
{
    const struct pgm_source_stats source = find_source(choice->sock, tsi);
    pass_over(choice, tsi,
              g_strdup_printf("ignoring %s: its transfer is not named '%s'", source.address,
                              choice->request->name));
    say("%s", choice->passed_over);
}

/* A repair for another receiver can be the first that is heard of a source, and says nothing. */
static bool had_ended(const struct choice *choice, const pgm_tsi_t *tsi)
{
    const int64_t deadline = g_get_monotonic_time() + MEETING_US;
    uint64_t met = PGM_MET_UNKNOWN;
    while ((met = find_source(choice->sock, tsi).met) == PGM_MET_UNKNOWN &&
           g_get_monotonic_time() < deadline && !tool_stopping())
        (void)poll(NULL, 0, MEETING_POLL_MS);
    return met == PGM_MET_AFTER_END;
}

bool choice_consider(struct choice *choice, const struct pgm_event *started)
{
    const char *name = choice->request->name;
    if (name != NULL && frame_label_of_source(&started->tsi) != frame_label_of_name(name)) {
        choice_refuse_name(choice, &started->tsi);
        return false;
    }
    if (had_ended(choice, &started->tsi)) {
        pass_over(choice, &started->tsi,
                  g_strdup_printf("too late for a transfer from %s", started->address));
        say("%s; waiting for the next", choice->passed_over);
        return false;
    }
    choice_forget(choice, &started->tsi);
    g_array_append_val(choice->candidates, *started);
    (void)pgm_follow_source(choice->sock, &started->tsi);
    return true;
}

void choice_settle(struct choice *choice, const pgm_tsi_t *tsi)
{
    choice_forget(choice, tsi);
    for (guint i = 0; i < choice->candidates->len; i++)
        (void)pgm_ignore_source(choice->sock,
                                &g_array_index(choice->candidates, struct pgm_event, i).tsi);
    g_array_set_size(choice->candidates, 0);
}
