#include "capture.h"

#include "datagram.h"
#include "input.h"
#include "output.h"
#include "tool.h"

#include <inttypes.h>
#include <pcap/pcap.h>
#include <poll.h>
#include <string.h>

enum { LIVE_BUFFER = 64 << 20, LIVE_DELAY_MS = 20, DRAIN_US = 5 * LIVE_DELAY_MS * 1000 };

struct capture {
    pcap_t *pcap;
    const char *name;
    int link_type;
    int ns_per_tick;
    bool is_live;
    bool has_error;
    uint64_t frames;
    int64_t drain_until_us;
};

static struct capture *adopt(pcap_t *pcap, const char *name, const char *filter)
{
    const int link_type = pcap_datalink(pcap);
    if (!datagram_knows_link(link_type))
        tool_fail("%s has the link type %s; only Ethernet, Linux cooked, loopback and raw IP "
                  "can be read",
                  name, pcap_datalink_val_to_description_or_dlt(link_type));
    if (filter) {
        struct bpf_program program;
        if (pcap_compile(pcap, &program, filter, 1, PCAP_NETMASK_UNKNOWN) != 0 ||
            pcap_setfilter(pcap, &program) != 0)
            tool_usage_error("bad BPF filter '%s': %s", filter, pcap_geterr(pcap));
        pcap_freecode(&program);
    }
    struct capture *capture = g_new0(struct capture, 1);
    capture->pcap = pcap;
    capture->name = name;
    capture->link_type = link_type;
    capture->ns_per_tick = pcap_get_tstamp_precision(pcap) == PCAP_TSTAMP_PRECISION_NANO ? 1 : 1000;
    return capture;
}

struct capture *capture_open_file(const char *path, const char *filter)
{
    char error[PCAP_ERRBUF_SIZE];
    const char *name = strcmp(path, "-") == 0 ? "standard input" : path;
    pcap_t *pcap = pcap_fopen_offline_with_tstamp_precision(input_open(path),
                                                            PCAP_TSTAMP_PRECISION_NANO, error);
    if (!pcap)
        tool_fail("%s is not a pcap or pcapng capture: %s", name, error);
    return adopt(pcap, name, filter);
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
    if (pcap_setnonblock(pcap, 1, error) != 0)
        tool_fail("cannot capture on %s: %s", interface, error);

    struct capture *capture = adopt(pcap, interface, filter);
    capture->is_live = true;
    return capture;
}

/* The kernel hands frames over late, so a live capture reads on for a moment after the request. */
static bool must_stop(struct capture *capture)
{
    if (!tool_stopping())
        return false;
    if (capture->drain_until_us == 0)
        capture->drain_until_us = g_get_monotonic_time() + DRAIN_US;
    return !capture->is_live || g_get_monotonic_time() > capture->drain_until_us;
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

bool capture_next(struct capture *capture, struct frame *frame)
{
    struct pcap_pkthdr *header = NULL;
    const u_char *bytes = NULL;
    int status = 0;
    while (!must_stop(capture) && (status = pcap_next_ex(capture->pcap, &header, &bytes)) == 0)
        wait_for_frames(capture);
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
        .link_type = capture->link_type,
        .data = { bytes, header->caplen, MAX(header->len, header->caplen) },
    };
    return true;
}

static void report_end(const struct capture *capture, bool is_cut)
{
    const char *error = pcap_geterr(capture->pcap);
    struct pcap_stat counts;
    if (is_cut)
        tool_error("%s is cut off after frame %" PRIu64 "; all before that was read", capture->name,
                   capture->frames);
    else if (capture->has_error)
        tool_error("cannot read %s after frame %" PRIu64 ": %s%s", capture->name, capture->frames,
                   error,
                   strstr(error, "first interface")
                       ? "; take one interface with: tshark -r FILE -Y frame.interface_id==0 "
                         "-F pcap -w OUT"
                       : "");
    if (capture->is_live && pcap_stats(capture->pcap, &counts) == 0 && counts.ps_drop > 0)
        tool_error("the capture itself missed %u frames, which look like loss; narrow it with a "
                   "BPF filter",
                   counts.ps_drop);
}

bool capture_close(struct capture *capture, bool report)
{
    const bool is_cut = capture->has_error && !capture->is_live && feof(pcap_file(capture->pcap));
    const bool is_good = !capture->has_error || is_cut;
    if (report)
        report_end(capture, is_cut);
    pcap_close(capture->pcap);
    g_free(capture);
    return is_good;
}
