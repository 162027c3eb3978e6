/* The flags that describe a scenario, in one table. */
#include "scenario/scenario.h"

#include "config/values.h"

#define LONGEST_TIME (SIM_SECOND * 3600 * 24 * 30)

enum { SOURCES = 1, RECEIVERS = 2, NODES = SOURCES | RECEIVERS, WORLD = 4, LATER = 8 };
enum { CHANGEABLE = 16 }; /* --at can set it */
enum { MAX_BURST = 1000000 };
enum kind {
    SWITCH,
    UNLESS, /* on or off, for a field that is true when it is off */
    COUNT,
    TIME,
    SIZE,
    RATE,
    SHARE,
    MEAN,
    SIZES,
    TIMES,
    API,
    TCP,
    OPTIONS,
    FOR,
    AT
};

static const char *const placeholders[] = {
    [UNLESS] = "on|off",
    [COUNT] = "N",
    [TIME] = "TIME",
    [SIZE] = "SIZE",
    [RATE] = "RATE",
    [SHARE] = "PERCENT",
    [MEAN] = "N",
    [SIZES] = "SIZE[-SIZE]",
    [TIMES] = "TIME[-TIME]",
    [API] = "STYLE",
    [TCP] = "cubic|bbr",
    [OPTIONS] = "KEY=VALUE&...",
    [FOR] = "WHO:FLAG=VALUE",
    [AT] = "TIME[+TIME]:WHO:FAULT",
};

typedef struct flag {
    const char *name;
    unsigned scope;
    enum kind kind;
    size_t offset;
    const char *help;
} flag;

#define OF_WORLD(field) offsetof(scenario, field)
#define OF_NODE(field) offsetof(node_plan, field)

