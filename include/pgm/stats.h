/* Statistics of a socket, of each source that it hears and of each receiver that talks to it.
 *
 * Each list gives X(name, kind, help); a COUNTER only grows and a GAUGE is a present value.
 * Later releases add fields at the end of a struct only, and every call takes the size that its
 * caller was compiled with. */
#ifndef PGM_STATS_H
#define PGM_STATS_H

#include <pgm/event.h>
#include <pgm/socket.h>

PGM_BEGIN_DECLS

/* clang-format off */
#define PGM_SOCKET_STATS(X) \
    X(messages_sent, COUNTER, "Messages accepted for sending") \
    X(data_packets_sent, COUNTER, "Packets of new data sent") \
    X(data_bytes_sent, COUNTER, "Payload bytes of new data sent") \
    X(repairs_sent, COUNTER, "Repair packets sent, on-demand parity included") \
    X(repair_bytes_sent, COUNTER, "Bytes of repair packets sent, with IP headers") \
    X(parity_sent, COUNTER, "Parity packets sent, proactive and on demand") \
    X(spms_sent, COUNTER, "SPMs sent") \
    X(ncfs_sent, COUNTER, "NCFs sent") \
    X(naks_received, COUNTER, "NAK packets received") \
    X(repair_requests, COUNTER, "Packets that those NAKs asked for") \
    X(requests_duplicate, COUNTER, "Requests for a repair that was queued or just sent") \
    X(requests_out_of_window, COUNTER, "Requests for data that is not held") \
    X(requests_refused, COUNTER, "Requests dropped because their receiver's queue was full") \
    X(spmrs_received, COUNTER, "SPM requests received") \
    X(acks_received, COUNTER, "Congestion control ACKs received") \
    X(rate_limited_us, COUNTER, "Microseconds that sending waited for the rate limit") \
    X(congested_us, COUNTER, "Microseconds that sending waited for congestion or flow control") \
    X(send_calls, COUNTER, "System calls that sent packets") \
    X(send_errors, COUNTER, "Sends that the kernel refused") \
    X(offload_fallbacks, COUNTER, "Times that UDP segmentation or coalescing was refused") \
    X(packets_received, COUNTER, "Packets of any kind received") \
    X(kernel_drops, COUNTER, "Packets that this host dropped for a full socket buffer") \
    X(dropped_truncated, COUNTER, "Packets dropped as cut short") \
    X(dropped_checksum, COUNTER, "Packets dropped for a bad or missing checksum") \
    X(dropped_malformed, COUNTER, "Packets dropped for an impossible field or option") \
    X(dropped_unknown_type, COUNTER, "Packets dropped for an unknown type or version") \
    X(dropped_foreign, COUNTER, "Packets dropped as meant for another port, group or source") \
    X(dropped_filtered, COUNTER, "Packets dropped by the source filter") \
    X(dropped_source_limit, COUNTER, "Packets dropped because max-sources was reached") \
    X(dropped_sequence_jump, COUNTER, "Packets dropped for an unconfirmed jump in sequence") \
    X(dropped_window_full, COUNTER, "Packets dropped because the receive window was full") \
    X(dropped_no_memory, COUNTER, "Packets dropped because an allocation failed") \
    X(dropped_on_purpose, COUNTER, "Packets dropped by the drop option") \
    X(path1_packets, COUNTER, "Packets received on the first interface") \
    X(path2_packets, COUNTER, "Packets received on the redundant interface") \
    X(window_packets, GAUGE, "Packets in the transmit window") \
    X(window_bytes, GAUGE, "Memory of the transmit window") \
    X(window_percent, GAUGE, "How full the transmit window is") \
    X(repairs_queued, GAUGE, "Repair requests waiting") \
    X(rate_limit, GAUGE, "Limit on new data in bytes a second, or 0") \
    X(congestion_state, GAUGE, "0 off, 1 following a receiver, 2 at the floor, 3 no feedback") \
    X(congestion_window, GAUGE, "Congestion window in packets") \
    X(subscribers, GAUGE, "Confirmed unicast subscribers") \
    X(link_down, GAUGE, "1 while the interface cannot send") \
    X(receive_buffer, GAUGE, "Kernel receive buffer in bytes") \
    X(receive_buffer_wanted, GAUGE, "Kernel receive buffer that was asked for") \
    X(firewall_refusals, COUNTER, "Packets that this host's firewall did not let out") \
    X(flow_limited_us, COUNTER, "Microseconds that sending waited for flow control alone") \
    X(shared_losses, COUNTER, "Times that a receiver said it misses what another asks for") \
    X(messages_truncated, COUNTER, "Messages that pgm_recv() cut to fit the program's buffer") \
    X(keys, GAUGE, "Keys in force, or 0 if the socket does not seal") \
    X(key_changes, COUNTER, "Times that the key file was found to hold other keys") \
    X(key_file_failing, GAUGE, "1 while the key file cannot be read again, so that the old keys stay") \
    X(dropped_unsealed, COUNTER, "Packets dropped as not sealed, because this socket has a key") \
    X(dropped_sealed, COUNTER, "Packets dropped as sealed, because this socket has no key") \
    X(dropped_wrong_key, COUNTER, "Packets dropped as sealed with a key that this socket lacks") \
    X(dropped_forged, COUNTER, "Sealed packets dropped as altered, or made for another session") \
    X(dropped_replayed, COUNTER, "Sealed packets dropped as seen before, or too old") \
    X(dropped_clock_skew, COUNTER, "Sealed packets dropped for a time beyond max-skew") \
    X(dropped_seal_limit, COUNTER, "Sealed packets of unknown senders dropped for a limit") \
    X(clock_skew_ms, GAUGE, "How far off the time was in the latest packet dropped for it") \
    X(key_derivations, COUNTER, "Keys derived to open packets") \
    X(challenges_sent, COUNTER, "Times that a sealed source was asked to prove that it is live") \
    X(challenges_answered, COUNTER, "Such challenges that this source answered") \
    X(sources_unproven, COUNTER, "Sealed sources that gave no answer: recordings, or out of reach") \
    X(local_readers, GAUGE, "Readers attached over ipc") \
    X(parity_group, GAUGE, "Packets in a group whose parity may be asked for, or 0") \
    X(parity_proactive, GAUGE, "Parity packets sent unasked after each stride") \
    X(parity_stride, GAUGE, "Data packets in that stride, or 0") \
    X(parity_cause, GAUGE, "Why that parity is in force, or none: enum pgm_parity_cause") \
    X(unicast_fallbacks, COUNTER, "Times that a source's multicast did not arrive, so that unicast took over") \
    X(fallen_back, GAUGE, "Sources that now come by unicast for that reason") \
    X(subscriptions_refused, COUNTER, "Requests to subscribe that were refused for the limit") \
    X(replies_received, COUNTER, "Replies from receivers' programs that were held for this one") \
    X(replies_dropped, COUNTER, "Replies dropped because the replies option left no room") \
    X(journal_epoch, GAUGE, "How many times its journal has been opened, or 0 if it has none") \
    X(journal_first, GAUGE, "The oldest position that the journal keeps") \
    X(journal_written, GAUGE, "The newest position that is written to it") \
    X(journal_synced, GAUGE, "The newest position that is safe from a power cut") \
    X(journal_bytes, GAUGE, "What the journal takes on the disk") \
    X(journal_syncs, COUNTER, "Times that it was synced") \
    X(journal_limited_us, COUNTER, "Time that sending waited for the journal") \
    X(journal_failures, COUNTER, "Writes, syncs and removals of its files that failed") \
    X(journal_failing, GAUGE, "1 while sends fail because of the journal's disk") \
    X(congestion_controller, GAUGE, "0 none, 1 PGMCC, 2 delivery") \
    X(congestion_rate, GAUGE, "What congestion control allows, in bytes a second") \
    X(congestion_cause, GAUGE, "0 not known, 1 starting, 2 queue, 3 drops, 4 others, 5 heavy loss") \
    X(congestion_queue_us, GAUGE, "Time in queues on the way to the receiver that it follows") \
    X(is_relay, GAUGE, "1 for the input or an output of a relay") \
    X(relay_queue_bytes, GAUGE, "Memory of the messages that wait for this output of a relay") \
    X(relay_messages_dropped, COUNTER, "Messages declared lost because that queue was full") \
    X(dropped_looped, COUNTER, "Packets dropped because their stream already comes by another route") \
    X(replays_asked, COUNTER, "Replays that this receiver asked a journal for") \
    X(positions_replayed, COUNTER, "Positions that came to it from a journal") \
    X(streams_catching_up, GAUGE, "Durable streams in which it is catching up") \
    X(positions_behind, GAUGE, "How many positions it has yet to go in those") \
    X(streams_refused, COUNTER, "Times that a durable stream was not followed for the limit") \
    X(cursor_failing, GAUGE, "1 while the cursor cannot be written") \
    X(catch_up_port, GAUGE, "UDP port on which this socket serves its journal, or 0") \
    X(replays, GAUGE, "Receivers that are catching up from that journal") \
    X(replays_served, COUNTER, "Replays that it has begun") \
    X(replay_messages_sent, COUNTER, "Messages that those have sent") \
    X(replays_refused, COUNTER, "Times that a receiver had to wait for catch-up-receivers")

