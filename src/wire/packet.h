/* PGM packets (RFC 3208, sections 8 and 9) and our extensions (docs/wire.md), to and from bytes.
 * All numbers here are in host order. Does no I/O and allocates nothing. */
#ifndef PGM_WIRE_PACKET_H
#define PGM_WIRE_PACKET_H

#include "base/addr.h"
#include "base/clock_state.h"

#include <pgm/packet.h>
#include <pgm/tsi.h>

enum {
    PGM_DATA_HEADER_SIZE = 24,
    PGM_MAX_NAK_LIST = 62,
    PGM_MAX_CONTROL_SIZE = 400, /* holds any packet that has no payload */

    /* ODATA and RDATA that other implementations must drop: bundles, and parity that covers
     * bundles or a group that will still grow. */
    PGM_PRIVATE_ODATA = 0x06,
    PGM_PRIVATE_RDATA = 0x07,
    PGM_PRIVATE_NCF = 0x0b, /* for parity that was offered in OPT_PARITY_OFFER */

    /* Our options, which any peer may ignore. */
    PGM_OPT_SESSION = 0x20,
    PGM_OPT_RECEIVER = 0x21,
    PGM_OPT_PROGRESS = 0x22,
    PGM_OPT_SUBSCRIBE = 0x23,
    PGM_OPT_PAD = 0x24,
    PGM_OPT_CODED_BUNDLE = 0x25,
    PGM_OPT_TIMING = 0x26,
    PGM_OPT_ECHO = 0x27,
    PGM_OPT_TALLY = 0x28,
    PGM_OPT_INTAKE = 0x29,
    PGM_OPT_SENT = 0x2a,
    PGM_OPT_CLOCK = 0x2b,
    PGM_OPT_FACTS = 0x2c,
    PGM_OPT_POSITIONS = 0x2d,
    PGM_OPT_PACE = 0x2e,
    PGM_OPT_DELIVERY = 0x2f,
    PGM_OPT_ROUTE = 0x34,
    PGM_OPT_RESUME = 0x35,
    PGM_OPT_PARITY_OFFER = 0x3c
};

/* Bits of pgm_packet.has. */
enum pgm_has {
    PGM_HAS_FRAGMENT = 1 << 0,
    PGM_HAS_NAK_LIST = 1 << 1,
    PGM_HAS_JOIN = 1 << 2,
    PGM_HAS_SYN = 1 << 3,
    PGM_HAS_FIN = 1 << 4,
    PGM_HAS_RST = 1 << 5,
    PGM_HAS_PARITY_PRM = 1 << 6,
    PGM_HAS_PARITY_GRP = 1 << 7,
    PGM_HAS_CURR_TGSIZE = 1 << 8,
    PGM_HAS_PGMCC_DATA = 1 << 9,
    PGM_HAS_PGMCC_FEEDBACK = 1 << 10,
    PGM_HAS_SESSION = 1 << 11,
    PGM_HAS_RECEIVER = 1 << 12,
    PGM_HAS_PROGRESS = 1 << 13,
    PGM_HAS_SUBSCRIBE = 1 << 14,
    PGM_HAS_PAD = 1 << 15,
    PGM_HAS_CODED_FRAGMENT = 1 << 16, /* OPT_FRAGMENT on a parity packet */
    PGM_HAS_CODED_BUNDLE = 1 << 17,
    PGM_HAS_TIMING = 1 << 18,
    PGM_HAS_ECHO = 1 << 19,
    PGM_HAS_TALLY = 1 << 20,
    PGM_HAS_INTAKE = 1 << 21,
    PGM_HAS_FACTS = 1 << 22,
    PGM_HAS_POSITIONS = 1 << 23,
    PGM_HAS_ROUTE = 1 << 24,
    PGM_HAS_RESUME = 1 << 25,
    PGM_HAS_PACE = 1 << 26,
    PGM_HAS_DELIVERY = 1 << 27,
    PGM_HAS_PARITY_OFFER = 1 << 28,
    PGM_HAS_SENT = 1 << 29,
    PGM_HAS_CLOCK = 1 << 30
};

