#include "capture.h"

#include "datagram.h"
#include "input.h"
#include "output.h"
#include "pcapng.h"
#include "tool.h"
#include "wire/bytes.h"

#include <inttypes.h>
#include <poll.h>
#include <string.h>

enum { LIVE_BUFFER = 64 << 20, LIVE_DELAY_MS = 20, DRAIN_US = 5 * LIVE_DELAY_MS * 1000 };

static const char known_links[] = "only Ethernet, Linux cooked, loopback and raw IP can be read";

/* The BPF filter as compiled for one of a pcapng file's link types. */
struct link_filter {
    int link_type;
    struct bpf_program program; /* with no instructions if the filter cannot apply to that link */
};

struct capture {
    pcap_t *pcap; /* or else pcapng */
    struct pcapng *pcapng;
    FILE *stream; /* NULL if live */
    const char *name;
    const char *filter;
    GArray *link_filters;
    int ns_per_tick;
    bool has_error;
    uint64_t frames;
    uint64_t unreadable; /* frames of a link type that we do not know */
    int64_t drain_until_us;
};

static struct capture *new_capture(const char *name, const char *filter)
{
    struct capture *capture = g_new0(struct capture, 1);
    capture->name = name;
    capture->filter = filter;
    capture->link_filters = g_array_new(FALSE, FALSE, sizeof(struct link_filter));
    capture->ns_per_tick = 1;
    return capture;
}

static G_GNUC_NORETURN void refuse_filter(const char *filter, pcap_t *pcap)
{
    tool_usage_error("bad BPF filter '%s': %s", filter, pcap_geterr(pcap));
}

static void adopt(struct capture *capture, pcap_t *pcap)
{
    if (!datagram_knows_link(pcap_datalink(pcap)))
        tool_fail("%s has the link type %s; %s", capture->name,
                  pcap_datalink_val_to_description_or_dlt(pcap_datalink(pcap)), known_links);
    if (capture->filter) {
        struct bpf_program program;
        if (pcap_compile(pcap, &program, capture->filter, 1, PCAP_NETMASK_UNKNOWN) != 0 ||
            pcap_setfilter(pcap, &program) != 0)
            refuse_filter(capture->filter, pcap);
        pcap_freecode(&program);
    }
    capture->pcap = pcap;
    if (pcap_get_tstamp_precision(pcap) != PCAP_TSTAMP_PRECISION_NANO)
        capture->ns_per_tick = 1000;
}

static const struct bpf_program *filter_for(struct capture *capture, int link_type)
{
    GArray *filters = capture->link_filters;
    for (guint i = 0; i < filters->len; i++)
        if (g_array_index(filters, struct link_filter, i).link_type == link_type)
            return &g_array_index(filters, struct link_filter, i).program;

    struct link_filter added = { .link_type = link_type };
    pcap_t *dead = pcap_open_dead(link_type, INT_MAX);
    if (pcap_compile(dead, &added.program, capture->filter, 1, PCAP_NETMASK_UNKNOWN) != 0 &&
        filters->len == 0)
        refuse_filter(capture->filter, dead);
    pcap_close(dead);
    g_array_append_val(filters, added);
    return &g_array_index(filters, struct link_filter, filters->len - 1).program;
}

struct capture *capture_open_file(const char *path, const char *filter)
{
    char error[PCAP_ERRBUF_SIZE] = "unknown file format";
    struct capture *capture = new_capture(strcmp(path, "-") == 0 ? "standard input" : path, filter);
    FILE *stream = capture->stream = input_open(path);
    pcap_t *pcap = NULL;

    if (ungetc(getc(stream), stream) == PCAPNG_FIRST_BYTE)
        capture->pcapng = pcapng_open(stream);
    else
        pcap = pcap_fopen_offline_with_tstamp_precision(stream, PCAP_TSTAMP_PRECISION_NANO, error);
    if (pcap)
        adopt(capture, pcap);
    else if (!capture->pcapng)
        tool_fail("%s is not a pcap or pcapng capture: %s", capture->name, error);
    return capture;
}

struct capture *capture_open_live(const char *interface, const char *filter, bool promiscuous)
{
    char error[PCAP_ERRBUF_SIZE];
    pcap_t *pcap = pcap_create(interface, error);
    if (!pcap)
        tool_fail("cannot capture on %s: %s", interface, error);
    pcap_set_promisc(pcap, promiscuous);
    pcap_set_timeout(pcap, LIVE_DELAY_MS);
    pcap_set_buffer_size(pcap, LIVE_BUFFER);
    pcap_set_tstamp_precision(pcap, PCAP_TSTAMP_PRECISION_NANO);

    const int status = pcap_activate(pcap);
    if (status == PCAP_ERROR_PERM_DENIED)
        tool_fail("capturing on %s needs root or CAP_NET_RAW; run it with sudo", interface);
    if (status == PCAP_ERROR_NO_SUCH_DEVICE)
        tool_fail("there is no interface %s; 'ip link' lists them, and 'any' means all", interface);
    if (status < 0)
        tool_fail("cannot capture on %s: %s", interface,
                  status == PCAP_ERROR ? pcap_geterr(pcap) : pcap_statustostr(status));
    /* Only the second version of the cooked header names the interface. */
    if (pcap_datalink(pcap) == DLT_LINUX_SLL)
        (void)pcap_set_datalink(pcap, DLT_LINUX_SLL2);
    if (pcap_setnonblock(pcap, 1, error) != 0)
        tool_fail("cannot capture on %s: %s", interface, error);

