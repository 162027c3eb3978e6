/* The receiver's end of the probe. */
#include "probe.h"
#include "survey.h"
#include "tool.h"

#include <stdio.h>

enum {
    REJOIN_AFTER_US = 15 * PROBE_ROUND_US,
    CURED_WITHIN_US = 10 * PROBE_ROUND_US,
    OVERDUE_US = 15 * PROBE_ROUND_US
};

typedef struct listener {
    probe_record record;
    pgm_tsi_t tsi;
    uint32_t id;
    gint64 heard_us;    /* monotonic, as is the next */
    gint64 rejoined_us; /* 0 until that was tried */
    bool is_over;
} listener;

static void count_stop(probe_record *record, uint32_t missed)
{
    if (missed < PROBE_STOP_ROUNDS)
        return;
    if (record->stopped_after == 0)
        record->stopped_after = record->last_round - record->first_round + 1;
    record->stopped_rounds += missed;
}

static void take_data(listener *state, const probe_note *note)
{
    probe_record *record = &state->record;
    uint16_t sizes[PROBE_MOST_SIZES];
    size_t count = probe_sizes(record->mtu, sizes);
    uint32_t round = MIN(note->round, note->rounds - 1);

    state->heard_us = g_get_monotonic_time();
    state->is_over |= note->round >= note->rounds;
    record->rounds = MIN(record->rounds, note->rounds);
    if (round > record->last_round) {
        uint32_t missed = round - record->last_round - 1;
        record->is_cured_by_joining |= missed >= PROBE_STOP_ROUNDS && state->rejoined_us != 0 &&
                                       state->heard_us - state->rejoined_us < CURED_WITHIN_US;
        count_stop(record, missed);
        record->last_round = round;
    }
    for (size_t i = 0; i < count; i++)
        record->arrived[i] += sizes[i] == note->size;
}

static void take_answer(listener *state, const pgm_incoming *origin, const probe_note *note)
{
    if (note->listener != state->id || note->round >= state->record.nak_count)
        return;
    nak_record *nak = &state->record.naks[note->round];
    nak->is_answered = true;
    nak->up_us = (int64_t)note->nak_us - nak->sent_us;
    nak->down_us = probe_arrival_us(origin) - (int64_t)note->sent_us;
}

static void take(probe *self, const pgm_incoming *origin, const pgm_packet *packet,
                 const probe_note *note)
{
    listener *state = self->role;
    probe_record *record = &state->record;

    if (note && !record->is_heard && packet->type == PGM_ODATA && note->round < note->rounds) {
        record->is_heard = true;
        record->sender = origin->from;
        record->sender.port = 0;
        record->mtu = note->mtu;
        record->first_round = record->last_round = note->round;
        record->rounds = note->rounds;
        state->tsi = packet->tsi;
    }
    if (!note || !record->is_heard || memcmp(&packet->tsi, &state->tsi, sizeof state->tsi) != 0)
        return;
    if (packet->type == PGM_RDATA)
        take_answer(state, origin, note);
    else if (note->rounds > record->last_round)
        take_data(state, note);
}

static void send_nak(probe *self)
{
    listener *state = self->role;
    probe_record *record = &state->record;
    pgm_packet nak = { .type = PGM_NAK,
                       .tsi = state->tsi,
                       .has = PGM_HAS_RECEIVER,
                       .sqn = record->nak_count,
                       .nla = record->sender,
                       .group = g_array_index(self->patient->groups, pgm_addr, 0),
                       .receiver.id = state->id };
    gint64 before = g_get_real_time();

    probe_transmit(self, &nak, NULL, &record->sender);
    /* The first is timed afterwards, so that a pause of ours cannot pass for a delay by ARP. */
    record->naks[record->nak_count].sent_us = record->nak_count ? before : g_get_real_time();
    record->nak_count++;
}

/* A fresh join teaches a switch the group again, which tells a lapsed membership from any other
 * break in the path. */
static void rejoin(probe *self)
{
    ((listener *)self->role)->rejoined_us = g_get_monotonic_time();
    if (probe_membership(self, PGM_MEMBER_LEAVE, NULL))
        probe_membership(self, PGM_MEMBER_JOIN, NULL);
}

static void follow(probe *self)
{
    listener *state = self->role;
    probe_record *record = &state->record;

    (void)fprintf(
        stderr, "Hearing %s, which sends for another %s...\n", address_text(&record->sender).text,
        tool_duration((record->rounds - record->last_round) * (PROBE_ROUND_US / 1e6)).text);
    while (!state->is_over) {
        gint64 silence = g_get_monotonic_time() - state->heard_us;
        uint32_t to_come = record->rounds - record->last_round - 1;
        if (silence > (gint64)to_come * PROBE_ROUND_US + OVERDUE_US) {
            count_stop(record, to_come);
            record->last_round += to_come;
            return;
        }
        if (silence > REJOIN_AFTER_US && state->rejoined_us == 0)
            rejoin(self);
        if (silence < 2 * (gint64)PROBE_ROUND_US && to_come > 1 &&
            record->nak_count < PROBE_MOST_NAKS && !self->patient->config.passive)
            send_nak(self);
        if (!probe_wait(self, g_get_monotonic_time() + PROBE_ROUND_US)) {
            uint32_t missed = (uint32_t)MIN(silence / PROBE_ROUND_US, to_come);
            count_stop(record, missed);
            record->last_round += missed >= PROBE_STOP_ROUNDS ? missed : 0;
            return;
        }
    }
}

void probe_listen(patient *subject, gint64 wait_us)
{
    g_autofree listener *state = g_new0(listener, 1);
    probe_record *record = &state->record;
    const gint64 start_us = g_get_monotonic_time();
    gint64 now_us = start_us;
    probe self;

    if (!probe_open(&self, subject, take, state))
        return;
    state->id = g_random_int();
    (void)fprintf(stderr, "Listening for up to %s. Run pgmdoctor --send on the source's host.\n",
                  tool_duration((double)wait_us / G_USEC_PER_SEC).text);
    while (!record->is_heard && now_us < start_us + wait_us &&
           probe_wait(&self, now_us + SURVEY_STEP_US)) {
        survey_read(subject->survey);
        now_us = g_get_monotonic_time();
    }
    record->waited_seconds = (double)(now_us - start_us) / G_USEC_PER_SEC;
    if (record->is_heard) {
        survey_end(subject);
        patient_add_peer(subject, &record->sender);
        follow(&self);
    }
    record->other_packets = self.other_packets;
    record->refused_naks = self.stats.firewall_refusals;
    record->has_rejoined = state->rejoined_us != 0;
    probe_close(&self);
    judge_probe(subject, record);
}
