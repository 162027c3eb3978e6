/* What a socket has to tell besides data: losses, and news of sources, receivers and links. */
#ifndef PGM_EVENT_H
#define PGM_EVENT_H

#include <pgm/tsi.h>
#include <pgm/types.h>

PGM_BEGIN_DECLS

/* Room for an IPv4 or IPv6 address as text. */
#define PGM_ADDRESS_STRLEN 48

/* Later releases may add types: ignore those that you do not know. */
enum pgm_event_type {
    /* Packets sqn .. sqn + count - 1 will not be delivered; `causes` says why. The range takes in
     * every packet of a message that is only partly here. At least `messages` messages were lost
     * with them, and `code` is 1 if that is the exact number. */
    PGM_EVENT_LOSS = 1,
    /* Delivery starts at sqn. `code` is 1 if that is the source's first packet, else 0. */
    PGM_EVENT_SOURCE_STARTED,
    /* The source closed, and all it sent is delivered or reported lost. */
    PGM_EVENT_SOURCE_ENDED,
    /* The source gave up with pgm_abort(); `code` is its reason. */
    PGM_EVENT_SOURCE_ABORTED,
    /* Nothing was heard for the `silence` time; and then something was. */
    PGM_EVENT_SOURCE_SILENT,
    PGM_EVENT_SOURCE_RESUMED,
    /* The source vanished without closing: silent for `peer-expiry`, restarted, or over ipc, dead.
     */
    PGM_EVENT_SOURCE_GONE,
    /* Sending is held up because the interface or its address is gone (`code` is an errno);
     * and then goes on. */
    PGM_EVENT_LINK_DOWN,
    PGM_EVENT_LINK_UP,
    /* The path refuses packets of the configured `mtu`. */
    PGM_EVENT_PATH_MTU,
    /* The receiver at `address` asked for flow control; held the source up and is no longer waited
     * for (`code` is PGM_RECEIVER_LOSSY, PGM_RECEIVER_SMALL_MTU, or 0 if it stalled or fell silent
     * for the `evict` time); or is slower than `min-rate`. */
    PGM_EVENT_RECEIVER_JOINED,
    PGM_EVENT_RECEIVER_EVICTED,
    PGM_EVENT_RECEIVER_LEFT_BEHIND,
    /* One that was evicted or left behind has recovered, and is waited for again. */
    PGM_EVENT_RECEIVER_READMITTED,
    /* Small packets reach the receiver at `address`, but none of `code` bytes or more. */
    PGM_EVENT_RECEIVER_SMALL_MTU,
    /* A reader that was attached over ipc has ended without closing, and is not waited for. */
    PGM_EVENT_RECEIVER_GONE,
    /* The multicast of a source in `from` does not arrive, so its stream comes by unicast; and then
     * multicast works again. Neither says that anything was lost. */
    PGM_EVENT_UNICAST_FALLBACK,
    PGM_EVENT_MULTICAST_RESTORED,
    /* Replies wait for pgm_recv_reply(); the first is from `address`. */
    PGM_EVENT_REPLY,
    /* From `position` on, the `stream` comes from a journal, which is known to reach
     * `end_position`. `code` is 1 if no journal goes back to the time that `join` names. */
    PGM_EVENT_CATCHING_UP,
    /* From `position` on, it comes as it is sent. */
    PGM_EVENT_LIVE,
    /* The receiver has followed other streams and not this one, as when a journal was wiped. */
    PGM_EVENT_NEW_STREAM
};

/* Bits of pgm_event.causes. */
enum pgm_loss_cause {
    PGM_LOSS_OUT_OF_WINDOW = 0x001, /* the source no longer holds the data */
    PGM_LOSS_RETRIES_SPENT = 0x002, /* NAKs went unanswered, or every repair was lost */
    PGM_LOSS_PASSIVE = 0x004,       /* this socket may not send NAKs */
    PGM_LOSS_BUDGET = 0x008,        /* the gap outlived `budget` */
    PGM_LOSS_OVERFLOW = 0x010,      /* the receive window filled up behind the gap */
    PGM_LOSS_SOURCE_GONE = 0x020,   /* the source closed, aborted or vanished first */
    PGM_LOSS_KERNEL_DROPS = 0x040,  /* this host's socket buffer overflowed at the time */
    PGM_LOSS_TOO_LARGE = 0x080,     /* the message is over `max-message` */
    PGM_LOSS_INCOMPLETE = 0x100,    /* fragments of a message whose other parts are missing */
    PGM_LOSS_NO_MEMORY = 0x200,     /* an allocation failed */
    PGM_LOSS_NO_SPM = 0x400,        /* no SPM told where to send NAKs */
    PGM_LOSS_LINK_DOWN = 0x800,     /* this host's own link was down, so NAKs could not leave */
    PGM_LOSS_SKIPPED = 0x1000,      /* the program called pgm_skip_backlog() */
    PGM_LOSS_TOO_OLD = 0x2000,      /* the backlog outlived `max-age` */
    PGM_LOSS_DECLARED = 0x4000,     /* the source did not have them; other causes are its own */
    PGM_LOSS_NOT_KEPT = 0x8000      /* no journal that answers holds them */
};

struct pgm_event {
    uint32_t type;                    /* enum pgm_event_type */
    uint32_t causes;                  /* of a loss: bits of enum pgm_loss_cause */
    pgm_tsi_t tsi;                    /* the source */
    uint32_t sqn;                     /* the first packet concerned */
    uint32_t code;                    /* what this means depends on the type */
    uint64_t count;                   /* of the packets that are lost */
    uint64_t time_us;                 /* wall clock, since 1970 */
    char address[PGM_ADDRESS_STRLEN]; /* of the source, or of the receiver concerned */
    uint64_t messages;                /* that are known to be lost with them */
    /* A loss on a stream with positions takes those from `position` to `end_position` - 1. Either
     * is 0 if it is not known. `stream` is as in struct pgm_message_info. */
    uint64_t position;
    uint64_t end_position;
    uint64_t stream;
};

/* Writes one line about the event into text, cut to fit size, and returns text.
 * Never blocks or fails; any thread. */
char *pgm_event_describe(const struct pgm_event *event, char *text, size_t size);

PGM_END_DECLS

#endif