#define PGM_SOURCE_STATS(X) \
    X(messages_delivered, COUNTER, "Messages handed to the program") \
    X(data_packets, COUNTER, "Distinct data packets received or rebuilt") \
    X(data_bytes, COUNTER, "Their payload bytes") \
    X(repairs_received, COUNTER, "Gaps filled by a repair packet") \
    X(parity_received, COUNTER, "Parity packets received") \
    X(rebuilt_from_parity, COUNTER, "Gaps filled from parity") \
    X(duplicates, COUNTER, "Data packets that were already here") \
    X(reordered, COUNTER, "Gaps filled by a late original") \
    X(gaps, COUNTER, "Packets found missing") \
    X(naks_sent, COUNTER, "NAK packets sent") \
    X(packets_requested, COUNTER, "Packets that those NAKs asked for") \
    X(naks_suppressed, COUNTER, "Requests saved because another receiver asked first") \
    X(ncfs_received, COUNTER, "NCFs received") \
    X(spms_received, COUNTER, "SPMs received") \
    X(packets_lost, COUNTER, "Packets reported lost") \
    X(loss_reports, COUNTER, "Loss reports") \
    X(path1_first, COUNTER, "Data packets that came first on the first interface") \
    X(path2_first, COUNTER, "Data packets that came first on the redundant interface") \
    X(repair_time_us, COUNTER, "Sum of the times from finding a gap to filling it") \
    X(window_packets, GAUGE, "Packets known of and not yet read") \
    X(window_bytes, GAUGE, "Memory of the receive window") \
    X(window_percent, GAUGE, "How full the receive window is") \
    X(missing, GAUGE, "Gaps under repair") \
    X(round_trip_us, GAUGE, "Smoothed time from NAK to answer") \
    X(nak_backoff_us, GAUGE, "Present upper bound of the NAK back-off") \
    X(history_gaps, COUNTER, "Gaps that were history, sent before this receiver joined") \
    X(messages_lost, COUNTER, "Messages known to be lost; see packets_uncounted") \
    X(packets_uncounted, COUNTER, "Lost packets that held an unknown number of messages") \
    X(requests_confirmed, COUNTER, "Requests of this receiver's that an NCF confirmed") \
    X(naks_while_alive, COUNTER, "NAK packets after which the source was still heard") \
    X(unread_drops, COUNTER, "Packets dropped because unread data filled the window") \
    X(largest_packet, GAUGE, "Payload bytes of the largest data packet that arrived") \
    X(unread_since_us, GAUGE, "When the oldest unread message arrived, since 1970, or 0") \
    X(first_heard_us, GAUGE, "When the source was first heard, since 1970") \
    X(last_heard_us, GAUGE, "When it was last heard, since 1970") \
    X(timer_due_us, GAUGE, "When the library must next attend to it, since 1970, or 0") \
    X(met, GAUGE, "0 not yet known, 1 heard before its end, 2 it had ended before we listened") \
    X(messages_timed, COUNTER, "Messages delivered with their time of sending") \
    X(delivery_time_us, COUNTER, "Sum of their times from the send call to the receive call") \
    X(negative_times, COUNTER, "Those that seemed to come before they were sent, taken as 0") \
    X(delivery_p50_us, GAUGE, "Median delivery time in the latest 10 to 20 s of messages") \
    X(delivery_p90_us, GAUGE, "90th percentile of those delivery times") \
    X(delivery_p99_us, GAUGE, "99th percentile of those delivery times") \
    X(delivery_p999_us, GAUGE, "99.9th percentile of those delivery times") \
    X(delivery_max_us, GAUGE, "The longest of those delivery times") \
    X(clock_doubts, GAUGE, "Bits of enum pgm_clock_doubt; 0 if delivery times can be trusted") \
    X(by_unicast, GAUGE, "1 while it comes by unicast because its multicast does not arrive") \
    X(messages_filtered, COUNTER, "Messages passed over because their topic was not wanted")

