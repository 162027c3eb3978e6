/* Numbers and packed layouts of the wire format. Sections are those of RFC 3208.
 * Every field of more than one byte is in network order. */
#ifndef PGM_PACKET_H
#define PGM_PACKET_H

#include <netinet/in.h>
#include <netinet/ip.h>
#include <sys/socket.h>

#include <pgm/types.h>

PGM_BEGIN_DECLS

#ifndef IPPROTO_PGM
#define IPPROTO_PGM 113
#endif

/* Always IPPROTO_PGM. */
extern int pgm_ipproto_pgm;

/* Address families on the wire. */
#ifndef AFI_IP
#define AFI_IP 1
#define AFI_IP6 2
#endif

#define DEFAULT_DATA_SOURCE_PORT 0 /* any */
#define DEFAULT_DATA_DESTINATION_PORT 7500
#define DEFAULT_UDP_ENCAP_UCAST_PORT 3055
#define DEFAULT_UDP_ENCAP_MCAST_PORT 3056

/* The most bytes and packets in a message that an OpenPGM receiver accepts. */
#ifndef PGM_MAX_APDU
#define PGM_MAX_APDU UINT16_MAX
#endif
#ifndef PGM_MAX_FRAGMENTS
#define PGM_MAX_FRAGMENTS 16
#endif

enum pgm_type_e {
    PGM_SPM = 0x00,
    PGM_POLL = 0x01,
    PGM_POLR = 0x02,
    PGM_ODATA = 0x04,
    PGM_RDATA = 0x05,
    PGM_NAK = 0x08,
    PGM_NNAK = 0x09,
    PGM_NCF = 0x0a,
    PGM_SPMR = 0x0c,
    PGM_ACK = 0x0d,
    PGM_MAX = 0xff
};

/* Whether a type goes from source to receivers, the other way, or between receivers. */
#define PGM_IS_DOWNSTREAM(type)                                                              \
    ((type) == PGM_ODATA || (type) == PGM_RDATA || (type) == PGM_SPM || (type) == PGM_NCF || \
     (type) == PGM_POLL)
#define PGM_IS_UPSTREAM(type)                                                              \
    ((type) == PGM_NAK || (type) == PGM_NNAK || (type) == PGM_ACK || (type) == PGM_SPMR || \
     (type) == PGM_POLR)
#define PGM_IS_PEER(type) ((type) == PGM_SPMR)

/* Bits of pgm_header.pgm_options. */
#define PGM_OPT_PRESENT 0x01
#define PGM_OPT_NETWORK 0x02
#define PGM_OPT_VAR_PKTLEN 0x40
#define PGM_OPT_PARITY 0x80

/* Option types. */
#define PGM_OPT_LENGTH 0x00
#define PGM_OPT_FRAGMENT 0x01
#define PGM_OPT_NAK_LIST 0x02
#define PGM_OPT_JOIN 0x03
#define PGM_OPT_NAK_BO_IVL 0x04
#define PGM_OPT_NAK_BO_RNG 0x05
#define PGM_OPT_REDIRECT 0x07
#define PGM_OPT_PARITY_PRM 0x08
#define PGM_OPT_PARITY_GRP 0x09
#define PGM_OPT_CURR_TGSIZE 0x0a
#define PGM_OPT_NBR_UNREACH 0x0b
#define PGM_OPT_PATH_NLA 0x0c
#define PGM_OPT_SYN 0x0d
#define PGM_OPT_FIN 0x0e
#define PGM_OPT_RST 0x0f
#define PGM_OPT_CR 0x10
#define PGM_OPT_CRQST 0x11
#define PGM_OPT_PGMCC_DATA 0x12
#define PGM_OPT_PGMCC_FEEDBACK 0x13
#define PGM_OPT_INVALID 0x7f

/* The parts of an option's first byte: its type, and the mark of the last option. */
#define PGM_OPT_MASK 0x7f
#define PGM_OPT_END 0x80

/* What to do with a packet that has an unknown option. */
#define PGM_OPX_MASK 0x03
#define PGM_OPX_IGNORE 0x00
#define PGM_OPX_INVALIDATE 0x01
#define PGM_OPX_DISCARD 0x02

/* Marks on the options of a parity packet. */
#define PGM_OP_ENCODED 0x08
#define PGM_OP_ENCODED_NULL 0x80

