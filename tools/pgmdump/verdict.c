#include "verdict.h"

#include "output.h"
#include "tool.h"

#include <inttypes.h>

enum {
    NAKS_IN_VAIN = 5,  /* fewer may just be on their way */
    FAILING = 8,       /* times fewer answers than questions */
    FULL_SIZE = 1424,  /* with IP and UDP headers, more than tunnels and the like let through */
    MOST_PERCENT = 75, /* a source may stop answering a receiver that misses more */
    TELLING_SPMS = 10,
    SILENT_SECONDS = 35 /* above the usual intervals of SPMs */
};

const char *gravity_name(enum gravity gravity)
{
    static const char *const names[] = { "ok", "note", "warning", "problem" };
    return names[gravity];
}

G_GNUC_PRINTF(4, 5)
static bool say(struct verdict *verdict, enum gravity gravity, const char *id, const char *format,
                ...)
{
    va_list arguments;

    verdict->gravity = gravity;
    verdict->id = id;
    va_start(arguments, format);
    (void)g_vsnprintf(verdict->text, sizeof verdict->text, format, arguments);
    va_end(arguments);
    return true;
}

static double missing_percent(const struct gaps *gaps)
{
    return 100 * (double)(gaps->missing - gaps->reordered) / (double)MAX(gaps->sent, 1);
}

/* Each of these returns whether it has a verdict. */

static bool judge_repair(const struct source *source, struct verdict *verdict)
{
    const struct gaps *gaps = &source->gaps;
    const uint64_t naks = source->naks_while_alive;
    const uint64_t ncfs = source->packets[PGM_NCF];
    const uint64_t filled = gaps->repaired + gaps->rebuilt;
    const uint64_t open = gaps->unrepaired + gaps->pending;

    if (open > 0 && source->late_ncfs > ncfs / 2)
        return say(verdict, GRAVITY_PROBLEM, "out-of-window",
                   "%" PRIu64 " packets were not repaired, and most NAKs asked for what had left "
                   "the source's window. The capture cannot tell whether that window is too small "
                   "or the receiver too slow; pgmtop on the receiver can.",
                   open);
    if (naks < NAKS_IN_VAIN)
        return false;
    const bool misses_most = missing_percent(gaps) >= MOST_PERCENT;
    if (misses_most && filled * FAILING < open && source->packets[PGM_SPM] >= TELLING_SPMS &&
        source->spms_missed * FAILING < source->packets[PGM_SPM])
        return say(verdict, GRAVITY_PROBLEM, "repairs-missing",
                   "The source's small packets get here, but %.3g%% of its data does not, and nor "
                   "do the repairs. That points to a small MTU before this point; pgmdoctor's "
                   "probe measures it.",
                   missing_percent(gaps));
    if (ncfs == 0 && source->largest_data == 0)
        return say(verdict, GRAVITY_PROBLEM, "naks-unanswered",
                   "%" PRIu64 " NAKs passed this point, none was answered, and no data was seen. "
                   "The capture cannot tell whether they are stopped on the way, or the source has "
                   "given up on a path that takes none of its data, as with a small MTU.",
                   naks);
    if (!misses_most && ncfs + source->packets[PGM_RDATA] == 0 && (open > 0 || source->parity == 0))
        return say(
            verdict, GRAVITY_PROBLEM, "naks-unanswered",
            "%" PRIu64 " NAKs passed this point while the source was sending, and none was "
            "answered. They are stopped between here and its socket: by its host's firewall, "
            "or on the way there.",
            naks);
    if (open == 0 || source->packets[PGM_NAK] < 2 * gaps->count)
        return false;
    /* An NCF may be for another receiver, whose repair fills no gap here. */
    const uint64_t repairs = MAX(filled, source->packets[PGM_RDATA]);
    if (source->largest_data < FULL_SIZE && ncfs >= MIN(naks / 2, NAKS_IN_VAIN) &&
        repairs * FAILING < ncfs)
        return say(verdict, GRAVITY_PROBLEM, "repairs-missing",
                   "The source confirms NAKs, but their repairs do not get here, and no PGM data "
                   "packet of over %zu bytes does. That points to a small MTU before this point; "
                   "pgmdoctor's probe measures it.",
                   source->largest_data);
    return false;
}