#define PGM_RECEIVER_STATS(X) \
    X(naks, COUNTER, "NAK packets from this receiver") \
    X(repair_requests, COUNTER, "Packets that it asked for") \
    X(repairs_sent, COUNTER, "Repairs sent from its queue") \
    X(requests_refused, COUNTER, "Requests dropped because its queue was full") \
    X(repairs_queued, GAUGE, "Its requests waiting") \
    X(round_trip_us, GAUGE, "Round-trip time that it reports") \
    X(unread_packets, GAUGE, "Packets that it has yet to read, under flow control") \
    X(loss_percent, GAUGE, "Share of the latest packets that did not reach it") \
    X(lost_size, GAUGE, "Size, with IP headers, from which no packet reaches it, or 0") \
    X(requests_late, COUNTER, "Its requests for data that is not held") \
    X(packets_due, COUNTER, "Packets sent, as far as its NAKs and reports account for them") \
    X(packets_missed, COUNTER, "Those of them that did not reach it") \
    X(reports, COUNTER, "Reports of how far it has read")
/* clang-format on */

#define PGM_STATS_FIELD(name, kind, help) uint64_t name;

/* Bucket i of a repair-time histogram counts times under 2^i us; the last has no upper bound. */
#define PGM_REPAIR_TIME_BUCKETS 24

