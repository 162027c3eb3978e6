/* The one table of options. A new option takes the next number, and a row here. */
#include "config/options.h"

#define KIB INT64_C(1024)
#define MS INT64_C(1000)
#define SECOND INT64_C(1000000)
#define MIN_RATE INT64_C(125)
#define MAX_MEMORY (INT64_C(1) << 40)

#define KEY(id, key, part) .number = (id), .name = (key), .section = PGM_SECTION_##part
#define FIELD(field) \
    .offset = offsetof(pgm_config, field), .width = sizeof(((pgm_config *)0)->field)

const pgm_option pgm_options[PGM_OPTION_COUNT] = {
    /* clang-format off */
    { KEY(PGM_SO_RATE, "rate", RATE), .type = PGM_TYPE_RATE, FIELD(rate), .min = MIN_RATE,
      .max = PGM_MAX_RATE, .word = "unlimited", .initial = "10Mbit", .classic_initial = "unlimited",
      .help = "The most new data that a source sends, IP headers included. With congestion "
              "control on and no rate given, there is no limit.",
      .when = "Set it above your feed's peak, and below what the slowest link carries. Give it "
              "to receivers too, which size their buffers by it." },
    { KEY(PGM_SO_REPAIR_RATE, "repair-rate", RATE), .type = PGM_TYPE_RATE, FIELD(repair_rate),
      .min = MIN_RATE, .max = PGM_MAX_RATE, .word = "unlimited", .derived = "same as rate",
      .help = "The most that a source spends on repairs, which go ahead of new data and do not "
              "count against rate.",
      .when = "Lower it when the network has no room for twice the rate, and raise it when a "
              "slow feed must serve its history quickly." },
    { KEY(PGM_SO_TOTAL_RATE, "total-rate", RATE), .type = PGM_TYPE_RATE, FIELD(total_rate),
      .min = MIN_RATE, .max = PGM_MAX_RATE, .word = "unlimited", .initial = "unlimited",
      .help = "The most that a source sends of new data and repairs together. Receivers with "
              "heavy loss share a tenth of it while data waits.",
      .when = "Set it when the stream has a fixed share of a link, which repairs must not "
              "exceed." },
    { KEY(PGM_SO_CONGESTION, "congestion", RATE), .type = PGM_TYPE_CHOICE, FIELD(congestion),
      .initial = "off",
      .syntax = "off|on=slowest|floor|delivery|pgmcc",
      .help = "Under congestion control a source follows its slowest receiver's path (on), or "
              "does so no lower than min-rate (floor); delivery and pgmcc name the controller. "
              "It turns flow on, and on a receiver does only that.",
      .when = "Turn it on at both ends when the data has no rate of its own, as with files, or "
              "the path is shared." },
    { KEY(PGM_SO_MIN_RATE, "min-rate", RATE), .type = PGM_TYPE_RATE, FIELD(min_rate),
      .min = MIN_RATE, .max = PGM_MAX_RATE, .word = "none", .initial = "none",
      .help = "Congestion control slows the source no further than this. It turns on "
              "congestion=floor.",
      .when = "Set it when you would rather leave a slow receiver behind than slow everybody "
              "down." },
    { KEY(PGM_SO_FALLBACK_RATE, "fallback-rate", RATE), .type = PGM_TYPE_RATE, FIELD(fallback_rate),
      .min = MIN_RATE, .max = PGM_MAX_RATE, .initial = "10Mbit",
      .help = "A source under congestion control sends at this rate while no feedback arrives, "
              "after a first second of waiting for it.",
      .when = "Change it if the receivers may be unable to answer, as behind a firewall, and "
              "you know what their path carries." },
    { KEY(PGM_SO_FLOW, "flow", RATE), .type = PGM_TYPE_FLAG, FIELD(flow),
      .derived = "on with congestion",
      .help = "Under flow control a receiver reports how far its program has read, and a source "
              "waits for the receivers that do.",
      .when = "Turn it on at both ends when a slow reader should slow the source instead of "
              "losing data." },
    { KEY(PGM_SO_EVICT, "evict", RATE), .type = PGM_TYPE_TIME, FIELD(evict), .min = MS,
      .max = PGM_MAX_TIME, .initial = "10s",
      .help = "How long a source waits for a receiver that gets no further, or gets less than a "
              "quarter of what is sent. It is waited for again once it recovers.",
      .when = "Raise it if readers may pause for longer, and lower it if one stuck reader must "
              "not stop the rest for so long." },
    { KEY(PGM_SO_PROFILE, "profile", WINDOW), .type = PGM_TYPE_CHOICE, FIELD(profile),
      .initial = "none",
      .syntax = "none|low-latency|bulk|video",
      .help = "A profile is a preset of other keys. Keys that are given win over it, wherever "
              "they stand.",
      .when = "Start from one, at both ends, if you send a latency-bound feed, files or video." },
    { KEY(PGM_SO_WINDOW, "window", WINDOW), .type = PGM_TYPE_WINDOW, FIELD(window),
      .derived = "64MiB and 2^20 packets",
      .syntax = "packets (5000), a size (64MiB) or a time (10s)",
      .help = "How much a source keeps for repair. Packets or bytes also size the receive "
              "window, at twice the bytes. Setting one limit lifts the others to 2^30 packets "
              "and max-memory. If none is set, congestion control lets both windows grow with a "
              "long, fast path, up to max-memory.",
      .when = "Set it to the longest outage or stall that a receiver should survive, or lower "
              "it to save memory." },
    { KEY(PGM_SO_RECEIVE_WINDOW, "receive-window", WINDOW), .type = PGM_TYPE_WINDOW,
      FIELD(receive_window), .derived = "128MiB and 2^18 packets",
      .syntax = "packets (5000) or a size (64MiB)",
      .help = "How much a receiver holds for each source while it waits for repairs or for the "
              "program.",
      .when = "Raise it when losses have the cause overflow, or to let a reader pause for "
              "longer." },
    { KEY(PGM_SO_MAX_MEMORY, "max-memory", WINDOW), .type = PGM_TYPE_SIZE, FIELD(max_memory),
      .min = 64 * KIB, .max = MAX_MEMORY, .initial = "1GiB",
      .help = "The most that a socket's receive windows hold together. Sources under flow "
              "control share it equally.",
      .when = "Lower it on a small host or in a container with a memory limit, and raise it for "
              "many fast sources." },
    { KEY(PGM_SO_MAX_SOURCES, "max-sources", WINDOW), .type = PGM_TYPE_COUNT, FIELD(max_sources),
      .min = 1, .max = 1 << 20, .initial = "1024",
      .help = "The most sources that a receiver follows at once.",
      .when = "Raise it if more sources than that share the group, which pgmtop reports as "
              "source-limit." },
    { KEY(PGM_SO_MAX_RECEIVERS, "max-receivers", WINDOW), .type = PGM_TYPE_COUNT,
      FIELD(max_receivers), .min = 1, .max = 1 << 20, .initial = "1024",
      .help = "The most receivers that a source keeps records of.",
      .when = "Raise it if more receivers than that need flow control, or a repair queue of "
              "their own." },
    { KEY(PGM_SO_MAX_MESSAGE, "max-message", WINDOW), .type = PGM_TYPE_SIZE, FIELD(max_message),
      .min = 1, .max = PGM_MAX_MESSAGE, .word = "libpgm", .initial = "16MiB",
      .classic_initial = "libpgm",
      .help = "The largest message that is sent or accepted. With libpgm, a source keeps to the "
              "16 fragments that OpenPGM receivers can take.",
      .when = "Set it to libpgm if some receivers run OpenPGM, or lower it to bound what one "
              "message can cost a receiver." },
    { KEY(PGM_SO_BATCH, "batch", SOURCE), .type = PGM_TYPE_FLAG, FIELD(batch), .initial = "on",
      .classic_initial = "off",
      .help = "The source sends many packets in each system call when the program outruns the "
              "kernel. Nothing changes on the wire.",
      .when = "Turn it on to speed up a program that was written for OpenPGM or ZeroMQ." },
    { KEY(PGM_SO_BURST, "burst", SOURCE), .type = PGM_TYPE_COUNT, FIELD(burst), .min = 1,
      .max = 1024, .initial = "64",
      .help = "The most packets that leave back to back. The kernel is never given more than 63 "
              "as one run.",
      .when = "Lower it if a switch with small buffers makes all the receivers behind it miss "
              "the same packets." },
    { KEY(PGM_SO_BATCH_DELAY, "batch-delay", SOURCE), .type = PGM_TYPE_TIME, FIELD(batch_delay),
      .min = 0, .max = SECOND, .initial = "500us",
      .help = "The longest that batching holds a packet. It is less until the kernel has been "
              "busy with the stream for that long.",
      .when = "Lower it if the end of a burst is urgent and the program cannot call "
              "pgm_flush()." },
    { KEY(PGM_SO_BUNDLE, "bundle", SOURCE), .type = PGM_TYPE_FLAG, FIELD(bundle), .initial = "off",
      .help = "The source puts many small messages in one packet. OpenPGM receivers cannot read "
              "bundles.",
      .when = "Turn it on for messages of under a few hundred bytes, if every receiver runs "
              "pgmcast." },
    { KEY(PGM_SO_BUNDLE_SIZE, "bundle-size", SOURCE), .type = PGM_TYPE_SIZE, FIELD(bundle_size),
      .min = 1, .max = 65535, .word = "packet", .initial = "packet",
      .help = "A bundle leaves once it holds this much.",
      .when = "Lower it so that one lost packet holds up fewer messages." },
    { KEY(PGM_SO_BUNDLE_DELAY, "bundle-delay", SOURCE), .type = PGM_TYPE_TIME, FIELD(bundle_delay),
      .min = 0, .max = 60 * SECOND, .initial = "500us",
      .help = "The longest that a message waits in a bundle. If it is given, a bundle waits "
              "that long to fill; if not, it leaves as soon as the kernel and the rate allow.",
      .when = "Set it when fewer packets matter more to you than this much delay." },
    { KEY(PGM_SO_FEC, "fec", SOURCE), .type = PGM_TYPE_FEC, .initial = "off",
      .syntax = "off, auto, a group size (16: a power of two from 2 to 128), or that plus the "
                "parity packets to send unasked (16+4)",
      .help = "The source sends parity packets, from which receivers rebuild lost ones (forward "
              "error correction). With auto it does so only where that pays, and is safe with "
              "any receiver. A fixed size breaks OpenPGM receivers.",
      .when = "Use auto for long paths or large groups, and a fixed size for receivers that "
              "cannot ask for repairs." },
    { KEY(PGM_SO_FEC_ON_DEMAND, "fec-on-demand", SOURCE), .type = PGM_TYPE_FLAG,
      FIELD(fec_on_demand), .derived = "on with fec",
      .help = "The source may answer NAKs with parity, of which one packet repairs different "
              "losses at different receivers.",
      .when = "Turn it off to keep only the parity that is sent unasked." },
    { KEY(PGM_SO_FEC_DELAY, "fec-delay", SOURCE), .type = PGM_TYPE_TIME, FIELD(fec_delay), .min = 1,
      .max = PGM_MAX_TIME, .initial = "5ms",
      .help = "A group of packets that has not filled gets its parity after this much idle "
              "time.",
      .when = "Lower it if a sparse feed's repairs must come sooner, and raise it to send less "
              "parity." },
    { KEY(PGM_SO_SPM, "spm", SOURCE), .type = PGM_TYPE_TIME, FIELD(ambient_spm), .min = MS,
      .max = PGM_MAX_TIME, .initial = "1s",
      .help = "How often a source announces itself with an SPM. If it is not set, the interval "
              "stretches at a very low rate.",
      .when = "Lower it so that receivers notice sooner that a source has died, and raise it if "
              "there are thousands of idle sources." },
    { KEY(PGM_SO_HEARTBEAT, "heartbeat", SOURCE), .type = PGM_TYPE_TIMES,
      .initial = "2ms,8ms,32ms,128ms,512ms",
      .syntax = "up to 32 times with commas between, or none",
      .help = "The gaps between the extra SPMs that follow data, and so reveal a lost last "
              "packet.",
      .when = "Shorten the first gaps if the last message before a pause is urgent." },
    { KEY(PGM_SO_HOLDOFF, "holdoff", SOURCE), .type = PGM_TYPE_TIME, FIELD(holdoff), .min = 1,
      .max = PGM_MAX_TIME, .word = "adaptive", .initial = "adaptive",
      .help = "For this long after a repair, the source ignores more NAKs for it. Adaptive is "
              "the asking receiver's round trip. A NAK that is seen to have crossed the repair "
              "is always ignored.",
      .when = "Set it to the longest round trip if receivers at very different distances draw "
              "the same repair twice." },
    { KEY(PGM_SO_REPAIR_AGE, "repair-age", SOURCE), .type = PGM_TYPE_TIME, FIELD(txw_age), .min = 1,
      .max = PGM_MAX_TIME, .word = "none", .initial = "none",
      .help = "The source does not repair data that is older than this.",
      .when = "Set it when receivers have a budget, so that no bandwidth goes to repairs that "
              "would come too late." },
    { KEY(PGM_SO_LINGER, "linger", SOURCE), .type = PGM_TYPE_TIME, FIELD(linger), .min = 0,
      .max = PGM_MAX_TIME, .initial = "5s", .classic_initial = "2s",
      .help = "The longest that closing a source waits to serve repairs. If it is not set, the "
              "time that they take on a long path or at a low rate is added.",
      .when = "Lower it if a program must exit promptly, and raise it if receivers may be far "
              "behind at the end." },
    { KEY(PGM_SO_HISTORY, "history", SOURCE), .type = PGM_TYPE_FLAG, FIELD(offer_history),
      .initial = "off",
      .help = "The source invites receivers that start late to ask for all that its window "
              "holds (OPT_JOIN).",
      .when = "Turn it on when every receiver needs the recent past, and the source should "
              "decide that." },
    { KEY(PGM_SO_FIRST_SQN, "first-sqn", SOURCE), .type = PGM_TYPE_COUNT, FIELD(first_sqn),
      .min = 0, .max = UINT32_MAX, .initial = "0",
      .help = "The sequence number of the source's first packet.",
      .when = "Set it near the top to test how other equipment copes when the numbers wrap." },
    { KEY(PGM_SO_ORDER, "order", RECEIVER), .type = PGM_TYPE_CHOICE, FIELD(order),
      .initial = "sequence",
      .syntax = "sequence|arrival",
      .help = "The receiver delivers messages in sequence, or each as soon as it is whole.",
      .when = "Choose arrival if messages stand alone, so that a gap does not hold up those "
              "behind it." },
    { KEY(PGM_SO_JOIN, "join", RECEIVER), .type = PGM_TYPE_JOIN, .initial = "auto",
      .syntax = "auto, live, oldest, a position (1234 or 1234@STREAM), or a time "
                "(2026-03-01T09:30Z, 09:30, 10min ago)",
      .help = "Where the receiver starts. Oldest is the oldest data in a journal, or without "
              "one in the source's window. A position or a time needs a journal. Auto is oldest "
              "for a new cursor and for a source that offers history or had sent nothing when "
              "the receiver opened, and otherwise live.",
      .when = "Set it if a receiver that starts late needs the past, or must never be given it." },
    { KEY(PGM_SO_BUDGET, "budget", RECEIVER), .type = PGM_TYPE_TIME, FIELD(budget), .min = 1,
      .max = PGM_MAX_TIME, .word = "none", .initial = "none",
      .help = "A gap that is older than this is reported lost, and the data behind it is "
              "delivered.",
      .when = "Set it, to at least two round trips, when late data is worse than none." },
    { KEY(PGM_SO_PASSIVE, "passive", RECEIVER), .type = PGM_TYPE_FLAG, FIELD(passive),
      .initial = "off",
      .help = "The receiver never sends a NAK or any other feedback.",
      .when = "Turn it on behind a one-way link, or for an observer that must not affect the "
              "source." },
    { KEY(PGM_SO_SILENCE, "silence", RECEIVER), .type = PGM_TYPE_TIME, FIELD(silence), .min = MS,
      .max = PGM_MAX_TIME, .word = "auto", .initial = "auto",
      .help = "A source is reported as silent after this long without a packet. Auto follows "
              "its SPM interval.",
      .when = "Set it when the program fails over to another source and must do so within a "
              "known time." },
    { KEY(PGM_SO_PEER_EXPIRY, "peer-expiry", RECEIVER), .type = PGM_TYPE_TIME, FIELD(peer_expiry),
      .min = MS, .max = PGM_MAX_TIME, .word = "auto", .initial = "300s",
      .help = "A source is forgotten after this long without a packet. If it is not set, that "
              "is at least seven of the source's SPM intervals. Auto is those, and at least "
              "15s.",
      .when = "Lower it if many sources come and go without closing, and raise it to ride out "
              "longer outages." },
    { KEY(PGM_SO_SPMR_BACKOFF, "spmr-backoff", RECEIVER), .type = PGM_TYPE_TIME,
      FIELD(spmr_backoff), .min = 1, .max = PGM_MAX_TIME, .initial = "10ms",
      .help = "The longest that a receiver waits before it asks a new source for an SPM.",
      .when = "Raise it if thousands of receivers meet a source at the same moment." },
    { KEY(PGM_SO_NAK_BACKOFF, "nak-backoff", RECEIVER), .type = PGM_TYPE_TIME, FIELD(nak_backoff),
      .min = 1, .max = PGM_MAX_TIME, .word = "adaptive", .initial = "adaptive",
      .help = "The longest that a receiver waits, at random, before a NAK, in case another "
              "receiver asks first.",
      .when = "Set it to adaptive to replace the fixed timer of an OpenPGM or ZeroMQ program." },
    { KEY(PGM_SO_FIRST_BACKOFF, "first-backoff", RECEIVER), .type = PGM_TYPE_TIME,
      FIELD(first_backoff), .min = 1, .max = PGM_MAX_TIME, .initial = "10ms",
      .help = "The adaptive back-off starts from this, until it has measured the path.",
      .when = "Lower it in a small group that needs its first repairs fast, and raise it to ten "
              "round trips in a group of thousands." },
    { KEY(PGM_SO_NAK_REPEAT, "nak-repeat", RECEIVER), .type = PGM_TYPE_TIME, FIELD(nak_repeat),
      .min = 1, .max = PGM_MAX_TIME, .word = "adaptive", .initial = "adaptive",
      .help = "How long a receiver waits for the source to confirm a NAK with an NCF, before it "
              "asks again.",
      .when = "Set it to adaptive to replace the fixed timer of an OpenPGM or ZeroMQ program." },
    { KEY(PGM_SO_NAK_DATA_WAIT, "nak-data-wait", RECEIVER), .type = PGM_TYPE_TIME,
      FIELD(nak_data_wait), .min = 1, .max = PGM_MAX_TIME, .word = "adaptive",
      .initial = "adaptive",
      .help = "How long a receiver waits for the repair after an NCF, before it asks again.",
      .when = "Set it to adaptive to replace a program's fixed timer, or to a time to say how "
              "long a passive receiver waits for a gap." },
    { KEY(PGM_SO_NCF_RETRIES, "ncf-retries", RECEIVER), .type = PGM_TYPE_COUNT, FIELD(ncf_retries),
      .min = 0, .max = 1000000, .initial = "50",
      .help = "How often a receiver repeats a NAK that draws no NCF.",
      .when = "Lower it to give up sooner when NAKs do not reach the source." },
    { KEY(PGM_SO_DATA_RETRIES, "data-retries", RECEIVER), .type = PGM_TYPE_COUNT,
      FIELD(data_retries), .min = 0, .max = 1000000, .initial = "50",
      .help = "How often a receiver repeats a NAK that draws an NCF but no repair.",
      .when = "Lower it to give up sooner when repairs are lost again and again." },
    { KEY(PGM_SO_RETRIES, "retries", RECEIVER), .type = PGM_TYPE_COUNT, FIELD(data_retries),
      .min = 0, .max = 1000000, .initial = "50",
      .help = "This sets both ncf-retries and data-retries. If none is set, a receiver also "
              "keeps asking for 12 s, and longer on a long path or at a low rate.",
      .when = "Raise it for a path that loses most packets. To bound the wait by time, use "
              "budget instead." },
    { KEY(PGM_SO_TTL, "ttl", NETWORK), .type = PGM_TYPE_COUNT, FIELD(ttl), .min = 0, .max = 255,
      .initial = "16",
      .help = "The hop limit of multicast packets: 0 stays on this host, 1 on this subnet, and "
              "each router takes one.",
      .when = "Lower it to keep a stream near, and raise it if more routers than that lie on "
              "the way." },
    { KEY(PGM_SO_MTU, "mtu", NETWORK), .type = PGM_TYPE_SIZE, FIELD(mtu), .min = 128, .max = 65535,
      .word = "auto", .initial = "auto",
      .help = "The size of the largest packet, IP header included. Auto is the interface's, up "
              "to 1500.",
      .when = "Lower it if a tunnel on the path drops large packets, and raise it if every hop "
              "carries jumbo frames." },
    { KEY(PGM_SO_DSCP, "dscp", NETWORK), .type = PGM_TYPE_DSCP, FIELD(tos), .min = 0, .max = 63,
      .word = "default", .word_value = -1, .initial = "default",
      .help = "Packets carry this differentiated services code point, as a number or a name "
              "such as EF, AF41 or CS5.",
      .when = "Set it if your switches give priority by it." },
    { KEY(PGM_SO_LOOP, "loop", NETWORK), .type = PGM_TYPE_FLAG, FIELD(loop), .word = "default",
      .word_value = -1, .initial = "on", .classic_initial = "default",
      .help = "Receivers on this host hear this socket. Over ipc they always do, and this says "
              "whether it hears itself.",
      .when = "Turn it off to save a copy if no receiver is on this host, and on for a ZeroMQ "
              "publisher with local subscribers." },
    { KEY(PGM_SO_ROUTER_ALERT, "router-alert", NETWORK), .type = PGM_TYPE_FLAG, FIELD(router_alert),
      .initial = "off",
      .help = "SPMs, NCFs and repairs carry the IP router alert.",
      .when = "Turn it on only if routers on the path take part in PGM (router assist)." },
    { KEY(PGM_SO_OFFLOAD, "offload", NETWORK), .type = PGM_TYPE_FLAG, FIELD(offload),
      .initial = "on",
      .help = "Runs of packets cross the kernel as one, with UDP_SEGMENT and UDP_GRO, where it "
              "has them.",
      .when = "Turn it off if you suspect a network driver, or want a capture on this host to "
              "show single packets." },
    { KEY(PGM_SO_SEND_BUFFER, "send-buffer", NETWORK), .type = PGM_TYPE_SIZE, FIELD(send_buffer),
      .min = 1, .max = INT32_MAX, .word = "auto", .initial = "auto",
      .help = "The size of the kernel's send buffer. For a source, auto is 208KiB, or less if "
              "the interface's queue is short: a full buffer makes it wait, and a full queue "
              "drops in silence.",
      .when = "Lower it if pgmdoctor reports udp-send-drops, and raise it if a very fast link "
              "stands idle while the source waits." },
    { KEY(PGM_SO_RECEIVE_BUFFER, "receive-buffer", NETWORK), .type = PGM_TYPE_SIZE,
      FIELD(receive_buffer), .min = 1, .max = INT32_MAX, .word = "auto", .initial = "auto",
      .help = "The size of the kernel's receive buffer. Auto is rate times stall and at least "
              "4MiB, as far as net.core.rmem_max allows.",
      .when = "Set it if the kernel drops packets and you do not know the source's rate." },
    { KEY(PGM_SO_STALL, "stall", NETWORK), .type = PGM_TYPE_TIME, FIELD(stall), .min = 0,
      .max = 3600 * SECOND, .initial = "100ms",
      .help = "How long the process may stand still before an automatic receive buffer "
              "overflows.",
      .when = "Raise it if the kernel drops packets during pauses, or if packets are small." },
    { KEY(PGM_SO_SOURCE, "source", NETWORK), .type = PGM_TYPE_HOSTS, FIELD(sources),
      .initial = "none",
      .syntax = "up to 64 addresses with commas between, or none",
      .help = "The receiver hears only these senders, through source-specific joins.",
      .when = "Set it for a group in 232.0.0.0/8 or ff3x::/32, or to keep out senders that are "
              "there by mistake." },
    { KEY(PGM_SO_BLOCK, "block", NETWORK), .type = PGM_TYPE_HOSTS, FIELD(blocked),
      .initial = "none",
      .syntax = "up to 64 addresses with commas between, or none",
      .help = "The receiver never hears these senders.",
      .when = "Set it to shut out one sender and go on hearing all others." },
    { KEY(PGM_SO_REDUNDANT, "redundant", NETWORK), .type = PGM_TYPE_INTERFACE, .initial = "none",
      .syntax = "an interface's name or address, or none",
      .help = "A source also sends on this second interface, and a receiver takes whichever "
              "copy comes first.",
      .when = "Set it at both ends if you have two networks, and the failure of one must cost "
              "nothing." },
    { KEY(PGM_SO_UNICAST, "unicast", NETWORK), .type = PGM_TYPE_FLAG, FIELD(unicast),
      .initial = "off",
      .help = "The socket uses no multicast, and the group only names the stream. Unless it is "
              "given, `to` and `subscribers` turn it on; given as off, they add to a multicast "
              "source.",
      .when = "Turn it on in a network that carries no multicast, as in most clouds." },
    { KEY(PGM_SO_TO, "to", NETWORK), .type = PGM_TYPE_PEERS, FIELD(to), .initial = "none",
      .syntax = "up to 64 of ADDRESS or ADDRESS:PORT with commas between, or none",
      .help = "A source sends a copy to each of these receivers.",
      .when = "Set it where there is no multicast and the source knows who listens." },
    { KEY(PGM_SO_FROM, "from", NETWORK), .type = PGM_TYPE_PEERS, FIELD(from), .initial = "none",
      .syntax = "up to 64 of ADDRESS or ADDRESS:PORT with commas between, or none",
      .help = "A receiver hears only these sources: by multicast where that arrives, and "
              "otherwise, or with unicast=on, by subscribing to them.",
      .when = "Set it if multicast may not reach this receiver, or it is behind NAT." },
    { KEY(PGM_SO_SUBSCRIBERS, "subscribers", NETWORK), .type = PGM_TYPE_COUNT,
      FIELD(max_subscribers), .min = 0, .max = 1024,
      .derived = "64; 0 with redundant, ttl=0 or a unicast `to`, and for multicast from pgm_socket()",
      .help = "How many receivers a source serves by unicast when they subscribe.",
      .when = "Raise it if pgmtop reports subscriber-limit, or set it to 0 so that nobody can "
              "draw a copy." },
    { KEY(PGM_SO_DROP, "drop", NETWORK), .type = PGM_TYPE_SHARE, FIELD(drop_ppm), .min = 0,
      .max = 1000000, .initial = "0",
      .help = "The socket discards this share of the packets that arrive.",
      .when = "Set it in a test, to see how your program copes with loss." },
    { KEY(PGM_SO_NONBLOCK, "nonblock", CALLS), .type = PGM_TYPE_FLAG, FIELD(nonblocking),
      .initial = "off",
      .help = "Send and receive calls return a status instead of waiting.",
      .when = "Turn it on when your own event loop waits on pgm_fd()." },
    { KEY(PGM_SO_TIMEOUT, "timeout", CALLS), .type = PGM_TYPE_TIME, FIELD(timeout), .min = 1,
      .max = PGM_MAX_TIME, .word = "none", .initial = "none",
      .help = "The longest that a blocking receive waits.",
      .when = "Set it if the receiving thread has other work to do while nothing arrives." },
    { KEY(PGM_SO_ABORT_ON_RESET, "abort-on-reset", CALLS), .type = PGM_TYPE_FLAG,
      FIELD(abort_on_reset), .initial = "off",
      .help = "The socket stops receiving at the first loss that cannot be repaired.",
      .when = "Turn it on if the rest of a stream is worthless after a gap." },
    { KEY(PGM_SO_EVENTS, "events", CALLS), .type = PGM_TYPE_FLAG, FIELD(events), .initial = "off",
      .help = "Receive calls also report news other than loss, such as that a source started, "
              "ended or went silent.",
      .when = "Turn it on if the program must tell a quiet source from one that has ended or "
              "died." },
    { KEY(PGM_SO_TIMESTAMPS, "timestamps", CALLS), .type = PGM_TYPE_FLAG, FIELD(timestamps),
      .initial = "off",
      .help = "Each message gives the time at which the kernel got it.",
      .when = "Turn it on to measure how long messages wait on this host." },
    { KEY(PGM_SO_STATS, "stats", CALLS), .type = PGM_TYPE_FLAG, FIELD(export_stats),
      .initial = "on",
      .help = "The socket's counters can be read by pgmtop.",
      .when = "Turn it off to hide a socket, or to save a descriptor in a process with "
              "thousands of them." },
    { KEY(PGM_SO_SERVICE, "service", CALLS), .type = PGM_TYPE_CHOICE, FIELD(service_thread),
      .initial = "thread", .classic_initial = "off",
      .syntax = "off|thread=on",
      .help = "Timers and repairs run in a thread of the library's, or with off only within the "
              "program's calls. Unless it is set, batch, bundle, cpu and priority start the "
              "thread.",
      .when = "Turn it off to save a wake-up for each message, if your event loop always "
              "answers pgm_fd() promptly." },
    { KEY(PGM_SO_CPU, "cpu", CALLS), .type = PGM_TYPE_COUNT, FIELD(cpu), .min = 0, .max = 1023,
      .word = "any", .word_value = -1, .initial = "any",
      .help = "The socket gets a service thread of its own, pinned to this processor.",
      .when = "Set it if you keep processors aside for steady latency." },
    { KEY(PGM_SO_PRIORITY, "priority", CALLS), .type = PGM_TYPE_COUNT, FIELD(priority), .min = 1,
      .max = 99, .word = "normal", .initial = "normal",
      .help = "The socket gets a service thread of its own, with this SCHED_FIFO priority.",
      .when = "Set it if repairs must stay prompt on a host whose processors are all busy." },
    { KEY(PGM_SO_BUSY_POLL, "busy-poll", CALLS), .type = PGM_TYPE_TIME, FIELD(busy_poll), .min = 0,
      .max = PGM_MAX_TIME, .word = "on", .word_value = INT64_MAX, .initial = "off",
      .help = "How long a blocking receive spins before it sleeps; with on it never sleeps. If "
              "it is not given, a receive spins only while packets come less than 20 "
              "microseconds apart.",
      .when = "Turn it on for the lowest delay if the reader has a processor to itself, or set "
              "0 to save processor time." },
    { KEY(PGM_SO_CHOOSE, "choose", RECEIVER), .type = PGM_TYPE_FLAG, FIELD(chooses),
      .initial = "off",
      .help = "A source waits for this receiver only once the program has called "
              "pgm_follow_source().",
      .when = "Turn it on, with flow, if the program wants only some of a group's sources and "
              "must not hold up the others." },
    { KEY(PGM_SO_LABEL, "label", SOURCE), .type = PGM_TYPE_COUNT, FIELD(label), .min = 1,
      .max = UINT32_MAX, .word = "none", .initial = "none",
      .help = "The first four bytes of the source's GSI, big-endian, by which receivers can "
              "know it before it sends data.",
      .when = "Set it, with choose on the receivers, if they should pick a source before they "
              "have read from it." },
    /* clang-format on */
    { KEY(PGM_SO_SEND_TIMEOUT, "send-timeout", CALLS), .type = PGM_TYPE_TIME, FIELD(send_timeout),
      .min = 1, .max = PGM_MAX_TIME, .word = "none", .initial = "none",
      .help = "The longest that a blocking send waits, once it is its thread's turn. It then "
              "returns as with nonblock.",
      .when = "Set it if the program would rather drop or keep a message than wait for the "
              "rate, a receiver or a dead link." },
    { KEY(PGM_SO_KEY_FILE, "key-file", NETWORK), .type = PGM_TYPE_PATH, FIELD(key_file),
      .derived = "no sealing", .syntax = "the path of a file",
      .help = "Every packet is encrypted and authenticated with the keys in this file. It has "
              "one key a line, as from openssl rand -hex 32. The first key seals, and all of "
              "them open.",
      .when = "Set it at both ends unless you trust everybody who can reach the network." },
    { KEY(PGM_SO_MAX_SKEW, "max-skew", NETWORK), .type = PGM_TYPE_TIME, FIELD(max_skew), .min = MS,
      .max = 86400 * SECOND, .initial = "10s",
      .help = "How far a sealed source's clock may be from that of a passive receiver, which "
              "has no other way to tell a recording.",
      .when = "Raise it if those clocks are not kept in step, and lower it to shorten the time "
              "in which a recording is accepted." },
    { KEY(PGM_SO_MAX_AGE, "max-age", RECEIVER), .type = PGM_TYPE_TIME, FIELD(max_age), .min = 10,
      .max = PGM_MAX_TIME, .word = "none", .initial = "none",
      .help = "When a source's next message has waited this long on this host, drop that "
              "source's backlog, report it as lost, and go on at the live edge. Unless they are "
              "set, timestamps is then on and budget is half of this.",
      .when = "Set it if a reader that falls behind should skip to fresh data instead of "
              "working through stale data." },
    { KEY(PGM_SO_SEND_TIMESTAMPS, "send-timestamps", SOURCE), .type = PGM_TYPE_FLAG,
      FIELD(send_timestamps), .initial = "off",
      .help = "Each message carries its time of sending, so that receivers can measure delivery "
              "time. Receivers that do not know it ignore it.",
      .when = "Turn it on to see or alert on latency from end to end." },
    { KEY(PGM_SO_IPC, "ipc", NETWORK), .type = PGM_TYPE_LOCAL_NAME, .initial = "none",
      .syntax = "a name or a path, in which {group} and {port} stand for the socket's, or none",
      .help = "A source also serves this host's readers of ipc://NAME, through shared memory.",
      .when = "Set it if programs on the source's own host want the stream with the least "
              "delay." },
    { KEY(PGM_SO_IPC_ACCESS, "ipc-access", NETWORK), .type = PGM_TYPE_CHOICE, FIELD(ipc_access),
      .initial = "user", .syntax = "user|group|any",
      .help = "Whom a source lets attach over ipc, and whom a reader attaches to: the same "
              "user, also the same group, or anybody. For a path it sets the socket file's "
              "mode.",
      .when = "Widen it if the source and its readers run as different users." },
    { KEY(PGM_SO_IPC_SIZE, "ipc-size", NETWORK), .type = PGM_TYPE_SIZE, FIELD(ipc_size),
      .min = 4 * KIB * KIB, .max = KIB * KIB * KIB, .initial = "8MiB",
      .help = "The size of a source's ring in shared memory, which is a power of two. A reader "
              "that falls further behind needs repairs.",
      .when = "Raise it if local readers count kernel_drops during bursts." },
    { KEY(PGM_SO_LOSS_HEARTBEAT, "loss-heartbeat", SOURCE), .type = PGM_TYPE_TIME,
      FIELD(loss_heartbeat), .min = 1, .max = SECOND, .word = "none",
      .derived = "20us with profile=low-latency and service=off, else none",
      .help = "While receivers have needed a repair in the last second, the source follows data "
              "with one more SPM this soon, so that a loss shows before the next message does.",
      .when = "Set it for a sparse feed on a lossy path, if quicker repair is worth up to twice "
              "the packets." },
    { KEY(PGM_SO_AUDIENCE, "audience", SOURCE), .type = PGM_TYPE_COUNT, FIELD(audience), .min = 1,
      .max = UINT32_MAX, .word = "unknown", .initial = "unknown",
      .help = "How many receivers the stream is for. Once so many under flow control have "
              "confirmed all of it, a closing source does not wait for others to be heard.",
      .when = "Set it if a short stream to a known number of receivers should close quickly." },
    { KEY(PGM_SO_TOPICS, "topics", RECEIVER), .type = PGM_TYPE_TOPICS, .initial = "*",
      .syntax = "prefixes with commas between, in which %XX stands for any byte, or * for all",
      .help =
          "The program gets only the messages whose topic starts with one of these. Letter case "
          "counts, and pgm_set_topics() changes them later.",
      .when = "Set it if the program wants only some of what its sources send." },
    { KEY(PGM_SO_REPLIES, "replies", SOURCE), .type = PGM_TYPE_COUNT, FIELD(replies), .min = 1,
      .max = 1 << 20, .word = "none", .initial = "none",
      .help = "How many replies from its receivers' programs a source holds for pgm_recv_reply().",
      .when = "Set it if the program reads replies, to as many as may come between two reads." },
    { KEY(PGM_SO_JOURNAL, "journal", SOURCE), .type = PGM_TYPE_PATH, FIELD(journal),
      .derived = "no journal",
      .syntax = "the path of a folder, in which {group} and {port} stand for the socket's",
      .help = "Write each message to a journal in this folder before it is sent. A source that "
              "is restarted goes on with the same stream and its positions.",
      .when = "Set it when a stream must outlive its source, or be read again later." },
    { KEY(PGM_SO_RETAIN, "retain", SOURCE), .type = PGM_TYPE_RETAIN, .initial = "all",
      .syntax = "a size (10GB), an age (24h, 7d), both with a comma between, or all",
      .help = "How much the journal keeps. The oldest messages go, about an eighth at a time.",
      .when = "Set it for any stream that does not end, or the disk will fill." },
    { KEY(PGM_SO_SYNC, "sync", SOURCE), .type = PGM_TYPE_SYNC, .initial = "1s",
      .syntax = "always, never, or a time",
      .help = "How soon the journal is made safe from a power cut. With always, that is before a "
              "message is sent. The death of the process alone takes nothing that was sent.",
      .when = "Use always if no power cut may take a message that a receiver has had. Each "
              "message then waits for the disk." },
    { KEY(PGM_SO_CURSOR, "cursor", RECEIVER), .type = PGM_TYPE_PATH, FIELD(cursor),
      .derived = "no cursor",
      .syntax = "the path of a file, in which {group} and {port} stand for the socket's",
      .help = "Keep in this file how far the program has come, and go on from there after a "
              "restart, from a journal. `join` says where a new cursor starts.",
      .when = "Set it when a program must miss nothing while it is not running." },
    { KEY(PGM_SO_CATCH_UP_WAIT, "catch-up-wait", RECEIVER), .type = PGM_TYPE_TIME,
      FIELD(catch_up_wait), .min = 10 * MS, .max = PGM_MAX_TIME, .initial = "10s",
      .help = "How long to wait for a journal that does not answer, before what it might hold is "
              "reported as lost.",
      .when = "Raise it if a source or recorder may be away for longer, and a gap is worse than a "
              "delay." },
    { KEY(PGM_SO_CATCH_UP_FROM, "catch-up-from", RECEIVER), .type = PGM_TYPE_PEERS,
      FIELD(catch_up_from), .initial = "none",
      .syntax = "up to 64 of ADDRESS:PORT with commas between, or none",
      .help = "Also ask these sources and recorders, at their catch-up-port. Those that hear the "
              "group, or send to this receiver, are found without it.",
      .when = "Set it for a recorder at another site, or on a network without multicast." },
    { KEY(PGM_SO_CATCH_UP_JOURNAL, "catch-up-journal", SOURCE), .type = PGM_TYPE_PATH,
      FIELD(catch_up_journal), .derived = "a source's own journal",
      .syntax = "the path of a folder, in which {group} and {port} stand for the socket's",
      .help = "Let the group's receivers catch up from this journal, which the socket only reads. "
              "pgmlog record sets it.",
      .when = "Set it to serve a journal that another process writes, or a copy of one." },
    { KEY(PGM_SO_CATCH_UP_PORT, "catch-up-port", SOURCE), .type = PGM_TYPE_COUNT,
      FIELD(catch_up_port), .min = 1, .max = 65535, .word = "any", .initial = "any",
      .help = "The UDP port on which a journal is served.",
      .when =
          "Set it if a firewall must let that port in, or receivers name it in catch-up-from." },
    { KEY(PGM_SO_CATCH_UP_RATE, "catch-up-rate", SOURCE), .type = PGM_TYPE_RATE,
      FIELD(catch_up_rate), .min = MIN_RATE, .max = PGM_MAX_RATE, .word = "unlimited",
      .initial = "unlimited",
      .help = "The most that all replays from a journal send together. Each is also under flow and "
              "congestion control.",
      .when = "Set it if the live stream needs a share of a narrow link or of a slow disk." },
    { KEY(PGM_SO_CATCH_UP_RECEIVERS, "catch-up-receivers", SOURCE), .type = PGM_TYPE_COUNT,
      FIELD(catch_up_receivers), .min = 0, .max = 1024, .initial = "64",
      .help = "How many receivers may catch up from a journal at once; others wait their turn. "
              "With 0 it is not served.",
      .when = "Raise it if more receivers restart together, or follow a recorder of a stream that "
              "has no positions." },
};