    struct capture *capture = new_capture(interface, filter);
    adopt(capture, pcap);
    return capture;
}

/* The kernel hands frames over late, so a live capture reads on for a moment after the request. */
static bool must_stop(struct capture *capture)
{
    if (!tool_stopping())
        return false;
    if (capture->drain_until_us == 0)
        capture->drain_until_us = g_get_monotonic_time() + DRAIN_US;
    return capture->stream || g_get_monotonic_time() > capture->drain_until_us;
}

static void wait_for_frames(const struct capture *capture)
{
    struct pollfd ready[] = { { pcap_get_selectable_fd(capture->pcap), POLLIN, 0 },
                              { tool_stop_fd(), POLLIN, 0 } };
    output_flush();
    if (tool_stopping())
        (void)poll(ready, 1, LIVE_DELAY_MS);
    else
        (void)poll(ready, 2, pcap_get_required_select_timeout(capture->pcap) ? LIVE_DELAY_MS : -1);
}

static int next_of_pcapng(struct capture *capture, struct pcapng_frame *next)
{
    int status = 0;
    while (!tool_stopping() && (status = pcapng_next(capture->pcapng, next)) == 1) {
        if (!datagram_knows_link(next->link_type))
            capture->unreadable++;
        else if (!capture->filter || pcap_offline_filter(filter_for(capture, next->link_type),
                                                         &next->header, next->bytes))
            return 1;
    }
    return status == 1 ? 0 : status;
}

static int next_of_libpcap(struct capture *capture, struct pcapng_frame *next)
{
    struct pcap_pkthdr *header = NULL;
    int status = 0;
    while (!must_stop(capture) &&
           (status = pcap_next_ex(capture->pcap, &header, &next->bytes)) == 0)
        wait_for_frames(capture);
    if (status == 1) {
        next->header = *header;
        next->interface = 0;
        next->link_type = pcap_datalink(capture->pcap);
    }
    return status;
}

/* A cooked header has the direction, and in its second version the interface. */
static struct point point_of(const struct pcapng_frame *frame)
{
    enum { V1_DIRECTION_AT = 1, V2_INTERFACE_AT = 4, V2_DIRECTION_AT = 10 };
    const uint8_t *header = frame->bytes;
    const uint64_t in_file = (uint64_t)frame->interface << 41;

    if (frame->link_type == DLT_LINUX_SLL2 && frame->header.caplen > V2_DIRECTION_AT)
        return (struct point){ in_file | (uint64_t)pgm_get32(header + V2_INTERFACE_AT) << 9 |
                                   (header[V2_DIRECTION_AT] + 1U),
                               false };
    if (frame->link_type == DLT_LINUX_SLL && frame->header.caplen > V1_DIRECTION_AT)
        return (struct point){ in_file | (header[V1_DIRECTION_AT] + 1U), true };
    return (struct point){ in_file, false };
}

bool capture_next(struct capture *capture, struct frame *frame)
{
    struct pcapng_frame next;
    const struct pcap_pkthdr *header = &next.header;
    const int status =
        capture->pcapng ? next_of_pcapng(capture, &next) : next_of_libpcap(capture, &next);
    if (status != 1) {
        capture->has_error = status == PCAP_ERROR && !tool_stopping();
        return false;
    }
    /* A damaged file may hold any time; this keeps sums and differences of times in range. */
    const int64_t seconds = (uint32_t)header->ts.tv_sec % (UINT32_C(7) << 29);
    *frame = (struct frame){
        .number = ++capture->frames,
        .time_ns = seconds * NS_PER_SECOND +
                   (int64_t)(uint32_t)header->ts.tv_usec * capture->ns_per_tick % NS_PER_SECOND,
        .link_type = next.link_type,
        .point = point_of(&next),
        .data = { next.bytes, header->caplen, MAX(header->len, header->caplen) },
    };
    return true;
}

static void report_end(const struct capture *capture, bool is_cut)
{
    const char *error = capture->pcap ? pcap_geterr(capture->pcap) : "the file is damaged";
    struct pcap_stat counts;
    if (is_cut)
        tool_error("%s is cut off after frame %" PRIu64 "; all before that was read", capture->name,
                   capture->frames);
    else if (capture->has_error)
        tool_error("cannot read %s after frame %" PRIu64 ": %s", capture->name, capture->frames,
                   error);
    if (capture->unreadable > 0)
        tool_error("%" PRIu64 " frames of %s were skipped: %s", capture->unreadable, capture->name,
                   known_links);
    if (!capture->stream && pcap_stats(capture->pcap, &counts) == 0 && counts.ps_drop > 0)
        tool_error("the capture itself missed %u frames, which look like loss; narrow it with a "
                   "BPF filter",
                   counts.ps_drop);
}

bool capture_close(struct capture *capture, bool report)
{
    const bool is_cut = capture->has_error && capture->stream && feof(capture->stream);
    const bool is_good = !capture->has_error || is_cut;
    if (report)
        report_end(capture, is_cut);
    if (capture->pcap) {
        pcap_close(capture->pcap);
    } else {
        pcapng_free(capture->pcapng);
        (void)fclose(capture->stream);
    }
    for (guint i = 0; i < capture->link_filters->len; i++)
        pcap_freecode(&g_array_index(capture->link_filters, struct link_filter, i).program);
    g_array_unref(capture->link_filters);
    g_free(capture);
    return is_good;
}
