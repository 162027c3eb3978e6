/* pgmdump: decodes and analyses PGM traffic, live or from a capture. */
#include "compare.h"
#include "listing.h"
#include "output.h"
#include "summary.h"
#include "svg.h"
#include "tool.h"
#include "unsealing.h"

#include <errno.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

enum { STATUS_VANISHED = 3 };

static struct {
    char **files;
    char **interfaces;
    char *svg;
    char *count;
    char *key_file;
    gboolean json;
    gboolean payload;
    gboolean summary;
    gboolean compare;
    gboolean not_promiscuous;
    struct filter_texts filter;
} given;

static const GOptionEntry options[] = {
    { "read", 'r', 0, G_OPTION_ARG_FILENAME_ARRAY, &given.files,
      "Read pcap or pcapng, plain or gzip; - is standard input", "FILE" },
    { "interface", 'i', 0, G_OPTION_ARG_STRING_ARRAY, &given.interfaces,
      "Capture live; 'any' is all interfaces", "NAME" },
    { "no-promiscuous", 'p', 0, G_OPTION_ARG_NONE, &given.not_promiscuous,
      "Capture only what this host would receive", NULL },
    { "json", 0, 0, G_OPTION_ARG_NONE, &given.json, "Print one JSON object a line", NULL },
    { "payload", 'x', 0, G_OPTION_ARG_NONE, &given.payload, "Print payloads in hexadecimal", NULL },
    { "summary", 0, 0, G_OPTION_ARG_NONE, &given.summary,
      "Print each source's rate, gaps, repairs and NAKs", NULL },
    { "svg", 0, 0, G_OPTION_ARG_FILENAME, &given.svg, "Draw sequence numbers against time",
      "FILE" },
    { "compare", 0, 0, G_OPTION_ARG_NONE, &given.compare,
      "Say what vanished between captures A (nearer the source) and B", NULL },
    { "source", 0, 0, G_OPTION_ARG_STRING_ARRAY, &given.filter.sources,
      "Only sources with these addresses, TSIs or GSIs", "LIST" },
    { "type", 0, 0, G_OPTION_ARG_STRING_ARRAY, &given.filter.types,
      "Only these packet types, such as NAK,NCF,RDATA", "LIST" },
    { "port", 0, 0, G_OPTION_ARG_STRING_ARRAY, &given.filter.ports,
      "Only these PGM or UDP destination ports", "LIST" },
    { "since", 0, 0, G_OPTION_ARG_STRING, &given.filter.since,
      "Only from this long after the first frame", "TIME" },
    { "until", 0, 0, G_OPTION_ARG_STRING, &given.filter.until,
      "Only up to this long after the first frame", "TIME" },
    { "count", 'c', 0, G_OPTION_ARG_STRING, &given.count, "Stop after this many packets", "N" },
    { "key-file", 0, 0, G_OPTION_ARG_FILENAME, &given.key_file,
      "Open sealed packets with the keys in this file", "PATH" },
    { "udp-port", 0, 0, G_OPTION_ARG_STRING_ARRAY, &given.filter.udp_ports,
      "Take all that goes to these UDP ports as PGM, however damaged", "LIST" },
    { 0 },
};

static const struct tool_info info = {
    .name = "pgmdump",
    .arguments = "{-r FILE | -i NAME | --compare A B} [BPF FILTER]",
    .summary = "Decodes and analyses PGM, over IP or on any UDP port.",
    .examples = "  sudo pgmdump -i eth0 --type NAK,RDATA\n"
                "  pgmdump -r feed.pcapng.gz --summary --svg feed.svg\n"
                "  pgmdump -r feed.pcap --json host 239.192.0.1\n"
                "  ssh sender sudo tcpdump -U -w - udp | pgmdump -r -\n"
                "  pgmdump --compare sender.pcap receiver.pcap\n",
    .options = options,
};

static guint length_of(char **list)
{
    return list ? g_strv_length(list) : 0;
}

static void check_usage(int operands, char **argv)
{
    const guint inputs = length_of(given.files) + length_of(given.interfaces) + !!given.compare;
    const bool analyses = given.summary || given.svg || given.compare;
    if (inputs == 0 && operands > 0 && g_file_test(argv[1], G_FILE_TEST_IS_REGULAR))
        tool_usage_error("to read a capture, write -r %s", argv[1]);
    if (inputs != 1)
        tool_usage_error("give one of -r FILE, -i INTERFACE and --compare A B");
    if (given.compare && operands < SIDES)
        tool_usage_error("--compare needs two captures, the one nearer the source first");
    if (given.compare &&
        (given.summary || given.svg || given.count || given.filter.since || given.filter.until))
        tool_usage_error(
            "--compare does not go with --summary, --svg, --count, --since or --until");
    if (analyses && given.filter.types)
        tool_usage_error("--type is for listing packets; analysis would take the rest as lost");
    if (analyses && given.payload)
        tool_usage_error("--payload is for listing packets");
    if (given.summary && g_strcmp0(given.svg, "-") == 0)
        tool_usage_error("--summary and --svg - would share standard output; name a file");
}

static uint64_t read_count(void)
{
    guint64 count = UINT64_MAX;
    if (given.count && !g_ascii_string_to_unsigned(given.count, 10, 1, UINT64_MAX, &count, NULL))
        tool_usage_error("--count '%s' is not a number from 1 up", given.count);
    return count;
}