enum pgm_source_state {
    PGM_SOURCE_ACTIVE,
    PGM_SOURCE_SILENT,
    PGM_SOURCE_ENDED,
    PGM_SOURCE_ABORTED,
    PGM_SOURCE_GONE
};

enum pgm_source_met { PGM_MET_UNKNOWN, PGM_MET_IN_TIME, PGM_MET_AFTER_END };

/* Why a source's clock and this host's may disagree. Sockets of one host never doubt each other. */
enum pgm_clock_doubt {
    PGM_CLOCK_NEGATIVE_TIMES = 0x1,  /* packets seem to come before they are sent */
    PGM_CLOCK_OVER_ROUND_TRIP = 0x2, /* the quickest seem to take longer than a round trip */
    PGM_CLOCK_SOURCE_UNSYNCHRONISED =
        0x4, /* its kernel has not said that its clock is kept right */
    PGM_CLOCK_RECEIVER_UNSYNCHRONISED = 0x8 /* nor has this host's */
};

enum pgm_congestion_state {
    PGM_CONGESTION_OFF,
    PGM_CONGESTION_FOLLOWING,
    PGM_CONGESTION_AT_FLOOR,
    PGM_CONGESTION_NO_FEEDBACK
};

/* All from PGM_PARITY_CLEAN on are for fec=auto, which sends parity for two of them only. */
enum pgm_parity_cause {
    PGM_PARITY_OFF,
    PGM_PARITY_FIXED,          /* `fec` names a size */
    PGM_PARITY_CLEAN,          /* none: next to nothing is lost */
    PGM_PARITY_NEAR,           /* none: plain repairs are quick and cheap */
    PGM_PARITY_LONG_PATH,      /* proactive, and perhaps on demand too */
    PGM_PARITY_MANY_RECEIVERS, /* on demand */
    PGM_PARITY_BUSY,           /* none: it would take the place of data that is waiting */
    PGM_PARITY_CONGESTED,      /* none: a queue stands, or the loss is heavy or rose with parity */
    PGM_PARITY_BURSTS,         /* none: losses come in runs too long for it */
    PGM_PARITY_OLD_RECEIVER,   /* none: a receiver that cannot read it was heard lately */
    PGM_PARITY_NO_ROOM         /* none: `mtu` or `window` is too small */
};

