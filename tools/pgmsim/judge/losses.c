/* Rule 1: a message is lost only if a limit that the user set, or a path that stayed dead, made
 * that unavoidable. Each excuse is a function here, and needs evidence from the run. */
#include "judge/rules.h"

/* What a source's window takes for a packet beside its bytes, at most. */
enum { BLOCK_OVERHEAD = 256 };

#define LONGEST_TRIP (2200 * SIM_MS) /* that a source allows for before it has heard anyone */

/* One packet that a receiver did not get. */
typedef struct loss {
    const path *way;
    const loss_report *report; /* with no causes, if the receiver never knew of it */
    uint32_t position;
    const fate *fate;
    const sent_packet *sent;
} loss;

bool may_be_evicted(const path *way, uint64_t from, uint64_t to)
{
    const pgm_config *config = &way->source->config;
    const uint64_t evict = config->evict;
    const uint64_t reading = way->receiver->node->plan->read_time;
    const bool took_source_for_gone = user_set(way->receiver, PGM_SO_PEER_EXPIRY) &&
                                      way->seen->silence >= way->receiver->config.peer_expiry;
    if (way->is_hopeless || config->min_rate || took_source_for_gone || 2 * reading >= evict ||
        (user_set(way->source, PGM_SO_EVICT) && evict < way->repair_time))
        return true;
    /* It may have been out of reach when the source first asked who is there. */
    const uint64_t first_contact = way->source->opened_at + way->try_time;
    const uint64_t since = from - MIN(from, evict + way->repair_time);
    return (since <= first_contact &&
            time_within(way->outages, way->source->opened_at, first_contact) > 0) ||
           (way->receiver->opened_at >= MAX(since, way->source->opened_at)) ||
           2 * time_within(way->pauses, since, to) >= evict;
}

static bool had_to_be_waited_for(const loss *lost)
{
    return lost->way->is_waited_for &&
           !may_be_evicted(lost->way, lost->sent->sent_at, lost->report->time);
}

/* Not if only its own message filled the receiver, or only after its gap had stood for long. */
static bool lacked_room(const loss *lost)
{
    const path *way = lost->way;
    return lost->report->full_at >= lost->sent->sent_at &&
           !path_gave_a_chance(way, lost->fate->known_at, lost->fate->crowded_at) &&
           way->receiver->peak_backlog >
               ledger_message_in(way->source->stream, lost->position)->packet_count;
}

/* A program that reads slowly holds up the NAKs of a socket with no thread, or with no room. */
static bool was_held_up_by_reader(const loss *lost, uint64_t deadline)
{
    const path *way = lost->way;
    return lacked_room(lost) ||
           (!way->receiver->config.service_thread && way->receiver->node->plan->read_time &&
            way->seen->last_taken_at + way->try_time >= deadline);
}

static bool came_too_soon(const loss *lost, uint64_t deadline)
{
    return !path_gave_a_chance(lost->way, lost->fate->known_at, deadline) ||
           was_held_up_by_reader(lost, deadline);
}

static bool window_was_full(const party *source, uint32_t position)
{
    const pgm_config *config = &source->config;
    const sent_packet *sent = sent_at(source, position);
    const uint64_t later = source->packets->len - position;
    const uint64_t each = BLOCK_OVERHEAD + (config->bundle ? config->mtu : 0);
    return 2 * later >= config->txw_packets ||
           2 * (source->bytes - sent->bytes_before + later * each) >= config->txw_bytes ||
           config->txw_age;
}

static bool left_the_window(const loss *lost)
{
    const uint64_t left = lost->sent->left_window_at;
    return left <= lost->report->time && window_was_full(lost->way->source, lost->position) &&
           (user_set(lost->way->source, PGM_SO_REPAIR_AGE) || !had_to_be_waited_for(lost)) &&
           came_too_soon(lost, left);
}

static bool ran_out_of_budget(const loss *lost)
{
    const uint64_t budget = lost->way->receiver->config.budget;
    return budget && lost->report->time >= lost->sent->sent_at + budget &&
           came_too_soon(lost, MIN(lost->fate->known_at, lost->report->time) + budget);
}

