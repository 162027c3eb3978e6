/* Numbers of the options that pgmcast adds to libpgm's, for pgm_setsockopt() and pgm_getsockopt()
 * at level IPPROTO_PGM. PGM_SO_REPAIR_RATE is the endpoint key `repair-rate`, and so on; the manual
 * page pgmcast-options(7) says what each does. Set them before pgm_bind(), but for NONBLOCK,
 * ABORT_ON_RESET, TIMEOUT and SEND_TIMEOUT, which may change later. Read them at any time.
 *
 * An option with a unit noted here is an int or an int64_t. One noted as text is the string that an
 * endpoint would hold: its NUL is optional when set, and counts in the length when read. */
#ifndef PGM_OPTIONS_H
#define PGM_OPTIONS_H

/* These numbers never change. */
enum {
    PGM_SO_RATE = 0x3000,              /* bytes a second; 0: unlimited */
    PGM_SO_REPAIR_RATE = 0x3001,       /* bytes a second; 0: unlimited */
    PGM_SO_TOTAL_RATE = 0x3002,        /* bytes a second; 0: unlimited */
    PGM_SO_CONGESTION = 0x3003,        /* text */
    PGM_SO_MIN_RATE = 0x3004,          /* bytes a second; 0: none */
    PGM_SO_FALLBACK_RATE = 0x3005,     /* bytes a second */
    PGM_SO_FLOW = 0x3006,              /* 0 or 1 */
    PGM_SO_EVICT = 0x3007,             /* microseconds */
    PGM_SO_PROFILE = 0x3008,           /* text */
    PGM_SO_WINDOW = 0x3009,            /* text */
    PGM_SO_RECEIVE_WINDOW = 0x300a,    /* text */
    PGM_SO_MAX_MEMORY = 0x300b,        /* bytes */
    PGM_SO_MAX_SOURCES = 0x300c,       /* count */
    PGM_SO_MAX_RECEIVERS = 0x300d,     /* count */
    PGM_SO_MAX_MESSAGE = 0x300e,       /* bytes; 0: libpgm */
    PGM_SO_BATCH = 0x300f,             /* 0 or 1 */
    PGM_SO_BURST = 0x3010,             /* count */
    PGM_SO_BATCH_DELAY = 0x3011,       /* microseconds */
    PGM_SO_BUNDLE = 0x3012,            /* 0 or 1 */
    PGM_SO_BUNDLE_SIZE = 0x3013,       /* bytes; 0: packet */
    PGM_SO_BUNDLE_DELAY = 0x3014,      /* microseconds */
    PGM_SO_FEC = 0x3015,               /* text */
    PGM_SO_FEC_ON_DEMAND = 0x3016,     /* 0 or 1 */
    PGM_SO_FEC_DELAY = 0x3017,         /* microseconds */
    PGM_SO_SPM = 0x3018,               /* microseconds */
    PGM_SO_HEARTBEAT = 0x3019,         /* text */
    PGM_SO_HOLDOFF = 0x301a,           /* microseconds; 0: adaptive */
    PGM_SO_REPAIR_AGE = 0x301b,        /* microseconds; 0: none */
    PGM_SO_LINGER = 0x301c,            /* microseconds */
    PGM_SO_HISTORY = 0x301d,           /* 0 or 1 */
    PGM_SO_FIRST_SQN = 0x301e,         /* count */
    PGM_SO_ORDER = 0x301f,             /* text */
    PGM_SO_JOIN = 0x3020,              /* text */
    PGM_SO_BUDGET = 0x3021,            /* microseconds; 0: none */
    PGM_SO_PASSIVE = 0x3022,           /* 0 or 1 */
    PGM_SO_SILENCE = 0x3023,           /* microseconds; 0: auto */
    PGM_SO_PEER_EXPIRY = 0x3024,       /* microseconds; 0: auto */
    PGM_SO_SPMR_BACKOFF = 0x3025,      /* microseconds */
    PGM_SO_NAK_BACKOFF = 0x3026,       /* microseconds; 0: adaptive */
    PGM_SO_FIRST_BACKOFF = 0x3027,     /* microseconds */
    PGM_SO_NAK_REPEAT = 0x3028,        /* microseconds; 0: adaptive */
    PGM_SO_NAK_DATA_WAIT = 0x3029,     /* microseconds; 0: adaptive */
    PGM_SO_NCF_RETRIES = 0x302a,       /* count */
    PGM_SO_DATA_RETRIES = 0x302b,      /* count */
    PGM_SO_RETRIES = 0x302c,           /* count */
    PGM_SO_TTL = 0x302d,               /* count */
    PGM_SO_MTU = 0x302e,               /* bytes; 0: auto */
    PGM_SO_DSCP = 0x302f,              /* code point; -1: default */
    PGM_SO_LOOP = 0x3030,              /* 0 or 1; -1: default */
    PGM_SO_ROUTER_ALERT = 0x3031,      /* 0 or 1 */
    PGM_SO_OFFLOAD = 0x3032,           /* 0 or 1 */
    PGM_SO_SEND_BUFFER = 0x3033,       /* bytes; 0: auto */
    PGM_SO_RECEIVE_BUFFER = 0x3034,    /* bytes; 0: auto */
    PGM_SO_STALL = 0x3035,             /* microseconds */
    PGM_SO_SOURCE = 0x3036,            /* text */
    PGM_SO_BLOCK = 0x3037,             /* text */
    PGM_SO_REDUNDANT = 0x3038,         /* text */
    PGM_SO_UNICAST = 0x3039,           /* 0 or 1 */
    PGM_SO_TO = 0x303a,                /* text */
    PGM_SO_FROM = 0x303b,              /* text */
    PGM_SO_SUBSCRIBERS = 0x303c,       /* count */
    PGM_SO_DROP = 0x303d,              /* parts of a million */
    PGM_SO_NONBLOCK = 0x303e,          /* 0 or 1 */
    PGM_SO_TIMEOUT = 0x303f,           /* microseconds; 0: none */
    PGM_SO_ABORT_ON_RESET = 0x3040,    /* 0 or 1 */
    PGM_SO_EVENTS = 0x3041,            /* 0 or 1 */
    PGM_SO_TIMESTAMPS = 0x3042,        /* 0 or 1 */
    PGM_SO_STATS = 0x3043,             /* 0 or 1 */
    PGM_SO_SERVICE = 0x3044,           /* text */
    PGM_SO_CPU = 0x3045,               /* count; -1: any */
    PGM_SO_PRIORITY = 0x3046,          /* count; 0: normal */
    PGM_SO_BUSY_POLL = 0x3047,         /* microseconds; INT64_MAX: on */
    PGM_SO_CHOOSE = 0x3048,            /* 0 or 1 */
    PGM_SO_LABEL = 0x3049,             /* count; 0: none */
    PGM_SO_SEND_TIMEOUT = 0x304a,      /* microseconds; 0: none */
    PGM_SO_KEY_FILE = 0x304b,          /* text */
    PGM_SO_MAX_SKEW = 0x304c,          /* microseconds */
    PGM_SO_MAX_AGE = 0x304d,           /* microseconds; 0: none */
    PGM_SO_SEND_TIMESTAMPS = 0x304e,   /* 0 or 1 */
    PGM_SO_IPC = 0x304f,               /* text */
    PGM_SO_IPC_ACCESS = 0x3050,        /* text */
    PGM_SO_IPC_SIZE = 0x3051,          /* bytes */
    PGM_SO_LOSS_HEARTBEAT = 0x3052,    /* microseconds; 0: none */
    PGM_SO_AUDIENCE = 0x3053,          /* count; 0: unknown */
    PGM_SO_TOPICS = 0x3054,            /* text */
    PGM_SO_REPLIES = 0x3055,           /* count; 0: none */
    PGM_SO_JOURNAL = 0x3056,           /* text */
    PGM_SO_RETAIN = 0x3057,            /* text */
    PGM_SO_SYNC = 0x3058,              /* text */
    PGM_SO_CURSOR = 0x3059,            /* text */
    PGM_SO_CATCH_UP_WAIT = 0x305a,     /* microseconds */
    PGM_SO_CATCH_UP_FROM = 0x305b,     /* text */
    PGM_SO_CATCH_UP_JOURNAL = 0x305c,  /* text */
    PGM_SO_CATCH_UP_PORT = 0x305d,     /* count; 0: any */
    PGM_SO_CATCH_UP_RATE = 0x305e,     /* bytes a second; 0: unlimited */
    PGM_SO_CATCH_UP_RECEIVERS = 0x305f /* count */
};

#endif
