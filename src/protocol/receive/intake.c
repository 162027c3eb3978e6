#include "protocol/receive/intake.h"

#include "protocol/receive/peer.h"

enum { STRETCH = 64, MAX_SPMS_MISSED = 1024 };

_Static_assert(PGM_MAX_PATHS == 2, "the better of two paths counts");

static uint32_t arrived_since_spm(const pgm_intake_count *count)
{
    return (uint32_t)pgm_max(count->since[0].data + count->since[0].others,
                             count->since[1].data + count->since[1].others);
}

void pgm_intake_take_spm(pgm_intake_count *count, const pgm_packet *spm)
{
    if (!(spm->has & PGM_HAS_TALLY) || (count->has_tally && spm->sqn == count->spm_sqn))
        return;
    if (count->has_tally)
        count->spms_missed += (uint16_t)pgm_min(spm->sqn - count->spm_sqn - 1, MAX_SPMS_MISSED);
    count->spms_heard++;
    count->has_tally = true;
    count->tally_flags = spm->tally.flags;
    count->tally = spm->tally.sent;
    count->data_end = spm->lead + 1;
    count->spm_sqn = spm->sqn;
    count->arrived += arrived_since_spm(count);
    memset(count->since, 0, sizeof count->since);
    if (count->tally - count->stretch_tally >= STRETCH) {
        count->stretch_tally = count->tally;
        count->former_largest = count->largest;
        count->largest = 0;
    }
}

pgm_intake pgm_peer_intake(const pgm_peer *peer)
{
    const pgm_intake_count *count = &peer->intake;
    const pgm_receiver *receiver = peer->receiver;
    const int32_t numbered = (int32_t)((uint32_t)peer->window.end - count->data_end);
    const bool is_reading = receiver->taken != count->taken || !receiver->item.peer;
    const bool is_lacking = pgm_rxw_gap(&peer->window, peer->window.next);
    return (pgm_intake){
        .passed = count->tally + (numbered > 0 ? (uint32_t)numbered : 0) +
                  (uint32_t)pgm_max(count->since[0].others, count->since[1].others),
        .arrived = count->arrived + arrived_since_spm(count),
        .gains =
            (uint16_t)(peer->stats->data_packets + peer->stats->messages_delivered + count->turns),
        .largest = (uint16_t)pgm_max(count->largest, count->former_largest),
        .spms_heard = count->spms_heard,
        .spms_missed = count->spms_missed,
        .flags = (uint8_t)((is_reading ? PGM_INTAKE_READING : 0) |
                           (is_lacking ? PGM_INTAKE_LACKING : 0) |
                           (peer->context->now < receiver->crowding.lasts_until ? PGM_INTAKE_CROWDED
                                                                                : 0)),
    };
}

/* Memory is freed only as the messages of other sources are finished. */
static bool is_line_moving(const pgm_peer *peer)
{
    const pgm_receiver *receiver = peer->receiver;
    const bool has_taken = receiver->taken != peer->intake.taken;
    if (peer->delivery.starved_since)
        return has_taken || receiver->assembled != peer->intake.assembled;
    return has_taken && (receiver->item.peer == peer || pgm_node_is_chained(&peer->in_ready));
}

void pgm_peer_add_intake(pgm_peer *peer, pgm_packet *packet)
{
    pgm_intake_count *count = &peer->intake;
    if (!count->has_tally)
        return;
    const bool is_report = packet->type == PGM_SPMR;
    if (is_report && is_line_moving(peer))
        count->turns++;
    packet->has |= PGM_HAS_INTAKE;
    packet->intake = pgm_peer_intake(peer);
    if (is_report) {
        count->taken = peer->receiver->taken;
        count->assembled = peer->receiver->assembled;
    }
}