static bool could_be_rebuilt(const loss *lost)
{
    const view *seen = lost->way->seen;
    const party *source = seen->source;
    const uint32_t size = source->config.fec_group;
    if (size == 0)
        return false;
    const uint32_t first = lost->position - (source->stream->first_sqn + lost->position) % size;
    if (first >= seen->fates->len || size > seen->fates->len - first ||
        seen->first_spm_at > fate_at(seen, first)->known_at)
        return false;
    int missing = 0;
    for (uint32_t i = first; i < first + size; i++)
        missing += !fate_at(seen, i)->was_read ||
                   (fate_at(seen, i)->copies_lost && sent_at(source, i)->repair_times);
    return missing <= __builtin_popcountll(fate_at(seen, first)->parity_read);
}

static bool could_not_ask(const loss *lost)
{
    const party *receiver = lost->way->receiver;
    return receiver->config.passive &&
           (!lost->fate->was_read || sent_at(lost->way->source, lost->position)->repair_times) &&
           (receiver->config.nak_data_wait || !could_be_rebuilt(lost));
}

bool spent_its_retries(const path *way, uint32_t tries)
{
    return tries > MIN(way->receiver->config.ncf_retries, way->receiver->config.data_retries);
}

/* A try counts only if it was given the time to be answered, unless the user set that time too. */
static bool spent_users_retries(const loss *lost)
{
    const path *way = lost->way;
    const party *receiver = way->receiver;
    const bool is_limited =
        user_set(receiver, PGM_SO_RETRIES) || user_set(receiver, PGM_SO_NCF_RETRIES) ||
        user_set(receiver, PGM_SO_DATA_RETRIES) || receiver->node->plan->api >= API_CLASSIC;
    const uint64_t asked = lost->fate->first_asked_at;
    return is_limited && spent_its_retries(way, lost->fate->timely_tries) &&
           (receiver->config.nak_repeat || receiver->config.nak_data_wait || asked == PGM_NEVER ||
            lost->report->time >= asked + way->shortest_trip);
}

static bool overflowed(const loss *lost)
{
    return lacked_room(lost) && !had_to_be_waited_for(lost);
}

static bool outlasted_expiry(const loss *lost)
{
    return lost->report->silence >= lost->way->receiver->config.peer_expiry &&
           (user_set(lost->way->receiver, PGM_SO_PEER_EXPIRY) || lost->way->outages->len > 0);
}

bool linger_ran_out(const party *source)
{
    return user_set(source, PGM_SO_LINGER) && source->finishing_at != PGM_NEVER &&
           source->closed_at - source->finishing_at >= source->config.linger;
}

static bool source_was_stopped(const loss *lost)
{
    const party *source = lost->way->source;
    return (source->was_killed || linger_ran_out(source)) &&
           source->closed_at <= lost->report->time + lost->way->try_time &&
           came_too_soon(lost, source->closed_at);
}

/* A source cannot wait for a receiver that it does not hear. */
static bool was_out_of_reach_at_the_end(const loss *lost)
{
    const path *way = lost->way;
    const uint64_t closed = way->source->closed_at;
    if (closed > lost->report->time || had_to_be_waited_for(lost) || !came_too_soon(lost, closed))
        return false;
    /* It hears of what it missed in an outage only from the next packet. */
    const bool learnt_late = lost->fate->known_at >= closed - way->try_time;
    const uint64_t since =
        (learnt_late ? MIN(lost->sent->sent_at, closed) : closed) - way->try_time;
    return way->is_hopeless || time_within(way->outages, since, closed) > 0 ||
           was_held_up_by_reader(lost, closed);
}

/* Nor for one that cannot know of it, because other streams keep all its packets from getting
 * through in time. It must still have waited for the longest round trip. */
static bool was_crowded_out(const loss *lost)
{
    const path *way = lost->way;
    const party *source = way->source;
    const uint64_t deadline = MIN(source->closed_at, lost->sent->left_window_at);
    const uint64_t could_be_heard =
        MIN(way->seen->first_spm_at, way->seen->first_data_at) - source->opened_at;
    return source->node->run->witness->sources->len > 1 &&
           (source->node->plan->bottleneck || way->receiver->node->plan->bandwidth) &&
           deadline <= lost->report->time && deadline >= source->opened_at + LONGEST_TRIP &&
           could_be_heard + way->shortest_trip / 2 >= deadline - source->opened_at;
}

