/* The probe between two hosts. It uses the library's own links, so that firewalls and
 * switches see what they would see of a real stream.
 *
 * Ten times a second the sender multicasts a round of ODATA, one packet of each size. A listener
 * sends NAKs, and the sender answers each with a small RDATA that says when it came. The PGM port
 * is not the endpoint's, so programs on the same group ignore all of it. */
#ifndef PGMDOCTOR_PROBE_H
#define PGMDOCTOR_PROBE_H

#include "link/links.h"
#include "patient.h"
#include "wire/packet.h"

enum {
    PROBE_ROUND_US = 100000,
    PROBE_MOST_ROUNDS = 36000,
    PROBE_MOST_SIZES = 16,
    PROBE_MOST_NAKS = 100,
    PROBE_LEAST_ROUNDS = 8, /* for a verdict */
    PROBE_STOP_ROUNDS = 10  /* missing this many in a row is a stop, not loss */
};

/* Starts every payload; in network order on the wire. Later releases may append. */
typedef struct probe_note {
    char magic[8];
    uint64_t sent_us;  /* wall clock */
    uint64_t nak_us;   /* RDATA: when the NAK arrived */
    uint32_t round;    /* RDATA: the NAK's number */
    uint32_t rounds;   /* in all; lowered when the sender is interrupted */
    uint32_t listener; /* RDATA: whose NAK */
    uint16_t size;     /* of this IP packet */
    uint16_t mtu;      /* the largest size */
} probe_note;

typedef struct probe probe;

/* `note` is NULL for a NAK. */
typedef void (*probe_handler)(probe *self, const pgm_incoming *origin, const pgm_packet *packet,
                              const probe_note *note);

struct probe {
    patient *patient;
    pgm_poller *poller;
    pgm_links links;
    struct pgm_socket_stats stats;
    uint16_t port;
    uint64_t other_packets; /* of real streams */
    probe_handler handle;
    void *role;
};

/* Opens the sockets, and adds a finding if it cannot. `self` must not move until closed. */
bool probe_open(probe *self, patient *subject, probe_handler handle, void *role);
void probe_close(probe *self);
bool probe_membership(probe *self, pgm_membership_change change, pgm_error_t **error);

/* Handles packets until the monotonic deadline. Returns false if asked to stop. */
bool probe_wait(probe *self, gint64 deadline_us);

/* Sends a NAK to `to`; or a note to the group, padded to note->size if that is larger. */
void probe_transmit(probe *self, pgm_packet *packet, const probe_note *note, const pgm_addr *to);

/* The port of the endpoint that a packet belongs to, be it of a probe or of a real stream. */
uint16_t probe_endpoint_port(const pgm_packet *packet);

/* When the kernel got a packet, by the wall clock. */
int64_t probe_arrival_us(const pgm_incoming *origin);

/* The sizes of one round, smallest first. Returns how many. */
size_t probe_sizes(uint16_t mtu, uint16_t sizes[PROBE_MOST_SIZES]);

/* Each adds its verdicts to subject->findings. */
void probe_send(patient *subject, gint64 duration_us);
void probe_listen(patient *subject, gint64 wait_us);

typedef struct nak_record {
    int64_t sent_us;
    bool is_answered;
    int64_t up_us, down_us; /* each off by the difference between the clocks */
} nak_record;

/* What a listener saw. */
typedef struct probe_record {
    bool is_heard;
    pgm_addr sender;
    uint64_t other_packets;
    double waited_seconds;
    uint16_t mtu;
    uint32_t first_round, last_round, rounds;
    uint32_t stopped_rounds;  /* missed in long runs */
    uint32_t stopped_after;   /* rounds heard before the first such run, or 0 */
    bool is_cured_by_joining; /* that run ended just after we joined again */
    bool has_rejoined;
    uint64_t refused_naks; /* by this host's firewall */
    uint32_t arrived[PROBE_MOST_SIZES];
    uint32_t nak_count;
    nak_record naks[PROBE_MOST_NAKS];
} probe_record;

/* Takes back the guesses of "nothing arrives", "nothing heard" and "NAKs blocked" where the check
 * of routes has found the cause. */
void drop_explained(patient *subject);

void judge_probe(patient *subject, const probe_record *record);

#endif
