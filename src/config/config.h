/* Everything that can be set on a socket. One table (table.c) names, parses and checks it all.
 * Times are microseconds, sizes bytes, and rates bytes a second with IP headers. */
#ifndef PGM_CONFIG_CONFIG_H
#define PGM_CONFIG_CONFIG_H

#include "base/addr.h"
#include "config/habits.h"

#include <pgm/error.h>
#include <pgm/options.h>
#include <pgm/socket.h>

enum { PGM_MAX_HEARTBEATS = 32, PGM_MAX_LISTED = 64, PGM_MAX_MESSAGE = 16 << 20 };

enum pgm_order { PGM_ORDER_SEQUENCE, PGM_ORDER_ARRIVAL };
enum pgm_congestion {
    PGM_FOLLOW_NOBODY,
    PGM_FOLLOW_SLOWEST,
    PGM_FOLLOW_TO_FLOOR,
    PGM_FOLLOW_BY_DELIVERY,
    PGM_FOLLOW_BY_PGMCC
};
enum pgm_join { PGM_JOIN_AUTO, PGM_JOIN_LIVE, PGM_JOIN_OLDEST, PGM_JOIN_POSITION, PGM_JOIN_TIME };

/* With the prefixes and suffixes of link/ipc/place.c, each fits the address of a Unix socket. */
enum { PGM_IPC_LONGEST_NAME = 90, PGM_IPC_LONGEST_PATH = 104, PGM_IPC_NAME_SIZE = 108 };
enum pgm_ipc_access { PGM_IPC_USER, PGM_IPC_GROUP, PGM_IPC_ANYONE };

enum pgm_profile { PGM_NO_PROFILE, PGM_LOW_LATENCY, PGM_BULK, PGM_VIDEO };

enum {
    PGM_FIRST_OPTION = PGM_SO_RATE,
    PGM_OPTION_COUNT = PGM_SO_CATCH_UP_RECEIVERS - PGM_SO_RATE + 1
};

/* A socket is the program's own, or one that the library opens to take or to serve replays. */
typedef enum pgm_part {
    PGM_PART_OWN,
    PGM_PART_REPLAY_READER,
    PGM_PART_REPLAY_SERVER,
    PGM_PART_REPLAY_SOURCE
} pgm_part;

/* Who gave an option its value. */
typedef enum pgm_origin {
    PGM_FROM_DEFAULT,
    PGM_FROM_PROFILE,
    PGM_FROM_LIBPGM, /* one of libpgm's socket options */
    PGM_FROM_KEY,
    PGM_FROM_ENVIRONMENT
} pgm_origin;

/* A window as it was asked for: at most one of these is above 0. */
typedef struct pgm_window_size {
    uint64_t packets;
    uint64_t bytes;
    uint64_t time;
} pgm_window_size;

/* libpgm's options as the program set them, which is also how it reads them back. */
typedef struct pgm_libpgm_values {
    int32_t numbers[PGM_RDATA_MAX_RTE - PGM_SEND_SOCK + 1];
    struct pgm_fecinfo_t fec;
    struct pgm_pgmccinfo_t pgmcc;
} pgm_libpgm_values;

typedef struct pgm_addr_list {
    uint32_t count;
    pgm_addr items[PGM_MAX_LISTED];
} pgm_addr_list;

/* The place of the first that is of this host, whatever its port; else the count. */
static inline uint32_t pgm_addr_list_find(const pgm_addr_list *list, const pgm_addr *host)
{
    uint32_t at = 0;
    while (at < list->count && !pgm_addr_same_host(&list->items[at], host))
        at++;
    return at;
}

/* For the sockets of a relay (engine/relay.h). No option sets it. */
typedef struct pgm_relay_role {
    uint32_t id;   /* the relay's, the same each time that it starts; 0 on any other socket */
    pgm_tsi_t tsi; /* of the stream that an output carries */
    /* It sends nothing to the group, but shares its port as a source that multicasts does. */
    bool has_only_guests;
} pgm_relay_role;