/* The kinds of parity that a source offers: proactive, on demand. */
#define PGM_PARITY_PRM_MASK 0x03
#define PGM_PARITY_PRM_PRO 0x01
#define PGM_PARITY_PRM_OND 0x02

/* Kinds of congestion report, and of request for one. */
#define PGM_OPT_CR_NEL 0x00
#define PGM_OPT_CR_NEP 0x01
#define PGM_OPT_CR_RXP 0x02
#define PGM_OPT_CRQST_NEL 0x00
#define PGM_OPT_CRQST_NEP 0x01
#define PGM_OPT_CRQST_RXP 0x02

/* Kinds of poll. */
#define PGM_POLL_GENERAL 0x00
#define PGM_POLL_DLR 0x01

#pragma pack(push, 1)

/* Starts every packet (8). A body follows, then any options, then pgm_tsdu_length bytes of data. */
struct pgm_header {
    uint16_t pgm_sport;
    uint16_t pgm_dport;
    uint8_t pgm_type;
    uint8_t pgm_options;
    uint16_t pgm_checksum;
    uint8_t pgm_gsi[6];
    uint16_t pgm_tsdu_length;
};

/* SPM (8.1): the source's window, and where to send NAKs. */
struct pgm_spm {
    uint32_t spm_sqn;
    uint32_t spm_trail;
    uint32_t spm_lead;
    uint16_t spm_nla_afi;
    uint16_t spm_reserved;
    struct in_addr spm_nla;
};

struct pgm_spm6 {
    uint32_t spm6_sqn;
    uint32_t spm6_trail;
    uint32_t spm6_lead;
    uint16_t spm6_nla_afi;
    uint16_t spm6_reserved;
    struct in6_addr spm6_nla;
};

/* ODATA and RDATA (8.2). */
struct pgm_data {
    uint32_t data_sqn;
    uint32_t data_trail;
};

/* NAK, NNAK and NCF (8.3). */
struct pgm_nak {
    uint32_t nak_sqn;
    uint16_t nak_src_nla_afi;
    uint16_t nak_reserved;
    struct in_addr nak_src_nla;
    uint16_t nak_grp_nla_afi;
    uint16_t nak_reserved2;
    struct in_addr nak_grp_nla;
};

struct pgm_nak6 {
    uint32_t nak6_sqn;
    uint16_t nak6_src_nla_afi;
    uint16_t nak6_reserved;
    struct in6_addr nak6_src_nla;
    uint16_t nak6_grp_nla_afi;
    uint16_t nak6_reserved2;
    struct in6_addr nak6_grp_nla;
};

/* ACK (PGMCC): the highest packet seen, and which of the last 32 arrived. */
struct pgm_ack {
    uint32_t ack_rx_max;
    uint32_t ack_bitmap;
};

/* POLL (14.7.1). */
struct pgm_poll {
    uint32_t poll_sqn;
    uint16_t poll_round;
    uint16_t poll_s_type;
    uint16_t poll_nla_afi;
    uint16_t poll_reserved;
    struct in_addr poll_nla;
    uint32_t poll_bo_ivl;
    char poll_rand[4];
    uint32_t poll_mask;
};

struct pgm_poll6 {
    uint32_t poll6_sqn;
    uint16_t poll6_round;
    uint16_t poll6_s_type;
    uint16_t poll6_nla_afi;
    uint16_t poll6_reserved;
    struct in6_addr poll6_nla;
    uint32_t poll6_bo_ivl;
    char poll6_rand[4];
    uint32_t poll6_mask;
};

/* POLR (14.7.2). */
struct pgm_polr {
    uint32_t polr_sqn;
    uint16_t polr_round;
    uint16_t polr_reserved;
};

/* The first option (9.1), which gives the length of them all. */
struct pgm_opt_length {
    uint8_t opt_type;
    uint8_t opt_length;
    uint16_t opt_total_length;
};

/* Three bytes of every other option's four-byte head. Each struct below starts with the fourth. */
struct pgm_opt_header {
    uint8_t opt_type;
    uint8_t opt_length;
    uint8_t opt_reserved;
};