static const flag flags[] = {
    { "receivers", WORLD, COUNT, OF_WORLD(receivers), "Receivers, each on its own host (10)" },
    { "sources", WORLD, COUNT, OF_WORLD(sources), "Sources, likewise (1)" },
    { "options", NODES, OPTIONS, OF_NODE(options), "Socket options, as in an endpoint" },
    { "messages", SOURCES, COUNT, OF_NODE(messages), "Messages from each source (1000)" },
    { "until", SOURCES, TIME, OF_NODE(until), "Send until this time, in place of --messages" },
    { "size", SOURCES, SIZES, OF_NODE(size), "Size of a message, or a range (1400)" },
    { "interval", SOURCES, TIMES, OF_NODE(interval), "Time between messages (0: flat out)" },
    { "loss", RECEIVERS | CHANGEABLE, SHARE, OF_NODE(loss), "Loss at each receiver, on its own" },
    { "shared-loss", SOURCES | CHANGEABLE, SHARE, OF_NODE(shared_loss),
      "Loss that all receivers share" },
    { "return-loss", RECEIVERS | CHANGEABLE, SHARE, OF_NODE(return_loss),
      "Loss of NAKs and other feedback" },
    { "burst", NODES | CHANGEABLE, MEAN, OF_NODE(burst),
      "Mean length of a run of losses (independent)" },
    { "delay", RECEIVERS | CHANGEABLE, TIME, OF_NODE(delay), "Delay each way (100us)" },
    { "jitter", RECEIVERS | CHANGEABLE, TIME, OF_NODE(jitter),
      "Up to this much more delay, in order" },
    { "reorder", RECEIVERS, SHARE, OF_NODE(reorder), "Packets held back by up to 1 ms" },
    { "duplicate", RECEIVERS, SHARE, OF_NODE(duplicate), "Packets that arrive twice" },
    { "corrupt", RECEIVERS, SHARE, OF_NODE(corrupt), "Packets with a flipped bit" },
    { "bottleneck", SOURCES | CHANGEABLE, RATE, OF_NODE(bottleneck),
      "Rate of the link from a source" },
    { "card", SOURCES, RATE, OF_NODE(card), "Rate at which its send buffer drains (10Gbit)" },
    { "bandwidth", RECEIVERS | CHANGEABLE, RATE, OF_NODE(bandwidth),
      "Rate of the link to a receiver" },
    { "policer", RECEIVERS | CHANGEABLE, RATE, OF_NODE(policer),
      "Rate above which that link drops, with no queue" },
    { "policer-burst", RECEIVERS, SIZE, OF_NODE(policer_burst), "What it lets by at once (64KiB)" },
    { "tcp", RECEIVERS, TCP, OF_NODE(tcp), "A TCP flow to a receiver from the host of s1" },
    { "tcp-start", RECEIVERS, TIME, OF_NODE(tcp_start), "When that flow starts (0)" },
    { "port-mtu", RECEIVERS, SIZE, OF_NODE(port_mtu), "Largest packet that gets through to it" },
    { "queue", NODES | CHANGEABLE, SIZE, OF_NODE(queue), "Queue in front of those links (256KiB)" },
    { "buffer", RECEIVERS, SIZE, OF_NODE(buffer), "Largest kernel receive buffer (no limit)" },
    { "read-time", RECEIVERS, TIME, OF_NODE(read_time), "Time that a reader spends on a message" },
    { "skip-at", RECEIVERS, TIME, OF_NODE(skip_at),
      "Lag at which a reader skips its backlog (never)" },
    { "multicast", NODES, UNLESS, OF_NODE(lacks_multicast),
      "Whether multicast passes a host's links (on)" },
    { "start", NODES, TIME, OF_NODE(start), "When a socket opens (receivers 0, sources 10ms)" },
    { "idle", SOURCES, TIME, OF_NODE(idle), "Time from opening to the first message (0)" },
    { "hold", SOURCES, TIME, OF_NODE(hold), "Time from the last message to closing (0)" },
    { "api", NODES, API, OF_NODE(api), "poll (default), blocking, classic or classic-blocking" },
    { "no-buffer", NODES, SHARE, OF_NODE(no_buffer), "Sends that fail with ENOBUFS" },
    { "early-wake", NODES, SHARE, OF_NODE(early_wake), "Waits that a signal cuts short" },
    { "for", LATER, FOR, 0, "Set a flag for some: s, r, s1, r3 or r2-5" },
    { "at", LATER, AT, 0,
      "cut, cut1, cut2, mute, no-multicast, down, freeze, stall, kill, restart or abort, for a "
      "time; or a link's FLAG=VALUE" },
    { "measure", WORLD, TIME, OF_WORLD(measure),
      "Report shares, queues and feedback from this time on" },
    { "timeline", WORLD, TIME, OF_WORLD(timeline), "Report them for each step of this length too" },
    { "ipv6", WORLD, SWITCH, OF_WORLD(is_ipv6), "Use IPv6" },
    { "raw", WORLD, SWITCH, OF_WORLD(is_raw), "Use raw IP in place of UDP (not with classic)" },
    { "seal", WORLD, SWITCH, OF_WORLD(is_sealed), "Give every socket the same key" },
    { "intruder", WORLD, SWITCH, OF_WORLD(has_intruder),
      "The same, and add a host that records, alters, reorders and injects" },
    { "seed", WORLD, COUNT, OF_WORLD(seed), "Seed of all chance (1)" },
    { "expect-all", WORLD, SWITCH, OF_WORLD(expects_all), "Fail if a message is not delivered" },
    { "judge", WORLD, SWITCH, OF_WORLD(is_judged),
      "Fail on a needless loss, delay or repair, or a wrong cause" },
    { "patience", WORLD, TIME, OF_WORLD(patience), "Time without progress that is a stall (6min)" },
    { "trace", WORLD, SWITCH, OF_WORLD(is_traced),
      "Print each packet and event on standard error" },
};

static const char *const switch_names[] = { "off", "on", NULL };
static const char *const api_names[] = { "poll", "blocking", "classic", "classic-blocking", NULL };
static const char *const tcp_names[] = { "none", "cubic", "bbr", NULL };
static const char *const action_names[] = { "cut",          "cut1",    "cut2",   "mute",
                                            "no-multicast", "down",    "freeze", "stall",
                                            "kill",         "restart", "abort",  NULL };

void scenario_add_options(GArray *entries, GOptionArgFunc callback)
{
    for (size_t i = 0; i < G_N_ELEMENTS(flags); i++) {
        const GOptionEntry entry = {
            .long_name = flags[i].name,
            .flags = flags[i].kind == SWITCH ? G_OPTION_FLAG_NO_ARG : G_OPTION_FLAG_FILENAME,
            .arg = G_OPTION_ARG_CALLBACK,
            .arg_data = (gpointer)callback,
            .description = flags[i].help,
            .arg_description = placeholders[flags[i].kind],
        };
        g_array_append_val(entries, entry);
    }
}

