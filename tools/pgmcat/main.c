/* pgmcat: a file or a pipe to any number of receivers. */
#include "pgmcat.h"

#include "config/options.h"
#include "frame.h"

#include <pgm/ext.h>
#include <stdio.h>
#include <string.h>

static int receivers;
static char *name;
static char *timeout;
static gboolean keep_going;
static gboolean plain;
static gboolean lines;
static char *count;
static char *topic;
static gboolean quiet;
static gboolean help_options;

static const GOptionEntry options[] = {
    { "receivers", 'n', 0, G_OPTION_ARG_INT, &receivers,
      "send: wait for N receivers, and fail unless they get everything", "N" },
    { "name", 0, 0, G_OPTION_ARG_FILENAME, &name,
      "send: name the transfer; recv: take only one of that name", "NAME" },
    { "timeout", 't', 0, G_OPTION_ARG_STRING, &timeout,
      "Wait no longer for a sender, or for --receivers (30s, 5min)", "TIME" },
    { "keep-going", 'k', 0, G_OPTION_ARG_NONE, &keep_going,
      "recv: go on after a gap, and keep what arrived", NULL },
    { "plain", 0, 0, G_OPTION_ARG_NONE, &plain, "Bare messages, to or from another PGM program",
      NULL },
    { "lines", 0, 0, G_OPTION_ARG_NONE, &lines,
      "Each line is a message; recv follows every sender until it is stopped", NULL },
    { "count", 0, 0, G_OPTION_ARG_STRING, &count, "recv --lines: stop after N lines", "N" },
    { "topic", 0, 0, G_OPTION_ARG_FILENAME, &topic,
      "send --lines: label each line, for receivers that have topics=", "NAME" },
    { "quiet", 'q', 0, G_OPTION_ARG_NONE, &quiet, "Print only trouble", NULL },
    { "help-options", 0, 0, G_OPTION_ARG_NONE, &help_options, "List the options of an endpoint",
      NULL },
    { 0 },
};

static const struct tool_info info = {
    .name = "pgmcat",
    .arguments = "send|recv ENDPOINT [FILE]",
    .summary = "Sends a file, or standard input, to any number of receivers. Start those first.\n"
               "Without a rate in the endpoint, it goes as fast as the slowest of them.\n"
               "Exit status: 0 the whole stream, 1 an error, 2 bad usage, 3 incomplete.",
    .examples = "  pgmcat recv 'epgm://eth0;239.192.0.1:7500' disk.img\n"
                "  pgmcat send 'epgm://eth0;239.192.0.1:7500' disk.img --receivers 3\n"
                "  tar -c photos | pgmcat send 'epgm://eth0;239.192.0.1:7500?rate=100Mbit'\n"
                "One of several files in a row:\n"
                "  pgmcat recv 'epgm://eth0;239.192.0.1:7500' --name boot boot.img\n"
                "  pgmcat send 'epgm://eth0;239.192.0.1:7500' --name boot boot.img -n 3\n"
                "Messages from a shell, one a line:\n"
                "  pgmcat recv 'epgm://eth0;239.192.0.1:7500' --lines --count 1\n"
                "  echo hello | pgmcat send 'epgm://eth0;239.192.0.1:7500' --lines\n"
                "From 10.0.0.1, by unicast wherever its multicast does not arrive:\n"
                "  pgmcat recv 'epgm://eth0;239.192.0.1:7500?from=10.0.0.1' disk.img\n"
                "  pgmcat send 'epgm://eth0;239.192.0.1:7500' disk.img -n 3\n",
    .options = options,
};

static bool parse_direction(const char *word)
{
    if (strcmp(word, "recv") == 0 || strcmp(word, "receive") == 0)
        return false;
    if (strcmp(word, "send") != 0)
        tool_usage_error("'%s' is neither send nor recv", word);
    return true;
}

static void check_options(bool sending)
{
    if (receivers < 0)
        tool_usage_error("--receivers %d is not a number of receivers", receivers);
    if (sending && keep_going)
        tool_usage_error("--keep-going is for recv");
    if (!sending && receivers > 0)
        tool_usage_error("--receivers is for send");
    if (name != NULL && (name[0] == '\0' || strlen(name) > FRAME_LONGEST_NAME))
        tool_usage_error("a --name has 1 to %d bytes", FRAME_LONGEST_NAME);
    if (name != NULL && plain)
        tool_usage_error("a --plain stream has no --name");
    if (sending && timeout != NULL && receivers == 0)
        tool_usage_error("a sender's --timeout limits the wait for --receivers, so give that too");
}

static void check_line_options(bool sending)
{
    if (count != NULL && (sending || !lines))
        tool_usage_error("--count is for recv --lines");
    if (topic != NULL && !sending)
        tool_usage_error("--topic is for send; a receiver puts topics=PREFIX in its endpoint");
    if (topic != NULL && !lines)
        tool_usage_error("--topic is for send --lines; a transfer can have a --name");
    if (topic != NULL && (topic[0] == '\0' || strlen(topic) > PGM_MAX_TOPIC))
        tool_usage_error("a --topic has 1 to %d bytes", PGM_MAX_TOPIC);
    if (lines && name != NULL)
        tool_usage_error("--lines sends bare messages, which have no --name");
    if (lines && (plain || keep_going))
        tool_usage_error("--lines already does what %s does: leave that out",
                         plain ? "--plain" : "--keep-going");
}

static uint64_t parse_count(void)
{
    guint64 number = 0;
    if (count != NULL && !g_ascii_string_to_unsigned(count, 10, 1, G_MAXUINT64, &number, NULL))
        tool_usage_error("--count %s is not a number of lines, from 1 up", count);
    return number;
}

int main(int argc, char **argv)
{
    tool_init(&info, &argc, &argv);
    if (help_options) {
        g_autofree char *help = pgm_options_help();
        (void)fputs(help, stdout);
        return tool_finish(TOOL_OK);
    }
    if (argc < 2)
        tool_usage_error("say send or recv, and an endpoint");
    const bool sending = parse_direction(argv[1]);
    if (argc < 3)
        tool_usage_error("no endpoint; one is 'epgm://eth0;239.192.0.1:7500', with the quotes");
    if (argc > 4)
        tool_usage_error("one file at a time, so '%s' is too many; tar can join several", argv[4]);
    check_options(sending);
    check_line_options(sending);

    const struct request request = {
        .endpoint = argv[2],
        .path = argc == 4 && strcmp(argv[3], "-") != 0 ? argv[3] : NULL,
        .name = name,
        .topic = topic,
        .receivers = (unsigned)receivers,
        .timeout_us = timeout != NULL ? tool_parse_time("--timeout", timeout) : 0,
        .keep_going = keep_going,
        .plain = plain || lines,
        .lines = lines,
        .count = parse_count(),
        .quiet = quiet,
    };
    if (lines && !sending)
        return tool_finish(receive_lines(&request));
    const int status = sending ? send_stream(&request) : receive_stream(&request);
    if (status != TOOL_OK)
        tool_end_by_signal();
    return tool_finish(status);
}