/* 9.2: the message's first packet, this piece's offset, and the whole message's length. */
struct pgm_opt_fragment {
    uint8_t opt_reserved;
    uint32_t opt_sqn;
    uint32_t opt_frag_off;
    uint32_t opt_frag_len;
};

/* 9.3: up to 62 more sequence numbers; the option's length says how many. */
struct pgm_opt_nak_list {
    uint8_t opt_reserved;
    uint32_t opt_sqn[1];
};

/* 9.4: the oldest packet that a late receiver may ask for. */
struct pgm_opt_join {
    uint8_t opt_reserved;
    uint32_t opt_join_min;
};

/* 9.5: the address of a local repairer. */
struct pgm_opt_redirect {
    uint8_t opt_reserved;
    uint16_t opt_nla_afi;
    uint16_t opt_reserved2;
    struct in_addr opt_nla;
};

struct pgm_opt6_redirect {
    uint8_t opt6_reserved;
    uint16_t opt6_nla_afi;
    uint16_t opt6_reserved2;
    struct in6_addr opt6_nla;
};

/* 9.6 to 9.8: the start, the end and the failure of a session. */
struct pgm_opt_syn {
    uint8_t opt_reserved;
};

struct pgm_opt_fin {
    uint8_t opt_reserved;
};

struct pgm_opt_rst {
    uint8_t opt_reserved;
};

/* 11.8: the size of transmission groups, a parity group number, and the size of a short group. */
struct pgm_opt_parity_prm {
    uint8_t opt_reserved;
    uint32_t parity_prm_tgs;
};

struct pgm_opt_parity_grp {
    uint8_t opt_reserved;
    uint32_t prm_group;
};

struct pgm_opt_curr_tgsize {
    uint8_t opt_reserved;
    uint32_t prm_atgsize;
};

/* 12.7: a congestion report, and a request for one. */
struct pgm_opt_cr {
    uint8_t opt_reserved;
    uint32_t opt_cr_lead;
    uint16_t opt_cr_ne_wl;
    uint16_t opt_cr_ne_wp;
    uint16_t opt_cr_rx_wp;
    uint16_t opt_reserved2;
    uint16_t opt_nla_afi;
    uint16_t opt_reserved3;
    uint32_t opt_cr_rcvr;
};

struct pgm_opt_crqst {
    uint8_t opt_reserved;
};

/* 15.4: options against NAK implosion. */
struct pgm_opt_nak_bo_ivl {
    uint8_t opt_reserved;
    uint32_t opt_nak_bo_ivl;
    uint32_t opt_nak_bo_ivl_sqn;
};

struct pgm_opt_nak_bo_rng {
    uint8_t opt_reserved;
    uint32_t opt_nak_max_bo_ivl;
    uint32_t opt_nak_min_bo_ivl;
};

struct pgm_opt_nbr_unreach {
    uint8_t opt_reserved;
};

struct pgm_opt_path_nla {
    uint8_t opt_reserved;
    struct in_addr opt_path_nla;
};

struct pgm_opt6_path_nla {
    uint8_t opt6_reserved;
    struct in6_addr opt6_path_nla;
};

/* PGMCC, on data: the time in milliseconds, and the receiver that is to acknowledge it. */
struct pgm_opt_pgmcc_data {
    uint8_t opt_reserved;
    uint32_t opt_tstamp;
    uint16_t opt_nla_afi;
    uint16_t opt_reserved2;
    struct in_addr opt_nla;
};

struct pgm_opt6_pgmcc_data {
    uint8_t opt6_reserved;
    uint32_t opt6_tstamp;
    uint16_t opt6_nla_afi;
    uint16_t opt6_reserved2;
    struct in6_addr opt6_nla;
};

/* PGMCC, on an ACK: that time echoed, the loss rate in 65,536ths, and the receiver's address. */
struct pgm_opt_pgmcc_feedback {
    uint8_t opt_reserved;
    uint32_t opt_tstamp;
    uint16_t opt_nla_afi;
    uint16_t opt_loss_rate;
    struct in_addr opt_nla;
};

struct pgm_opt6_pgmcc_feedback {
    uint8_t opt6_reserved;
    uint32_t opt6_tstamp;
    uint16_t opt6_nla_afi;
    uint16_t opt6_loss_rate;
    struct in6_addr opt6_nla;
};

#pragma pack(pop)

PGM_END_DECLS

#endif