typedef struct pgm_fragment {
    uint32_t first_sqn;
    uint32_t offset;
    uint32_t total;
} pgm_fragment;

/* OPT_SESSION, on SPMs. */
typedef struct pgm_session {
    uint32_t nonce;  /* differs each time that a source starts */
    uint32_t age_ms; /* saturates */
    uint32_t first_sqn;
    uint32_t ambient_ms;
    uint16_t crowd;      /* receivers that sent NAKs lately */
    uint16_t duplicates; /* NAKs heard for each repair, in sixteenths */
    uint8_t flags;
} pgm_session;

enum pgm_session_flag {
    PGM_SESSION_FLOW = 1,     /* send OPT_PROGRESS if you want to be waited for */
    PGM_SESSION_WRAPPED = 2,  /* first_sqn is 2^31 packets or more behind */
    PGM_SESSION_SPREADING = 4 /* some receivers have been sent packets beyond the lead */
};

/* OPT_TIMING, on SPMs. */
typedef struct pgm_timing {
    uint32_t clock_us;  /* for receivers to echo */
    uint32_t wall_ms;   /* the low bits of the time of day */
    uint32_t repair_us; /* between repairs, at the source's rate */
    uint16_t reach_ms;  /* the longest round trip that the source allows for */
    uint16_t beat_ms;   /* between the SPMs that end a stream */
    uint8_t flags;
} pgm_timing;

enum pgm_timing_flag {
    PGM_TIMING_ASKS_ANYONE = 1,  /* no receiver has been heard yet */
    PGM_TIMING_ASKS_FAR = 2,     /* speak if you seem to be beyond the reach */
    PGM_TIMING_LAST_CALL = 4,    /* the source is about to leave */
    PGM_TIMING_STAYS = 8,        /* its `linger` lets it outlast a short outage */
    PGM_TIMING_ASKS_WITNESS = 16 /* speak if you miss what another receiver asks for */
};

/* OPT_CLOCK, on the SPMs of a source that sends timestamps. */
typedef struct pgm_source_clock {
    uint64_t time_ns; /* since 1970 */
    pgm_clock_state state;
} pgm_source_clock;

/* OPT_POSITIONS, on the SPMs of a stream that has them. */
typedef struct pgm_positions {
    uint64_t stream;
    uint64_t first; /* that of the session's first packet, or 0 if it had none */
    uint64_t next;  /* that of the packet after the lead */
    bool is_served; /* the source lets receivers catch up from its journal */
} pgm_positions;

enum { PGM_MAX_RELAYS = 16, PGM_POLL_RESUME = 0x8000 /* a subtype of POLL */ };

enum pgm_route_flag {
    PGM_ROUTE_LATE = 1,   /* the session does not begin with the stream's first message */
    PGM_ROUTE_GONE = 2,   /* with OPT_RST: the source did not abort, but vanished */
    PGM_ROUTE_REACHED = 4 /* that field is set */
};

/* OPT_ROUTE, on a relay's SPMs and polls. */
typedef struct pgm_route {
    uint32_t token;        /* sessions with the same one agree on what each hop (facts.h) names */
    uint32_t since;        /* the first packet for which that holds */
    uint32_t reached;      /* all that began below this on the relay's input is within the lead */
    uint16_t request_port; /* for requests, if it is not the usual one; else 0 */
    uint8_t flags;
    uint8_t count;
    struct pgm_route_step {
        uint32_t relay;
        uint32_t place; /* where that relay took the stream from */
    } steps[PGM_MAX_RELAYS];
} pgm_route;

enum pgm_identity_flag {
    PGM_RECEIVER_READS_PARITY = 1 /* it understands OPT_PARITY_OFFER */
};

enum pgm_echo_flag {
    PGM_ECHO_STAY = 1,   /* the receiver still lacks data */
    PGM_ECHO_WITNESS = 2 /* it misses what another asks for */
};

enum pgm_progress_flag {
    PGM_PROGRESS_DONE = 1,
    PGM_PROGRESS_INCOMPLETE = 2,
    PGM_PROGRESS_LEAVING = 4,
    PGM_PROGRESS_HOLDS_ALL = 8 /* has the whole stream, unread while it ends one of its own */
};