static bool path_stayed_dead(const loss *lost)
{
    const path *way = lost->way;
    const bool lacked_spms = lost->report->causes & PGM_LOSS_NO_SPM &&
                             way->seen->first_spm_at - DEAD_TIME >= way->seen->first_data_at;
    if (way->failure >= HOPELESS_FAILURE || (way->is_overloaded && lacked_spms) ||
        (way->is_overloaded && spent_its_retries(way, lost->fate->tries)))
        return true;
    for (guint i = 0; i < way->outages->len; i++) {
        const period out = g_array_index(way->outages, period, i);
        if (out.from > 0 && out.from <= lost->report->time && out.to - out.from >= DEAD_TIME &&
            out.to >= lost->sent->sent_at &&
            !path_gave_a_chance(way, lost->fate->known_at, out.from) &&
            (out.to >= lost->report->time - way->try_time ||
             spent_its_retries(way, lost->fate->tries)))
            return true;
    }
    return false;
}

bool is_too_large(const path *way, const ledger_message *message)
{
    const uint32_t limit = way->receiver->config.max_message;
    return limit && message->length > limit;
}

bool overfills_receiver(const path *way, const ledger_message *message)
{
    const pgm_config *config = &way->receiver->config;
    return message->length * UINT64_C(3) / 2 > MIN(config->max_memory, config->rxw_bytes) ||
           message->packet_count > config->rxw_packets;
}

static loss loss_of(const path *way, const loss_report *report, uint32_t position)
{
    return (loss){ way, report, position, fate_at(way->seen, position),
                   sent_at(way->source, position) };
}

/* An SPM that is slow on its way makes a source seem younger. A receiver that may have been there
 * first must then speak of the start, though it was never owed it. */
static bool preceded_a_late_start(const loss *lost)
{
    return lost->report->causes & (PGM_LOSS_NO_SPM | PGM_LOSS_PASSIVE) &&
           lost->way->receiver->opened_at >= lost->way->source->opened_at &&
           lost->way->seen->first_spm_at > lost->way->seen->first_data_at &&
           lost->position < lost->way->seen->first_data_position;
}

static bool is_excused(const loss *lost)
{
    return preceded_a_late_start(lost) || left_the_window(lost) || ran_out_of_budget(lost) ||
           could_not_ask(lost) || spent_users_retries(lost) || overflowed(lost) ||
           outlasted_expiry(lost) || source_was_stopped(lost) ||
           was_out_of_reach_at_the_end(lost) || was_crowded_out(lost) || path_stayed_dead(lost);
}

/* The start of the message was in an earlier report, or came before the receiver listened. */
static bool was_past_saving(const path *way, const loss_report *report,
                            const ledger_message *message)
{
    return message->first_packet < report->first &&
           (fate_at(way->seen, message->first_packet)->is_settled ||
            way->receiver->opened_at >= way->source->opened_at);
}

/* One packet that could not be had excuses its whole message, as does an end in its middle. */
static bool is_message_excused(const path *way, const loss_report *report,
                               const ledger_message *message)
{
    const uint32_t end = message->first_packet + message->packet_count;
    const bool is_last = end == way->source->packets->len;
    if (is_too_large(way, message) || overfills_receiver(way, message) ||
        was_past_saving(way, report, message) ||
        (is_last && (message->packet_count > 1 || message->length > way->source->config.mtu) &&
         (way->source->was_killed || linger_ran_out(way->source))))
        return true;
    for (uint32_t i = message->first_packet; i < end; i++) {
        const loss lost = loss_of(way, report, i);
        if (is_excused(&lost))
            return true;
    }
    return false;
}

static void accuse(const path *way, const loss_report *report, const ledger_message *message,
                   verdict *found)
{
    uint32_t position = message->first_packet;
    while (position + 1 < message->first_packet + message->packet_count &&
           fate_at(way->seen, position)->was_read && fate_at(way->seen, position)->tries == 0)
        position++;
    const loss lost = loss_of(way, report, position);
    char *told = report->causes ? describe_causes(report->causes) : g_strdup("nothing");
    verdict_add(found, RULE_LOSS,
                "%s lost packet %u of %s, sent at %.3f s, and was told %s at %.3f s; it %s, NAKs "
                "and NCFs for it: %u, repairs: %u; it %s the window, and the source closed at "
                "%.3f s",
                way->receiver->node->name, way->source->stream->first_sqn + position,
                way->source->node->name, seconds_into_run(lost.sent->sent_at), told,
                seconds_into_run(report->time), lost.fate->was_read ? "came" : "never came",
                lost.fate->tries, lost.sent->repair_times ? lost.sent->repair_times->len : 0,
                lost.sent->left_window_at <= report->time ? "had left" : "was in",
                seconds_into_run(way->source->closed_at));
    g_free(told);
}