typedef struct pgm_config {
    pgm_habits habits;
    pgm_relay_role relay;
    pgm_part part;
    bool can_send;
    bool can_receive;
    bool nonblocking;
    bool passive;
    bool abort_on_reset;
    bool events;
    bool timestamps;
    bool export_stats;
    uint64_t timeout; /* of a blocking receive; 0: none */
    uint64_t send_timeout;
    uint32_t drop_ppm; /* arriving packets to discard, of a million */

    /* Network */
    uint32_t mtu; /* 0 until bound: the interface's, at most 1500 */
    int32_t ttl;
    int32_t tos;  /* -1: the kernel's */
    int32_t loop; /* -1: the kernel's */
    bool router_alert;
    bool offload; /* UDP_SEGMENT and UDP_GRO */
    uint32_t unicast_port;
    uint32_t multicast_port;
    uint32_t send_buffer;    /* 0: sized from rate and stall */
    uint32_t receive_buffer; /* likewise */
    uint64_t stall;
    char redundant[64];       /* a second interface, or "" */
    pgm_addr_list sources;    /* if any, hear only these, and join source-specific */
    pgm_addr_list blocked;    /* never hear these */
    bool unicast;             /* sends no multicast; implied by to, from and subscribers */
    bool tries_multicast;     /* yet takes it from the sources in `from`, where it arrives */
    pgm_addr_list to;         /* a source sends to each of these */
    pgm_addr_list from;       /* a receiver subscribes to each of these */
    uint32_t max_subscribers; /* a source takes this many subscriptions */

    /* Sealing; the keys themselves are never here, because a configuration is copied */
    char key_file[1024]; /* or "" */
    uint64_t max_skew;

    /* Journal */
    char journal[1024];    /* or ""; once connected, its whole path */
    uint64_t retain_bytes; /* these two: 0 for no limit */
    uint64_t retain_time;
    uint64_t sync; /* 0: always; UINT64_MAX: never */

    /* Same host */
    char local_name[PGM_IPC_NAME_SIZE]; /* of an ipc:// endpoint, or "" */
    char ipc[PGM_IPC_NAME_SIZE];        /* where a network source also publishes, or "" */
    enum pgm_ipc_access ipc_access;
    uint64_t ipc_size;

    /* Threads */
    bool service_thread;
    int32_t cpu;           /* -1: any */
    uint32_t priority;     /* SCHED_FIFO, or 0 */
    uint64_t busy_poll;    /* how long a blocking receive spins before it sleeps */
    bool spins_when_dense; /* in place of that */

    /* Source */
    uint64_t rate; /* 0: no limit, as for the next two */
    uint64_t repair_rate;
    uint64_t total_rate;
    uint32_t txw_packets; /* the window ends at whichever limit comes first */
    uint64_t txw_bytes;
    uint64_t txw_age; /* 0: no limit */
    uint64_t holdoff; /* 0: the asking receiver's round trip */
    uint64_t ambient_spm;
    uint32_t heartbeat_count;
    uint64_t heartbeats[PGM_MAX_HEARTBEATS];
    uint64_t loss_heartbeat; /* 0: none */
    uint64_t linger;
    uint32_t first_sqn;
    uint32_t label;     /* starts the GSI; 0: none */
    bool offer_history; /* OPT_JOIN */
    bool send_timestamps;
    uint32_t max_receivers;
    uint32_t audience;
    uint32_t replies;
    uint32_t max_message; /* 0: libpgm's limit to send, PGM_MAX_VECTOR_MESSAGE to receive */
    bool batch;
    uint32_t burst;
    uint64_t batch_delay;
    bool bundle;
    uint32_t bundle_size; /* 0: a full packet */
    uint64_t bundle_delay;
    bool bundle_waits;  /* for all of that delay, to be filled */
    uint32_t fec_group; /* 0: off */
    uint32_t fec_proactive;
    bool fec_on_demand;
    bool fec_is_auto;   /* the source decides which parity its groups get */
    uint64_t fec_delay; /* idle time after which an unfilled group gets its parity */
    enum pgm_congestion congestion;
    bool send_window_grows; /* with the path, as the user gave no size */
    bool receive_window_grows;
    bool reports_congestion; /* the program understands PGM_IO_STATUS_CONGESTION */
    uint64_t min_rate;
    uint64_t fallback_rate;
    bool flow; /* a source waits for receivers that ask; a receiver asks */
    uint64_t evict;

    /* Receiver */
    uint32_t rxw_packets;
    uint64_t rxw_bytes;  /* for each source */
    uint64_t max_memory; /* for all of them */
    uint32_t max_sources;
    enum pgm_order order;
    enum pgm_join join;
    const char *topics;   /* interned, because a configuration is copied; NULL: all */
    bool chooses;         /* reports only to sources that the program follows */
    uint64_t budget;      /* 0: none */
    uint64_t max_age;     /* likewise */
    uint64_t silence;     /* 0: from the source's SPM interval */
    uint64_t peer_expiry; /* 0: likewise */
    uint64_t spmr_backoff;
    uint64_t nak_backoff; /* 0: adaptive, as for the next two */
    uint64_t nak_repeat;
    uint64_t nak_data_wait;
    uint64_t first_backoff; /* where the adaptive back-off starts */
    uint32_t ncf_retries;
    uint32_t data_retries;

    /* Catching up */
    bool catches_up;
    uint64_t join_position;
    uint64_t join_stream; /* 0: the first that is met */
    char join_time[96];   /* as it was typed */
    char cursor[1024];    /* or "" */
    uint64_t catch_up_wait;
    pgm_addr_list catch_up_from;
    char catch_up_journal[1024]; /* or "" */
    uint32_t catch_up_port;      /* 0: any */
    uint64_t catch_up_rate;      /* 0: no limit */
    uint32_t catch_up_receivers;

    /* What was asked for, from which pgm_config_finish() works out the fields above */
    uint8_t origins[PGM_OPTION_COUNT]; /* a pgm_origin for each row of the table */
    enum pgm_profile profile;
    pgm_window_size window;
    pgm_window_size receive_window;
    pgm_libpgm_values libpgm;
} pgm_config;

/* True for an ipc:// socket, which has no network. */
static inline bool pgm_config_is_local(const pgm_config *config)
{
    return config->local_name[0] != '\0';
}

/* Fills in the defaults. `habits` is NULL for none. */
void pgm_config_init(pgm_config *config, const pgm_habits *habits);

/* Applies "key=value&key=value". On failure nothing changes, and *error names the key, the value
 * and what would be right. */
bool pgm_config_parse(pgm_config *config, const char *options, pgm_error_t **error);

/* Called once, at bind: lays PGM_OPTIONS over what the program set, works out every value that
 * depends on another, and refuses options that are missing or contradict each other. Afterwards
 * each field holds what its comment says. */
bool pgm_config_finish(pgm_config *config, pgm_error_t **error);

/* Fails, in the domain PGM_ERROR_DOMAIN_IF, if PGM_OPTIONS holds a mistake. For pgm_getaddrinfo():
 * libzmq hands a failure of that call to its user, but aborts when a later one fails. Leaves in
 * *config what the variable alone asks for. */
bool pgm_config_check_environment(const pgm_habits *habits, pgm_config *config,
                                  pgm_error_t **error);

#endif