enum pgm_tally_flag {
    PGM_TALLY_LIMITS_FLIGHT = 1, /* the source waits to hear what has arrived */
    PGM_TALLY_CROWD_SHIFT = 4    /* from here up, the logarithm of the receivers that it knows */
};

enum pgm_intake_flag {
    PGM_INTAKE_READING = 1, /* the program has lately taken a message, or has none to take */
    PGM_INTAKE_LACKING = 2, /* the next packet in order is missing */
    PGM_INTAKE_CROWDED = 4  /* the SPMs of some source show a long queue towards it */
};

/* What a receiver really gets. The counts wrap. */
typedef struct pgm_intake {
    uint32_t passed;  /* of the packets in the source's tally, so many have arrived or been lost */
    uint32_t arrived; /* and so many have arrived */
    uint16_t gains;   /* changes whenever the receiver gets further */
    uint16_t largest; /* payload that has arrived lately */
    uint16_t spms_heard;
    uint16_t spms_missed;
    uint8_t flags;
} pgm_intake;

/* OPT_PACE, on data. The interval and the queue bar are codes of wire/scale.h. */
typedef struct pgm_pace_stamp {
    uint32_t clock_us;
    uint32_t sent; /* bytes of data, repairs and parity up to this packet's end, with IP headers */
    uint16_t followed; /* pgm_followed_tag() of the receiver that is to report; 0 asks for one */
    uint8_t interval;  /* between its reports */
    uint8_t queue_bar; /* any other speaks if its queue is longer */
    uint8_t loss_bar;  /* or if its loss has risen above so many 256ths */
    bool is_in_train;
} pgm_pace_stamp;

static inline uint16_t pgm_followed_tag(uint32_t receiver_id)
{
    return (uint16_t)(receiver_id % UINT16_MAX + 1);
}

/* Loss above this share counts as congestion, whether or not it has risen. */
#define PGM_HEAVY_LOSS 0.25

enum { PGM_MOST_RANK = 31 };

/* OPT_DELIVERY: a receiver's path, as of the newest packet with OPT_PACE. The counts wrap. */
typedef struct pgm_delivery_report {
    uint32_t stamp_us; /* that packet's clock */
    uint32_t held_us;  /* since it came */
    uint32_t sent;     /* and its count */
    uint32_t arrived;
    uint32_t clock_us; /* the receiver's, when it came */
    uint32_t queue_us;
    uint16_t line_rate; /* at which the latest train arrived, as a code of wire/scale.h */
    uint8_t loss;       /* in 256ths, if it has risen or is heavy; else 0 */
    uint8_t rank;       /* one receiver in 2^n has a rank of n or more */
} pgm_delivery_report;

/* Requests and their answers are SPMRs of equal size, with a TSI of zero. */
enum pgm_subscribe_step {
    PGM_SUBSCRIBE_REQUEST,
    PGM_SUBSCRIBE_CHALLENGE,
    PGM_SUBSCRIBE_ACCEPTED,
    PGM_SUBSCRIBE_FULL,
    PGM_SUBSCRIBE_CANCEL
};

/* Only the first group of fields is always meaningful; the others are for the types and options
 * named. The parser leaves the rest untouched and the builder does not read them. */