static const flag *find_flag(const char *name)
{
    for (size_t i = 0; i < G_N_ELEMENTS(flags); i++)
        if (g_ascii_strcasecmp(flags[i].name, name) == 0)
            return &flags[i];
    return NULL;
}

static int find_name(const char *const *names, const char *text)
{
    for (int i = 0; names[i]; i++)
        if (g_ascii_strcasecmp(names[i], text) == 0)
            return i;
    return -1;
}

/* Each parser returns NULL, or a static sentence that says what would be right. */
typedef const char *parser(const char *text, uint64_t *value);

static const char *parse_time(const char *text, uint64_t *value)
{
    const char *problem = pgm_parse_time(text, value);
    return problem || *value <= LONGEST_TIME ? problem : "the longest time is 30 days";
}

static const char *parse_message_size(const char *text, uint64_t *value)
{
    const char *problem = pgm_parse_size(text, value);
    return problem || *value <= PGM_MAX_MESSAGE ? problem : "the largest message is 16MiB";
}

static const char *parse_range(const char *text, parser *parse, range *value)
{
    const char *dash = *text ? strchr(text + 1, '-') : NULL;
    char *least = dash ? g_strndup(text, (gsize)(dash - text)) : g_strdup(text);
    const char *problem = parse(least, &value->least);
    g_free(least);
    if (!problem)
        problem = parse(dash ? dash + 1 : text, &value->most);
    return problem || value->least <= value->most ? problem : "put the smaller value first";
}

static const char *parse_real(const char *text, enum kind kind, double *value)
{
    uint64_t number = 0;
    const char *problem = (kind == SHARE ? pgm_parse_share : pgm_parse_count)(text, &number);
    *value = kind == SHARE ? (double)number / 1e6 : (double)number;
    return problem || number <= MAX_BURST ? problem : "the longest mean run is 1000000";
}

static void add_options(scenario *plan, const char **options, const char *more)
{
    char *joined = g_strconcat(*options, **options && *more ? "&" : "", more, NULL);
    *options = g_string_chunk_insert_const(plan->strings, joined);
    g_free(joined);
}

static const char *set_number(void *field, enum kind kind, const char *text)
{
    switch (kind) {
    case COUNT:
        return pgm_parse_count(text, field);
    case TIME:
        return parse_time(text, field);
    case SIZE:
        return pgm_parse_size(text, field);
    case RATE:
        return pgm_parse_rate(text, field);
    default:
        return parse_real(text, kind, field);
    }
}

static const char *set_field(scenario *plan, void *owner, const flag *entry, const char *text)
{
    void *field = (char *)owner + entry->offset;
    switch (entry->kind) {
    case SWITCH:
        *(bool *)field = true;
        return NULL;
    case UNLESS:
        *(bool *)field = find_name(switch_names, text) == 0;
        return find_name(switch_names, text) < 0 ? "choose on or off" : NULL;
    case SIZES:
        return parse_range(text, parse_message_size, field);
    case TIMES:
        return parse_range(text, parse_time, field);
    case API:
        if (find_name(api_names, text) < 0)
            return "choose poll, blocking, classic or classic-blocking";
        *(enum api *)field = (enum api)find_name(api_names, text);
        return NULL;
    case TCP:
        if (find_name(tcp_names, text) < 0)
            return "choose cubic, bbr or none";
        *(enum sim_tcp_kind *)field = (enum sim_tcp_kind)find_name(tcp_names, text);
        return NULL;
    case OPTIONS:
        add_options(plan, field, text);
        return NULL;
    default:
        return set_number(field, entry->kind, text);
    }
}

static const char *set_nodes(scenario *plan, unsigned first, unsigned count, const flag *entry,
                             const char *text)
{
    for (unsigned i = first; i < first + count; i++) {
        const char *problem = set_field(plan, &plan->nodes[i], entry, text);
        if (problem)
            return problem;
        if (plan->nodes[i].messages > MAX_MESSAGES)
            return "a source sends at most 100000000 messages";
    }
    return NULL;
}