/* Whom the window has outrun goes on at the live edge, with one report for all between. */
static bool was_outrun_in(const path *way, const loss_report *report, const ledger_message *message)
{
    for (uint32_t i = 0; i < message->packet_count; i++) {
        const loss lost = loss_of(way, report, message->first_packet + i);
        if (!lost.fate->was_kept && left_the_window(&lost) &&
            lost.sent->left_window_at <= lost.fate->known_at)
            return true;
    }
    return false;
}

/* After its kernel has dropped packets, a receiver cannot tell whose they were, or how old. */
uint32_t causes_of_skip(const path *way, const loss_report *report)
{
    const uint64_t max_age = way->receiver->config.max_age;
    const uint64_t sent_at_first = sent_at(way->source, report->first)->sent_at;
    const bool has_overflowed = way->receiver->node->host->overflows > 0;
    /* With order=arrival, messages that were delivered early cut a skip's report into several. */
    const uint64_t oldest = way->receiver->config.order == PGM_ORDER_ARRIVAL
                                ? sent_at(way->source, 0)->sent_at
                                : sent_at_first;
    return (report->skipped_at >= sent_at_first || (report->skipped_at && has_overflowed)
                ? PGM_LOSS_SKIPPED
                : 0U) |
           (max_age && (report->time >= oldest + max_age || has_overflowed) ? PGM_LOSS_TOO_OLD
                                                                            : 0U);
}

static void judge_range(const path *way, const loss_report *report, verdict *found)
{
    const bool resumes_live = way->receiver->config.join != PGM_JOIN_OLDEST;
    if (report->causes & causes_of_skip(way, report))
        return;
    for (uint32_t position = report->first; position < report->first + report->count;) {
        const ledger_message *message = ledger_message_in(way->source->stream, position);
        const loss lost = loss_of(way, report, position);
        if (report->causes && resumes_live && was_outrun_in(way, report, message))
            return;
        if ((report->causes || !lost.fate->is_settled) &&
            !is_message_excused(way, report, message)) {
            accuse(way, report, message, found);
            return;
        }
        position = message->first_packet + message->packet_count;
    }
}

void judge_losses(const path *way, verdict *found)
{
    const view *seen = way->seen;
    const node *receiver = way->receiver->node;
    ledger_stream *stream = way->source->stream;
    for (guint i = 0; i < seen->reports->len && !found->breaches[RULE_LOSS]; i++)
        judge_range(way, &g_array_index(seen->reports, loss_report, i), found);
    uint32_t sqn = 0;
    if (receiver->party != way->receiver || receiver->is_killed ||
        !ledger_is_incomplete(receiver->book, stream, &sqn))
        return;
    const loss_report unreported = { .first = sqn - stream->first_sqn,
                                     .count = seen->fates->len - (sqn - stream->first_sqn),
                                     .time = sim_now(receiver->run->world),
                                     .silence = seen->silence,
                                     .full_at = seen->full_at };
    judge_range(way, &unreported, found);
}

void judge_unsent(const party *source, verdict *found)
{
    const ledger_stream *stream = source->stream;
    const GArray *faults = source->node->run->plan->faults;
    for (guint i = 0; i < faults->len; i++) {
        const fault *staged = &g_array_index(faults, fault, i);
        if (staged->action == ACTION_DOWN && staged->duration >= DEAD_TIME)
            return;
    }
    if (stream->messages_sent < stream->messages->len && !source->was_killed &&
        !linger_ran_out(source))
        verdict_add(found, RULE_LOSS, "%s closed at %.3f s with %u of its %u messages unsent",
                    source->node->name, seconds_into_run(source->closed_at),
                    stream->messages->len - stream->messages_sent, stream->messages->len);
}