typedef struct pgm_packet {
    uint8_t type;  /* enum pgm_type_e; the private types appear as ODATA, RDATA and NCF */
    uint8_t flags; /* PGM_OPT_PARITY and PGM_OPT_VAR_PKTLEN; the builder adds the others */
    bool is_private;
    pgm_tsi_t tsi; /* the source's, whichever way the packet goes; sport in network order */
    uint16_t port; /* the data-destination port, likewise in network order */
    uint32_t has;
    const uint8_t *payload; /* parser only: points into the packet */
    uint16_t payload_length;
    uint16_t header_length; /* parser only: all that comes before the payload */

    uint32_t sqn;   /* all but SPMR; an SPM's own number; an ACK's highest received */
    uint32_t trail; /* data, SPM */
    uint32_t lead;  /* SPM */
    pgm_addr nla;   /* SPM, POLL: the path; NAK, NNAK, NCF: the source */
    pgm_addr group; /* NAK, NNAK, NCF */
    uint32_t ack_bitmap;
    struct {
        uint16_t round; /* POLR too */
        uint16_t subtype;
        uint32_t backoff_us;
        uint32_t random;
        uint32_t mask;
    } poll;

    pgm_fragment fragment;
    uint16_t fragment_at; /* parser only: offset of OPT_FRAGMENT's fourth byte */
    uint32_t join_min;
    uint8_t rst_code;
    bool rst_no_repairs;
    uint8_t parity_modes; /* PGM_PARITY_PRM_PRO and _OND, with libpgm's values */
    uint32_t parity_group_size;
    struct {
        uint32_t first_sqn; /* parity may be asked for groups from here on */
        uint32_t report_ms; /* between the reports of a receiver that parity serves */
        uint16_t stride;    /* proactive parity follows every so many packets */
    } offer;                /* with the two fields above */
    uint32_t parity_group;
    uint32_t current_group_size;
    struct {
        uint32_t timestamp;
        uint16_t loss_rate; /* feedback only, in 65536ths */
        pgm_addr address;   /* data: the acker; feedback: its sender */
    } pgmcc;
    pgm_session session;
    pgm_timing timing;
    pgm_source_clock clock;
    uint64_t sent_ns;     /* on parity, as it is coded */
    uint16_t sent_at;     /* parser only: the offset of that number */
    const uint8_t *facts; /* the body of OPT_FACTS (facts.h); on parity, as it is coded */
    uint8_t facts_length;
    pgm_positions positions;
    pgm_route route;
    uint32_t resume_sqn; /* on the input of the relay that polled */
    struct {
        uint32_t clock_us; /* an SPM's, plus the time since it came */
        uint8_t flags;
    } echo;
    struct {
        uint32_t id;
        uint32_t round_trip_us; /* 0: not known */
        uint8_t flags;
    } receiver;
    struct {
        uint32_t next_sqn; /* all before it is read */
        uint32_t window;   /* packets past that which the receiver can hold */
        uint8_t flags;
    } progress;
    struct {
        uint32_t sent; /* packets of data, repair and parity before this SPM */
        uint8_t flags;
    } tally;
    pgm_intake intake;
    pgm_pace_stamp pace;
    pgm_delivery_report delivery;
    struct {
        uint64_t cookie;
        uint8_t step;
    } subscribe;
    uint8_t pad_length;         /* of the whole option: 4 or more, odd or even */
    uint8_t coded_fragment[13]; /* OPT_FRAGMENT from its fourth byte on */
    uint8_t coded_bundle;       /* the fourth byte of that 4-byte option */
    uint8_t list_length;
    uint32_t list[PGM_MAX_NAK_LIST];
} pgm_packet;

typedef enum pgm_parse_result {
    PGM_PARSED,
    PGM_PARSE_TRUNCATED,
    PGM_PARSE_MALFORMED,
    PGM_PARSE_UNKNOWN_TYPE,
    PGM_PARSE_NO_CHECKSUM /* data must have one */
} pgm_parse_result;

/* Checks every length and decodes. Skips unknown options. Does not verify the checksum, so that
 * the caller can do that while copying. */
pgm_parse_result pgm_packet_parse(const uint8_t *bytes, size_t length, pgm_packet *packet);

/* True if the checksum is right, or is 0, which means that there is none. */
bool pgm_packet_verify(const uint8_t *bytes, size_t length);

/* What pgm_packet_build() will write. */
size_t pgm_packet_header_size(const pgm_packet *packet);

/* Writes the header and options, for a payload of packet->payload_length bytes that follows them
 * and whose pgm_checksum() is payload_sum (0 for none). Returns their length. */
size_t pgm_packet_build(const pgm_packet *packet, uint32_t payload_sum, uint8_t *header);

/* Sets the clock in OPT_PACE, if this data packet from pgm_packet_build() has that. */
void pgm_packet_restamp(uint8_t *bytes, size_t length, uint32_t clock_us);

#endif
