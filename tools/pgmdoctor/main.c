/* pgmdoctor: says why an endpoint does not work, or will not work well. */
#include "probe.h"
#include "survey.h"
#include "tool.h"

#include <pgm/ext.h>
#include <poll.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <unistd.h>

enum { EXIT_WARNINGS = 3, EXIT_PROBLEMS = 4, LABEL_WIDTH = 9, WIDEST = 100 };

static gboolean sends;
static gboolean listens;
static gboolean as_json;
static gboolean is_quiet;
static char *duration_text;
static char **peers;

static const GOptionEntry options[] = {
    { "listen", 'l', 0, G_OPTION_ARG_NONE, &listens, "Be the receiver's end of a probe", NULL },
    { "send", 's', 0, G_OPTION_ARG_NONE, &sends, "Be the source's end of a probe", NULL },
    { "duration", 'd', 0, G_OPTION_ARG_STRING, &duration_text,
      "Time to watch counters (1s), send (5s), or wait for a sender (60s)", "TIME" },
    { "peer", 'p', 0, G_OPTION_ARG_STRING_ARRAY, &peers,
      "Check the route and rp_filter for a source here", "ADDRESS" },
    { "quiet", 'q', 0, G_OPTION_ARG_NONE, &is_quiet, "Print only warnings and problems", NULL },
    { "json", 0, 0, G_OPTION_ARG_NONE, &as_json, "Print the findings as JSON", NULL },
    { 0 },
};

static const struct tool_info info = {
    .name = "pgmdoctor",
    .arguments = "ENDPOINT",
    .summary = "Checks this host for an endpoint, or the path between two hosts, and gives each\n"
               "finding with its cause and its fix. Changes nothing.\n"
               "Exits with 0 if all is well, 3 after warnings and 4 after problems.",
    .examples = "  pgmdoctor 'epgm://eth0;239.192.0.1:7500?rate=500Mbit'\n"
                "  pgmdoctor --listen 'epgm://eth0;239.192.0.1:7500'   on a receiver's host, then\n"
                "  pgmdoctor --send 'epgm://eth0;239.192.0.1:7500'     on the source's\n"
                "  pgmdoctor --send -d 6min 'epgm://eth0;239.192.0.1:7500'\n"
                "                                 finds traffic that stops after minutes\n",
    .options = options,
};

static gint64 parse_duration(void)
{
    const gint64 least = sends ? G_USEC_PER_SEC : 0;
    gint64 duration_us = G_USEC_PER_SEC;

    if (duration_text)
        duration_us = tool_parse_time("--duration", duration_text);
    else if (sends || listens)
        duration_us *= sends ? 5 : 60;
    if (duration_us < least || duration_us > (gint64)PROBE_MOST_ROUNDS * PROBE_ROUND_US)
        tool_usage_error("--duration %s: give a time from %ds to 1h", duration_text, sends);
    return duration_us;
}

static void add_peers(patient *self)
{
    for (char **text = peers; text && *text; text++) {
        pgm_addr peer;
        if (!pgm_addr_parse(*text, &peer) || peer.family != self->family ||
            pgm_addr_is_multicast(&peer))
            tool_usage_error("--peer %s: give a host's %s address, in numbers", *text,
                             self->family == AF_INET ? "IPv4" : "IPv6");
        patient_add_peer(self, &peer);
    }
}

static void watch_for(patient *self, gint64 duration_us)
{
    const gint64 end_us = g_get_monotonic_time() + duration_us;

    for (gint64 left = duration_us; left > 0 && !tool_stopping();
         left = end_us - g_get_monotonic_time()) {
        poll(&(struct pollfd){ tool_stop_fd(), POLLIN, 0 }, 1,
             (int)((MIN(left, SURVEY_STEP_US) + 999) / 1000));
        survey_read(self->survey);
    }
}

/* The drop counters are read around the probe, so they take in its packets. */
static void examine(patient *self, gint64 duration_us)
{
    check_interface(self);
    bool is_usable = findings_worst(self->findings) < SEVERITY_PROBLEM;
    check_groups(self);
    check_limits(self);
    check_key_file(self);
    if (!self->has_interface)
        return;
    check_device(self);

    /* A probe gives up the privileges that reading sockets may take. Otherwise they are read last,
     * so that a stream that began meanwhile does not seem to be dropped. */
    const bool is_probing = is_usable && (sends || listens);
    if (is_probing)
        check_sockets(self, true);
    if (is_usable && !sends && (!self->config.unicast || listens))
        survey_begin(self, listens || (duration_us > 0 && has_deaf_socket(self)));
    const drop_counters before = read_drop_counters(self);
    if (is_probing)
        (sends ? probe_send : probe_listen)(self, duration_us);
    else if (is_usable)
        watch_for(self, duration_us);
    const drop_counters after = read_drop_counters(self);
    if (!is_probing)
        check_sockets(self, false);

    survey_add_peers(self);
    check_routes(self, &before, &after);
    drop_explained(self);
    if (is_usable && !sends)
        judge_survey(self, listens ? findings_find(self->findings, "nothing-arrives") : self->deaf,
                     &after);
    survey_end(self);
    check_drops(self, &before, &after);
}

