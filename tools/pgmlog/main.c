/* pgmlog: records streams into journals, and reads, checks and plays them. */
#include "config/moment.h"
#include "pgmlog.h"

#include <math.h>
#include <string.h>

static char *from;
static char *to;
static char *count;
static char *topic;
static char *speed;
static char *retain;
static char *sync_interval;
static gboolean follow;
static gboolean raw;
static gboolean json;
static gboolean quiet;

static const GOptionEntry options[] = {
    { "from", 0, 0, G_OPTION_ARG_STRING, &from,
      "Start at this position or time (1234, 09:30, 10min ago)", "PLACE" },
    { "to", 0, 0, G_OPTION_ARG_STRING, &to, "End with this position or time", "PLACE" },
    { "count", 'n', 0, G_OPTION_ARG_STRING, &count, "Stop after N messages", "N" },
    { "topic", 0, 0, G_OPTION_ARG_FILENAME, &topic,
      "cat, play: only messages whose topic starts so", "PREFIX" },
    { "follow", 'f', 0, G_OPTION_ARG_NONE, &follow, "cat, play: at the end, wait for more", NULL },
    { "raw", 0, 0, G_OPTION_ARG_NONE, &raw, "cat: the messages' bytes, with nothing between them",
      NULL },
    { "speed", 0, 0, G_OPTION_ARG_STRING, &speed,
      "play: a multiple of the recorded pace (0.5, 10), or max", "N" },
    { "retain", 0, 0, G_OPTION_ARG_STRING, &retain, "record: keep only this much (10GB, 24h)",
      "LIMIT" },
    { "sync", 0, 0, G_OPTION_ARG_STRING, &sync_interval,
      "record: always, never, or within this time (1s)", "WHEN" },
    { "json", 0, 0, G_OPTION_ARG_NONE, &json, "Print JSON; for cat, an object a line", NULL },
    { "quiet", 'q', 0, G_OPTION_ARG_NONE, &quiet, "record, play: print only trouble", NULL },
    { 0 },
};

static const struct tool_info info = {
    .name = "pgmlog",
    .arguments = "record ENDPOINT DIR | cat DIR | info DIR | verify DIR | play DIR ENDPOINT",
    .summary = "Keeps a stream in a journal, and reads a journal, also while it is being written.\n"
               "  record  keep all that is sent to the endpoint, until it is stopped\n"
               "  cat     print each message as a line\n"
               "  info    say which stream, positions and times it holds\n"
               "  verify  read all of it, and name any damage\n"
               "  play    send its messages again, as a new stream\n"
               "Exit status: 0 all is well, 1 an error, 2 bad usage, 3 messages are missing.",
    .examples = "  pgmlog record 'epgm://eth0;239.192.0.1:7500' prices --retain 24h\n"
                "  pgmlog cat prices --from '10min ago' --follow\n"
                "  pgmlog info prices --json\n"
                "  pgmlog verify prices\n"
                "  pgmlog play prices 'epgm://eth0;239.192.0.2:7500' --speed 10\n",
    .options = options,
};

static const struct command {
    const char *name;
    int (*run)(const struct request *request);
    bool has_endpoint;
    const char *options; /* each between spaces */
} commands[] = {
    { "record", record_stream, true, " count retain sync json quiet " },
    { "cat", print_messages, false, " from to count topic follow raw json quiet " },
    { "info", print_info, false, " json quiet " },
    { "verify", verify_journal, false, " from to json quiet " },
    { "play", play_messages, true, " from to count topic follow speed json quiet " },
};

static const struct command *find_command(const char *name)
{
    for (size_t i = 0; i < G_N_ELEMENTS(commands); i++) {
        if (g_ascii_strcasecmp(name, commands[i].name) == 0)
            return &commands[i];
    }
    tool_usage_error("'%s' is not one of record, cat, info, verify and play", name);
}

static void check_options(const struct command *command)
{
    for (const GOptionEntry *option = options; option->long_name != NULL; option++) {
        const bool is_given = option->arg == G_OPTION_ARG_NONE ? *(gboolean *)option->arg_data
                                                               : *(char **)option->arg_data != NULL;
        g_autofree char *word = g_strconcat(" ", option->long_name, " ", NULL);
        if (is_given && strstr(command->options, word) == NULL)
            tool_usage_error("--%s is not for %s", option->long_name, command->name);
    }
    if (raw && json)
        tool_usage_error("choose one of --raw and --json");
}

