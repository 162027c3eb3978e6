/* The source's end of the probe. */
#include "probe.h"
#include "tool.h"

#include <stdio.h>

enum { GOODBYES = 3, ANSWERS_A_ROUND = 200, LINGER_US = 3 * PROBE_ROUND_US, LISTENERS_NAMED = 64 };

typedef struct sender {
    pgm_tsi_t tsi;
    uint32_t next_sqn;
    probe_note note;
    unsigned answers_left;
    GArray *listeners; /* of pgm_addr */
} sender;

static void remember_listener(probe *self, const pgm_addr *address)
{
    GArray *listeners = ((sender *)self->role)->listeners;

    for (guint i = 0; i < listeners->len; i++)
        if (pgm_addr_same_host(&g_array_index(listeners, pgm_addr, i), address))
            return;
    if (listeners->len < LISTENERS_NAMED)
        g_array_append_vals(listeners, address, 1);
    patient_add_peer(self->patient, address);
}

static void answer(probe *self, const pgm_incoming *origin, const pgm_packet *nak,
                   const probe_note *note)
{
    sender *state = self->role;

    if (note || memcmp(&nak->tsi, &state->tsi, sizeof nak->tsi) != 0 ||
        !(nak->has & PGM_HAS_RECEIVER) || state->answers_left == 0)
        return;
    pgm_packet repair = { .type = PGM_RDATA, .tsi = state->tsi, .sqn = nak->sqn };
    const probe_note reply = { .nak_us = (uint64_t)probe_arrival_us(origin),
                               .round = nak->sqn,
                               .listener = nak->receiver.id };
    state->answers_left--;
    probe_transmit(self, &repair, &reply, NULL);
    remember_listener(self, &origin->from);
}

static void send_data(probe *self, uint16_t size)
{
    sender *state = self->role;
    pgm_packet data = { .type = PGM_ODATA, .tsi = state->tsi, .sqn = state->next_sqn++ };

    state->note.size = size;
    probe_transmit(self, &data, &state->note, NULL);
}

/* A round that is late is not skipped, so a listener can tell a busy sender from a broken path. */
static void send_rounds(probe *self)
{
    sender *state = self->role;
    probe_note *note = &state->note;
    uint16_t sizes[PROBE_MOST_SIZES];
    size_t count = probe_sizes(note->mtu, sizes);
    gint64 next_us = g_get_monotonic_time();

    for (; note->round < note->rounds; note->round++) {
        for (size_t i = 0; i < count; i++)
            send_data(self, sizes[i]);
        state->answers_left = ANSWERS_A_ROUND;
        next_us = MAX(next_us + PROBE_ROUND_US, g_get_monotonic_time());
        if (!probe_wait(self, next_us))
            note->rounds = note->round + 1;
    }
    for (int i = 0; i < GOODBYES; i++)
        send_data(self, 0);
    probe_wait(self, g_get_monotonic_time() + LINGER_US);
}

static void judge(patient *subject, const GArray *listeners)
{
    for (guint i = 0; i < listeners->len; i++)
        finding_add(subject->findings, SEVERITY_OK, "listener",
                    "Data reaches %s and its NAKs return; it has the full verdict",
                    address_text(&g_array_index(listeners, pgm_addr, i)).text);
    if (listeners->len > 0)
        return;
    finding *found =
        finding_add(subject->findings, SEVERITY_PROBLEM, "no-listener", "No listener answered");
    finding_cause(found, "None was running, or data does not reach it, or its NAKs do not return. "
                         "The listener's verdict says which.");
    finding_fix(found, "pgmdoctor --listen %s  # on a receiver's host, before --send",
                subject->quoted);
}

static void judge_refusals(patient *subject, uint64_t refusals)
{
    finding *found = finding_add(subject->findings, SEVERITY_PROBLEM, "own-firewall",
                                 "This host's firewall refused %s of the probe's packets",
                                 tool_count((double)refusals).text);

    finding_cause(found, "The kernel answered \"Operation not permitted\", so they never left this "
                         "host. Listeners will take that for a fault of the path.");
    advise_own_firewall(found);
}

void probe_send(patient *subject, gint64 duration_us)
{
    g_autoptr(GArray) listeners = g_array_new(FALSE, FALSE, sizeof(pgm_addr));
    sender state = { .listeners = listeners,
                     .note.rounds = (uint32_t)(duration_us / PROBE_ROUND_US) };
    probe self;

    if (!probe_open(&self, subject, answer, &state))
        return;
    state.note.mtu =
        (uint16_t)(subject->config.mtu ? subject->config.mtu
                                       : MIN(pgm_links_narrowest(&self.links)->mtu, 1500));
    for (size_t i = 0; i < sizeof state.tsi; i++)
        ((uint8_t *)&state.tsi)[i] = (uint8_t)g_random_int_range(1, 256);
    (void)fprintf(stderr, "Sending probes from %s for %s...\n",
                  address_text(&self.links.each[0]->address).text,
                  tool_duration((double)duration_us / G_USEC_PER_SEC).text);
    send_rounds(&self);
    probe_close(&self);
    if (self.stats.firewall_refusals > 0)
        judge_refusals(subject, self.stats.firewall_refusals);
    if (self.stats.firewall_refusals == 0 || listeners->len > 0)
        judge(subject, listeners);
}