enum pgm_congestion_controller {
    PGM_CONTROLLER_NONE,
    PGM_CONTROLLER_PGMCC,
    PGM_CONTROLLER_DELIVERY
};

/* Why the delivery controller goes no faster. */
enum pgm_congestion_cause {
    PGM_CAUSE_NONE,
    PGM_CAUSE_STARTING,  /* it has found no limit yet */
    PGM_CAUSE_QUEUE,     /* sending more only fills a queue */
    PGM_CAUSE_DROPS,     /* sending more only loses more, as behind a policer or a short queue */
    PGM_CAUSE_OTHERS,    /* other traffic keeps the queue full, and it holds a share */
    PGM_CAUSE_HEAVY_LOSS /* over a quarter of the packets are lost */
};

enum pgm_receiver_flag {
    PGM_RECEIVER_CRYBABY = 0x01,     /* asks for far more repairs than the others need */
    PGM_RECEIVER_ACKER = 0x02,       /* congestion control follows it */
    PGM_RECEIVER_FLOW = 0x04,        /* reports how far it has read */
    PGM_RECEIVER_DONE = 0x08,        /* has read to the end of the stream */
    PGM_RECEIVER_INCOMPLETE = 0x10,  /* started late, or lost data */
    PGM_RECEIVER_EVICTED = 0x20,     /* no longer waited for */
    PGM_RECEIVER_LEFT_BEHIND = 0x40, /* slower than `min-rate` */
    PGM_RECEIVER_LEFT = 0x80,        /* closed its socket */
    PGM_RECEIVER_LOSSY = 0x100,      /* gets less than a quarter of what is sent */
    PGM_RECEIVER_SMALL_MTU = 0x200,  /* gets small packets, and none of `lost_size` or more */
    PGM_RECEIVER_UNICAST = 0x400, /* it gets a copy of its own, beside the group or other copies */
    PGM_RECEIVER_EXCUSED = 0x800  /* by pgm_excuse_receiver() */
};

struct pgm_socket_stats {
    PGM_SOCKET_STATS(PGM_STATS_FIELD)
};

struct pgm_source_stats {
    pgm_tsi_t tsi;
    char address[PGM_ADDRESS_STRLEN];
    uint64_t state; /* enum pgm_source_state */
    uint64_t repair_times[PGM_REPAIR_TIME_BUCKETS];
    PGM_SOURCE_STATS(PGM_STATS_FIELD)
};

struct pgm_receiver_stats {
    char address[PGM_ADDRESS_STRLEN];
    uint32_t id;    /* tells receivers on one host apart; 0 for other implementations */
    uint32_t flags; /* enum pgm_receiver_flag */
    PGM_RECEIVER_STATS(PGM_STATS_FIELD)
};

/* These copy into the caller's memory, never block for long and are safe from any thread.
 * `size` is the sizeof of one element. A socket that is not bound has no statistics. */

/* The socket's own counters. Returns false if there are none. */
bool pgm_get_stats(pgm_sock_t *sock, struct pgm_socket_stats *stats, size_t size);

/* The sum over all sources ever heard, with no TSI or address. Returns false if there are none. */
bool pgm_get_source_totals(pgm_sock_t *sock, struct pgm_source_stats *totals, size_t size);

/* The sources that it hears, or its receivers: fills up to `capacity`, and returns their count. */
size_t pgm_get_sources(pgm_sock_t *sock, struct pgm_source_stats *sources, size_t capacity,
                       size_t size);
size_t pgm_get_receivers(pgm_sock_t *sock, struct pgm_receiver_stats *receivers, size_t capacity,
                         size_t size);

/* Copies the latest loss reports, oldest first, and returns how many it copied. */
size_t pgm_get_loss_log(pgm_sock_t *sock, struct pgm_event *losses, size_t capacity);

PGM_END_DECLS

#endif