static bool judge_loss(const struct source *source, struct verdict *verdict)
{
    const struct gaps *gaps = &source->gaps;

    if (gaps->unrepaired == 0)
        return false;
    if (source->packets[PGM_NAK] == 0)
        return say(verdict, GRAVITY_PROBLEM, "unasked",
                   "%" PRIu64 " packets are missing for good, and no NAK passed this point. The "
                   "capture cannot tell why: the receiver is passive, its own firewall drops its "
                   "NAKs, NAKs go another way or were filtered out, or the capture itself dropped "
                   "frames.",
                   gaps->unrepaired);
    return say(verdict, GRAVITY_PROBLEM, "unrepaired",
               "%" PRIu64 " packets went missing before this point and were never repaired. The "
               "capture cannot tell why; pgmtop on a receiver has its loss reports.",
               gaps->unrepaired);
}

static bool judge_ending(const struct sources *sources, const struct source *source,
                         struct verdict *verdict)
{
    const int64_t silence_ns = sources->end_ns - source->last_sent_ns;

    if (g_strcmp0(source->ending, "RST") == 0)
        return say(verdict, GRAVITY_WARNING, "aborted", "The source gave up its stream with RST.");
    if (source->ending)
        return false;
    /* A source that is only idle sends its next SPM within the longest pause that it has shown. */
    for (guint i = 0; i < sources->all->len && silence_ns > 2 * source->longest_pause_ns; i++) {
        const struct source *other = g_ptr_array_index(sources->all, i);
        if (other->first_ns > source->last_sent_ns && other->port == source->port &&
            silence_ns > NS_PER_SECOND && pgm_addr_same_host(&other->address, &source->address))
            return say(verdict, GRAVITY_NOTE, "restarted",
                       "The source stopped without closing, and %s then began on the same host, as "
                       "when a program is killed and restarted.",
                       tsi_label(&other->tsi).text);
    }
    if (silence_ns < SILENT_SECONDS * NS_PER_SECOND || silence_ns < 2 * source->longest_pause_ns)
        return false;
    return say(verdict, GRAVITY_WARNING, "silent",
               "The source did not close, and was not heard for the last %s. The capture cannot "
               "tell whether it died or the path did.",
               tool_duration((double)silence_ns / 1e9).text);
}

static bool judge_misses(const struct source *source, struct verdict *verdict)
{
    const struct gaps *gaps = &source->gaps;
    const double percent = missing_percent(gaps);
    const enum gravity gravity = percent >= 1 ? GRAVITY_WARNING : GRAVITY_NOTE;

    if (gaps->pending > 0)
        return say(verdict, gravity, "pending",
                   "%.3g%% of packets went missing before this point. The capture ends too soon to "
                   "tell whether %" PRIu64 " of them were repaired.",
                   percent, gaps->pending);
    if (gaps->missing > gaps->reordered)
        return say(verdict, gravity, "repaired",
                   "%.3g%% of packets went missing before this point, and all were repaired. A "
                   "second capture and --compare tell where.",
                   percent);
    if (source->packets[PGM_NAK] > 0 && gaps->reordered == 0)
        return say(verdict, GRAVITY_NOTE, "missed-beyond",
                   "Nothing is missing here, yet there are NAKs: packets go missing beyond this "
                   "point, or within a receiver's host. Who asks most is not always who misses "
                   "most, since one NAK silences the others.");
    if (source->damaged > 0)
        return say(verdict, GRAVITY_WARNING, "damaged", "%" PRIu64 " packets are damaged.",
                   source->damaged);
    return false;
}

struct verdict verdict_on(const struct sources *sources, const struct source *source)
{
    struct verdict verdict;
    struct verdict ending;

    if (source->address.family == AF_UNSPEC) {
        say(&verdict, GRAVITY_WARNING, "source-unheard",
            "Only packets for the source passed this point, and none from it. The capture cannot "
            "tell whether it is gone, or its packets go another way or were filtered out.");
        return verdict;
    }
    if (!judge_repair(source, &verdict) && !judge_loss(source, &verdict) &&
        !judge_misses(source, &verdict))
        say(&verdict, GRAVITY_OK, "clean", "Nothing is missing at this point.");
    if (judge_ending(sources, source, &ending) && ending.gravity >= verdict.gravity)
        return ending;
    return verdict;
}