/* NULL stands for standard output. */
static FILE *open_svg(void)
{
    if (!given.svg || strcmp(given.svg, "-") == 0)
        return NULL;
    struct stat input;
    struct stat output;
    if (given.files && stat(given.svg, &output) == 0 &&
        (strcmp(*given.files, "-") == 0 ? fstat(STDIN_FILENO, &input)
                                        : stat(*given.files, &input)) == 0 &&
        input.st_dev == output.st_dev && input.st_ino == output.st_ino)
        tool_usage_error("--svg %s would overwrite the capture", given.svg);
    FILE *file = fopen(given.svg, "we");
    if (!file)
        tool_fail("cannot write %s: %s", given.svg, g_strerror(errno));
    return file;
}

static bool write_svg(FILE *file, const struct sources *sources, int64_t origin_ns)
{
    g_autofree char *svg = svg_draw(sources, origin_ns);
    if (!file) {
        output_text(svg);
        return true;
    }
    const bool is_written = fputs(svg, file) >= 0;
    if (fclose(file) == 0 && is_written)
        return true;
    tool_error("cannot write %s: %s", given.svg, g_strerror(errno));
    return false;
}

static void explain_silence(const struct reader_totals *totals)
{
    if (totals->packets == 0)
        tool_error("no PGM in %" PRIu64 " frames%s", totals->frames,
                   totals->frames > 0 ? "; to see damaged packets, name their --udp-port" : "");
    else if (totals->selected == 0 && totals->elsewhere.family != AF_UNSPEC)
        tool_error("none of the %" PRIu64
                   " PGM packets passes the filters; PGM is heard on %s, with "
                   "PGM port %u",
                   totals->packets, address_label(&totals->elsewhere).text, totals->elsewhere_port);
    else if (totals->selected == 0)
        tool_error("none of the %" PRIu64 " PGM packets passes the filters", totals->packets);
}

static int dump(const struct filter *filter, const char *bpf)
{
    uint64_t left = read_count();
    struct reader *reader =
        reader_new(given.files ? capture_open_file(*given.files, bpf)
                               : capture_open_live(*given.interfaces, bpf, !given.not_promiscuous),
                   filter);
    FILE *svg = open_svg();
    tool_drop_privileges();
    if (given.interfaces)
        tool_error("listening on %s; Ctrl-C ends it", *given.interfaces);

    struct sources *sources = given.summary || given.svg ? sources_new(given.svg) : NULL;
    const struct record *record = NULL;
    for (; left > 0 && !output_has_failed() && (record = reader_next(reader)); left--) {
        if (sources)
            sources_add(sources, record);
        else if (!record->is_inferred)
            listing_print(record, given.payload);
    }

    const struct reader_totals *totals = reader_totals(reader);
    bool is_good = true;
    if (sources) {
        sources_finish(sources, totals->first_ns +
                                    MIN(totals->last_ns - totals->first_ns, filter->until_ns));
        if (given.summary)
            summary_print(sources);
        is_good = !given.svg || write_svg(svg, sources, totals->first_ns);
        sources_free(sources);
    }
    output_flush();
    explain_silence(totals);
    return reader_close(reader, true) && is_good ? TOOL_OK : TOOL_FAILED;
}

static int compare(char *const names[SIDES], const struct filter *filter, const char *bpf)
{
    struct reader *first[SIDES];
    struct reader *second[SIDES];
    for (int side = 0; side < SIDES; side++) {
        struct stat status;
        if (strcmp(names[side], "-") == 0 ||
            (stat(names[side], &status) == 0 && S_ISFIFO(status.st_mode)))
            tool_usage_error("--compare reads each capture twice, so %s must be a file, not a pipe",
                             names[side]);
        first[side] = reader_new(capture_open_file(names[side], bpf), filter);
        second[side] = reader_new(capture_open_file(names[side], bpf), filter);
    }
    tool_drop_privileges();

    struct comparison comparison = { 0 };
    int status = TOOL_FAILED;
    const bool is_aligned = compare_align(first, &comparison);
    if (is_aligned) {
        compare_match(second, &comparison);
        if (!tool_stopping())
            status = compare_report(&comparison, names) ? STATUS_VANISHED : TOOL_OK;
        g_ptr_array_unref(comparison.flows);
    } else if (!tool_stopping()) {
        tool_error("no data or SPM is in both %s (%" PRIu64 " PGM packets) and %s (%" PRIu64
                   "): either nothing gets from one point to the other, or they were not "
                   "captured at the same time",
                   names[SIDE_A], reader_totals(first[SIDE_A])->selected, names[SIDE_B],
                   reader_totals(first[SIDE_B])->selected);
    }
    output_flush();
    for (int side = 0; side < SIDES; side++) {
        reader_close(first[side], !is_aligned);
        if (!reader_close(second[side], is_aligned))
            status = TOOL_FAILED;
    }
    return status;
}

int main(int argc, char **argv)
{
    tool_init(&info, &argc, &argv);
    check_usage(argc - 1, argv);
    output_use_json(given.json);
    if (given.key_file)
        unsealing_use_key_file(given.key_file);
    struct filter *filter = filter_new(&given.filter);
    const int bpf_at = given.compare ? 1 + SIDES : 1;
    g_autofree char *bpf = bpf_at < argc ? g_strjoinv(" ", argv + bpf_at) : NULL;
    tzset(); /* while the zone file can surely be read */

    tool_catch_signals();
    const int status =
        output_finish(given.compare ? compare(argv + 1, filter, bpf) : dump(filter, bpf));
    filter_free(filter);
    if (!given.interfaces && tool_stopping() != SIGPIPE)
        tool_end_by_signal();
    return status;
}