static const char *parse_who(const scenario *plan, const char *text, fault *who, unsigned *scope)
{
    const char role = g_ascii_tolower(*text);
    const uint64_t available = role == 's' ? plan->sources : plan->receivers;
    range numbers = { 1, available };
    if ((role != 's' && role != 'r') ||
        (text[1] && parse_range(text + 1, pgm_parse_count, &numbers)))
        return "say who as s (all sources), r (all receivers), s1, r3 or r2-5";
    if (numbers.least == 0 || numbers.most > available)
        return "there is no such source or receiver; they count from 1";
    *scope = role == 's' ? SOURCES : RECEIVERS;
    who->first_node = (unsigned)((role == 's' ? 0 : plan->sources) + numbers.least - 1);
    who->node_count = (unsigned)(numbers.most - numbers.least + 1);
    return NULL;
}

/* Cuts text at its first `mark` and returns what follows, or NULL. Trims both. */
static char *cut_at(char *text, char mark)
{
    char *rest = text ? strchr(text, mark) : NULL;
    if (rest)
        *rest++ = '\0';
    if (text)
        g_strstrip(text);
    return rest ? g_strstrip(rest) : NULL;
}

static const char *apply_for(scenario *plan, char *text)
{
    char *name = cut_at(text, ':');
    const char *value = cut_at(name, '=');
    fault who;
    unsigned scope = 0;
    if (!value)
        return "write WHO:FLAG=VALUE, as in r1:loss=50%";
    const char *problem = parse_who(plan, text, &who, &scope);
    const flag *entry = find_flag(name);
    if (problem)
        return problem;
    if (!entry || !(entry->scope & NODES))
        return "that is no flag of a source or receiver; socket options go in r1:options=KEY=VALUE";
    if (!(entry->scope & scope))
        return scope == SOURCES ? "that flag is for receivers" : "that flag is for sources";
    return set_nodes(plan, who.first_node, who.node_count, entry, value);
}

static const char *add_change(scenario *plan, const char *time, const char *who, char *name)
{
    link_change added = { .value = cut_at(name, '=') };
    fault whom;
    unsigned scope = 0;
    added.flag = find_flag(name);
    if (!added.flag || !(added.flag->scope & CHANGEABLE))
        return "only a link's rate, queue, policer, loss and delay can change";
    node_plan trial = plan->nodes[0];
    const char *problem = parse_time(time, &added.time);
    if (problem || (problem = parse_who(plan, who, &whom, &scope)) ||
        (problem = set_field(plan, &trial, added.flag, added.value)))
        return problem;
    if (!(added.flag->scope & scope))
        return scope == SOURCES ? "that flag is for receivers" : "that flag is for sources";
    added.first_node = whom.first_node;
    added.node_count = whom.node_count;
    g_array_append_val(plan->changes, added);
    return NULL;
}

void scenario_apply_change(const link_change *change, node_plan *target)
{
    set_number((char *)target + change->flag->offset, change->flag->kind, change->value);
}

static const char *apply_at(scenario *plan, char *text)
{
    char *who = cut_at(text, ':');
    char *name = cut_at(who, ':');
    const char *duration = cut_at(text, '+');
    fault added = { .duration = PGM_NEVER };
    unsigned scope = 0;
    if (!name)
        return "write TIME[+TIME]:WHO:FAULT, as in 1s+200ms:r1:cut";
    if (strchr(name, '='))
        return duration ? "a change has no duration; change it back with another --at"
                        : add_change(plan, text, who, name);
    if (find_name(action_names, name) < 0)
        return "choose cut, cut1, cut2, mute, no-multicast, down, freeze, stall, kill, restart or "
               "abort";
    added.action = (enum action)find_name(action_names, name);
    const char *problem = parse_time(text, &added.time);
    if (!problem && duration)
        problem = parse_time(duration, &added.duration);
    if (!problem)
        problem = parse_who(plan, who, &added, &scope);
    if (problem)
        return problem;
    if (added.action == (scope == SOURCES ? ACTION_STALL : ACTION_ABORT))
        return "only receivers stall, and only sources abort";
    if (duration && (added.action == ACTION_KILL || added.action == ACTION_ABORT))
        return "kill and abort are for good; restart takes the time until the new start";
    if (!duration && added.action >= ACTION_DOWN && added.action <= ACTION_STALL)
        return "down, freeze and stall need a duration, as in 1s+200ms";
    g_array_append_val(plan->faults, added);
    return NULL;
}

