/* One socket of the library, face to face with a scripted peer. */
#ifndef TESTS_SIM_SCRIPT_H
#define TESTS_SIM_SCRIPT_H

#include "support.h"

/* Long enough for a packet to cross and be answered; and for any back-off to end. */
#define MOMENT SIM_MS
#define BACK_OFF (120 * SIM_MS)

typedef struct script {
    sim_world *world;
    sim_peer *peer;
    sim_host *host; /* of the socket */
    pgm_sock_t *sock;
    pgm_addr address; /* likewise */
    uint32_t spm_sqn; /* of the peer's next SPM */
} script;

/* Runs the tests on endpoint sockets, and then on libpgm's over IPv4 and IPv6. */
int run_on_each_kind_of_socket(const struct CMUnitTest *tests, size_t count);

/* Each makes a new world. A source's opening SPMs are left in the peer's capture. */
script with_receiver(const char *options);
script with_source(const char *options);

sim_peer *add_peer(const script *play);
void pass(const script *play, uint64_t duration);
struct pgm_socket_stats stats_of(pgm_sock_t *sock);
struct pgm_source_stats totals_of(pgm_sock_t *sock);

/* The peer's next packet of a type; fails the test if none comes in time. */
const sim_packet *expect(const script *play, int type, uint64_t limit);
#define assert_none(play, type, limit) assert_null(sim_peer_expect((play)->peer, type, limit))
#define assert_same_host(a, b) assert_true(pgm_addr_same_host(&(a), &(b)))

/* ---- The peer as a source, whose trail stays at 0 ---- */

/* An SPM for a window that holds all below `end`. */
pgm_packet spm_packet(script *play, uint32_t end);

/* Its payload is its number as text, and lasts until the next call. */
pgm_packet data_packet(const script *play, uint8_t type, uint32_t sqn);

/* Each multicasts one packet and lets it arrive. */
void say(const script *play, const pgm_packet *packet);
void say_spm(script *play, uint32_t end);
void say_data(const script *play, uint8_t type, uint32_t sqn);
void say_ncf(const script *play, uint32_t sqn);

/* Starts a stream in which 0 and 2 have come, 0 is read, and 1 is missing. */
script with_gap(const char *options);

/* Reads all that the socket has, as words: each message's text (or "<5000 bytes>"), "lost:1+2"
 * for two packets from 1 on, and events, such as "first:0", "late:7", "ended" and "aborted:5". */
const char *read_all(pgm_sock_t *sock);
#define assert_reads(play, words) assert_string_equal(read_all((play)->sock), words)
#define assert_lost_for(play, cause) assert_has(latest_causes((play)->sock), cause)
uint32_t latest_causes(pgm_sock_t *sock);

/* ---- The peer as a receiver ---- */

/* A NAK, SPMR or the like for the socket's stream. */
pgm_packet request_packet(const script *play, uint8_t type, uint32_t sqn);
void ask(const script *play, const pgm_packet *request);

/* The socket sends the numbers below `count` as text, and the peer forgets all that it heard. */
void send_numbers(const script *play, unsigned count);

#endif