static void print_wrapped(const char *label, const char *colour, const char *text)
{
    struct winsize size = { 0 };
    bool is_terminal = ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0;
    bool is_coloured =
        is_terminal && colour && !g_getenv("NO_COLOR") && g_strcmp0(g_getenv("TERM"), "dumb") != 0;
    g_auto(GStrv) lines =
        wrap_text(text, is_terminal ? MIN(size.ws_col, WIDEST) - LABEL_WIDTH : G_MAXINT);

    for (char **line = lines; *line; line++)
        printf("%s%-*s%s%s\n", is_coloured ? colour : "", LABEL_WIDTH, line == lines ? label : "",
               is_coloured ? "\033[0m" : "", *line);
}

static void print_finding(const finding *found)
{
    static const char *const colours[] = { "\033[32m", "\033[36m", "\033[1;33m", "\033[1;31m" };
    g_autofree char *named = g_strdup_printf("%s [%s]", found->summary, found->id);

    if (found->severity >= SEVERITY_WARNING)
        putchar('\n');
    print_wrapped(severity_name(found->severity), colours[found->severity],
                  found->severity == SEVERITY_OK ? found->summary : named);
    if (found->cause)
        print_wrapped("  cause", NULL, found->cause);
    if (found->fix) /* never broken, so that it can be copied */
        printf("%-*s%s\n", LABEL_WIDTH, "  fix", found->fix);
}

/* The worst come last, next to the prompt. */
static void print_text(const patient *self)
{
    unsigned counts[SEVERITY_PROBLEM + 1] = { 0 };

    for (unsigned level = is_quiet ? SEVERITY_WARNING : SEVERITY_OK; level <= SEVERITY_PROBLEM;
         level++) {
        for (guint i = 0; i < self->findings->len; i++) {
            const finding *found = self->findings->pdata[i];
            if (found->severity == level) {
                print_finding(found);
                counts[level]++;
            }
        }
    }
    unsigned problems = counts[SEVERITY_PROBLEM];
    unsigned warnings = counts[SEVERITY_WARNING];
    if (problems + warnings > 0)
        printf("\n%u problem%s, %u warning%s.\n", problems, problems == 1 ? "" : "s", warnings,
               warnings == 1 ? "" : "s");
    else if (!is_quiet && !sends && !listens &&
             (findings_find(self->findings, "nothing-heard") ||
              findings_find(self->findings, "heard-elsewhere")))
        printf("\nThis host's settings are sound, but nothing is heard on the endpoint.\n");
    else if (!is_quiet && pgm_config_is_local(&self->config))
        printf("\nNothing is wrong with this host.\n");
    else if (!is_quiet && (sends || listens))
        printf("\nNothing is wrong with this host or the path.\n");
    else if (!is_quiet)
        printf("\nNothing is wrong with this host. To test the path and firewalls, run with "
               "--listen\non a receiver's host, then with --send on the source's.\n");
}

static void print_json(const patient *self)
{
    tool_json *json = tool_json_new();

    tool_json_count(json, "version", 1);
    tool_json_text(json, "endpoint", self->text);
    tool_json_text(json, "health", severity_name(findings_worst(self->findings)));
    findings_add_to_json(json, self->findings);
    tool_json_print(json);
}

int main(int argc, char **argv)
{
    static const int statuses[] = { TOOL_OK, TOOL_OK, EXIT_WARNINGS, EXIT_PROBLEMS };
    patient self;

    tool_init(&info, &argc, &argv);
    if (argc != 2)
        tool_usage_error("give one endpoint, in quotes, such as 'epgm://eth0;239.192.0.1:7500'");
    if (sends && listens)
        tool_usage_error("--send and --listen are for two different hosts");
    gint64 duration_us = parse_duration();
    patient_init(&self, argv[1], (listens ? 0 : PGM_SENDER) | (sends ? 0 : PGM_RECEIVER));
    if ((sends || listens) && self.config.unicast && !self.config.tries_multicast)
        tool_usage_error("the probe tests multicast, and this endpoint uses unicast");
    if (listens && self.config.tries_multicast) /* no fallback may hide the group's silence */
        self.config.unicast = self.config.tries_multicast = false;
    const bool is_local = pgm_config_is_local(&self.config);
    if (is_local && (sends || listens || peers))
        tool_usage_error("--send, --listen and --peer test a network, and ipc:// has none");
    add_peers(&self);

    tool_catch_signals();
    (is_local ? check_local : examine)(&self, duration_us);
    (as_json ? print_json : print_text)(&self);
    int status = statuses[findings_worst(self.findings)];
    patient_clear(&self);
    return tool_finish(status);
}