static const char *apply(scenario *plan, const flag *entry, const char *value)
{
    if (entry->scope == WORLD)
        return set_field(plan, plan, entry, value);
    if (entry->scope == LATER) {
        char *copy = g_string_chunk_insert(plan->strings, value);
        return entry->kind == FOR ? apply_for(plan, copy) : apply_at(plan, copy);
    }
    const uint64_t first = entry->scope & SOURCES ? 0 : plan->sources;
    const uint64_t end = plan->sources + (entry->scope & RECEIVERS ? plan->receivers : 0);
    return set_nodes(plan, (unsigned)first, (unsigned)(end - first), entry, value);
}

static char *apply_all(scenario *plan, char *const *words, unsigned scope)
{
    while (*words) {
        const char *name = *words++;
        const flag *entry = g_str_has_prefix(name, "--") ? find_flag(name + 2) : NULL;
        if (!entry)
            return g_strdup_printf("%s: no such flag", name);
        if (entry->kind != SWITCH && !*words)
            return g_strdup_printf("%s needs a value", name);
        const char *value = entry->kind == SWITCH ? "" : *words++;
        const char *problem = entry->scope & scope ? apply(plan, entry, value) : NULL;
        if (problem)
            return g_strdup_printf("%s %s: %s", name, value, problem);
    }
    return NULL;
}

static char *make_nodes(scenario *plan)
{
    if (plan->sources == 0 || plan->receivers == 0 || plan->sources > SIM_MAX_HOSTS ||
        plan->receivers > SIM_MAX_HOSTS - plan->sources)
        return g_strdup_printf(
            "--sources and --receivers: at least 1 each, and at most %d together", SIM_MAX_HOSTS);
    plan->nodes = g_new(node_plan, plan->sources + plan->receivers);
    for (uint64_t i = 0; i < plan->sources + plan->receivers; i++)
        plan->nodes[i] = (node_plan){
            .options = "",
            .start = i < plan->sources ? 10 * SIM_MS : 0,
            .queue = 256 << 10,
            .policer_burst = 64 << 10,
            .messages = 1000,
            .size = { 1400, 1400 },
            .delay = 100,
        };
    return NULL;
}

static char *check_whole(const scenario *plan)
{
    bool is_beyond_judge = plan->changes->len > 0;
    for (uint64_t i = 0; i < plan->sources + plan->receivers; i++)
        is_beyond_judge |= plan->nodes[i].policer || plan->nodes[i].tcp || plan->nodes[i].until;
    if (plan->is_judged && is_beyond_judge)
        return g_strdup(
            "--judge has no rules for --policer, --tcp, --until or a link that changes");
    if (plan->timeline > 0 && plan->timeline < SIM_MS)
        return g_strdup("--timeline: the shortest step is 1ms");
    return NULL;
}

scenario *scenario_new(char *const *words, char **error)
{
    scenario *plan = g_new(scenario, 1);
    *plan = (scenario){
        .seed = 1,
        .sources = 1,
        .receivers = 10,
        .patience = 360 * SIM_SECOND,
        .measure = PGM_NEVER,
        .changes = g_array_new(false, false, sizeof(link_change)),
        .faults = g_array_new(false, false, sizeof(fault)),
        .strings = g_string_chunk_new(256),
    };
    *error = apply_all(plan, words, WORLD);
    if (!*error)
        *error = make_nodes(plan);
    if (!*error)
        *error = apply_all(plan, words, NODES);
    if (!*error)
        *error = apply_all(plan, words, LATER);
    if (!*error)
        *error = check_whole(plan);
    if (!*error)
        return plan;
    scenario_free(plan);
    return NULL;
}

scenario *scenario_from_line(const char *line, char **error)
{
    char **words = NULL;
    if (!g_shell_parse_argv(line, NULL, &words, NULL)) {
        *error = g_strdup("the flags are empty, or a quotation mark is missing");
        return NULL;
    }
    scenario *plan = scenario_new(words, error);
    g_strfreev(words);
    return plan;
}

void scenario_free(scenario *plan)
{
    g_array_unref(plan->faults);
    g_array_unref(plan->changes);
    g_string_chunk_free(plan->strings);
    g_free(plan->nodes);
    g_free(plan);
}