/* An endpoint is known by its looks, so the two may come in either order. */
static void read_operands(const struct command *command, char **operands, struct request *request)
{
    for (; *operands != NULL; operands++) {
        const bool is_endpoint = strstr(*operands, "://") != NULL;
        const char **place = is_endpoint ? &request->endpoint : &request->folder;
        if (is_endpoint && !command->has_endpoint)
            tool_usage_error("%s reads a journal's folder, and takes no endpoint", command->name);
        if (*place != NULL && (request->endpoint != NULL || !command->has_endpoint))
            tool_usage_error("'%s' is one too many; %s takes one journal", *operands,
                             command->name);
        *place = *operands;
    }
    if (command->has_endpoint && request->endpoint == NULL)
        tool_usage_error("no endpoint; one is 'epgm://eth0;239.192.0.1:7500', with the quotes");
    if (request->folder == NULL || request->folder[0] == '\0')
        tool_usage_error("say which folder holds the journal");
}

/* Digits, perhaps in groups of three. False for any other text. */
static bool read_number(const char *option, const char *text, uint64_t *number)
{
    if (!g_regex_match_simple("^\\s*\\+?(\\d+|\\d{1,3}([,_' ]\\d{3})+)\\s*$", text, G_REGEX_RAW, 0))
        return false;
    g_autoptr(GString) digits = g_string_new(NULL);
    for (const char *at = text; *at != '\0'; at++) {
        if (g_ascii_isdigit(*at))
            g_string_append_c(digits, *at);
    }
    if (!g_ascii_string_to_unsigned(digits->str, 10, 1, G_MAXINT64, number, NULL))
        tool_usage_error("%s %s is out of range; messages count from 1", option, text);
    return true;
}

static struct bound parse_bound(const char *option, const char *text)
{
    struct bound bound = { 0 };
    if (text == NULL || read_number(option, text, &bound.position) ||
        (text == from && g_ascii_strcasecmp(text, "oldest") == 0))
        return bound;
    uint64_t time_us;
    const char *problem = pgm_parse_moment(text, (uint64_t)g_get_real_time(), &time_us);
    if (problem != NULL)
        tool_usage_error("%s %s is neither a position nor a time: %s", option, text, problem);
    bound.time_ns = CLAMP(time_us, 1, UINT64_MAX / NS_PER_US - 1) * NS_PER_US;
    return bound;
}

static double parse_speed(void)
{
    if (speed == NULL)
        return 1;
    if (g_ascii_strcasecmp(g_strstrip(speed), "max") == 0)
        return 0;
    char *rest;
    const double multiple = g_ascii_strtod(speed, &rest);
    if (!isfinite(multiple) || multiple <= 0 ||
        (*rest != '\0' && g_ascii_strcasecmp(rest, "x") != 0))
        tool_usage_error("--speed %s is not a multiple above 0, such as 0.5 or 10, nor max", speed);
    return multiple;
}

int main(int argc, char **argv)
{
    tool_init(&info, &argc, &argv);
    if (argc < 2)
        tool_usage_error("say record, cat, info, verify or play");
    const struct command *command = find_command(argv[1]);
    check_options(command);
    struct request request = { .retain = retain,
                               .sync = sync_interval,
                               .topic = topic,
                               .from = parse_bound("--from", from),
                               .to = parse_bound("--to", to),
                               .speed = parse_speed(),
                               .follows = follow,
                               .is_raw = raw,
                               .is_json = json,
                               .is_quiet = quiet };
    read_operands(command, argv + 2, &request);
    if (count != NULL && !read_number("--count", count, &request.count))
        tool_usage_error("--count %s is not a number of messages", count);
    if ((request.to.position > 0 && request.to.position < request.from.position) ||
        (request.to.time_ns > 0 && request.to.time_ns < request.from.time_ns))
        tool_usage_error("--to %s comes before --from %s", to, from);
    return tool_finish(command->run(&request));
}
