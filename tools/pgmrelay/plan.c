#include "plan.h"

#include "base/hash_index.h"
#include "config/options.h"
#include "config/text.h"
#include "config/topics.h"

enum { FIRST_FREE_PORT = 49152, FREE_PORTS = 16384, FIRST_USER_PORT = 1024 };

static uint32_t hash_text(uint64_t seed, const char *text)
{
    return MAX((uint32_t)pgm_keyed_hash(seed, text, strlen(text)), 1);
}

static bool is_given(const relay_end *end, int option)
{
    return pgm_config_origin(&end->finished, option) > PGM_FROM_DEFAULT;
}

static void add(pgm_config *config, const char *options)
{
    (void)pgm_config_parse(config, options, NULL);
}

static uint32_t place_of(const relay_end *end)
{
    const pgm_config *config = &end->finished;
    if (pgm_config_is_local(config))
        return hash_text(0, config->local_name);
    if (config->unicast && !config->tries_multicast)
        return 0;
    pgm_addr group;
    return pgm_addr_parse(end->endpoint.group, &group)
               ? MAX((uint32_t)pgm_keyed_hash(end->endpoint.port, group.bytes, sizeof group.bytes),
                     1)
               : hash_text(end->endpoint.port, end->endpoint.group);
}

static const char *find_unfit_option(const relay_end *end, int role)
{
    const pgm_config *config = &end->finished;
    if (is_given(end, PGM_SO_NONBLOCK) && !config->nonblocking)
        return "nonblock=off";
    if (is_given(end, PGM_SO_EVENTS) && !config->events)
        return "events=off";
    if (role == PGM_SENDER && config->from.count > 0)
        return "from, which is for FROM; an output names its receivers with to";
    if (role == PGM_SENDER && config->journal[0])
        return "journal, which keeps one stream; pgmlog record keeps what a relay sends";
    if (role == PGM_SENDER && config->ipc[0])
        return "ipc, which serves one stream; give ipc://NAME as a further TO";
    if (role == PGM_SENDER)
        return config->label ? "label, because streams keep their identity" : NULL;
    if (config->to.count > 0)
        return "to, which is for TO; an input names its sources with from";
    if (is_given(end, PGM_SO_CHOOSE) && !config->chooses)
        return "choose=off";
    if (config->order != PGM_ORDER_SEQUENCE)
        return "order=arrival";
    return config->abort_on_reset ? "abort-on-reset=on" : NULL;
}

static char *read_end(relay_end *end, const char *text, int role)
{
    g_autofree char *tidy = pgm_tidy(text);
    end->name = g_strndup(tidy, strcspn(tidy, "?"));
    if (!pgm_endpoint_read(text, role, &end->endpoint, &end->asked, NULL))
        return g_strdup(pgm_last_error());
    end->endpoint.options = "";
    end->finished = end->asked;
    if (!pgm_config_finish(&end->finished, NULL))
        return g_strdup_printf("%s: %s", end->name, pgm_last_error());
    const char *unfit = find_unfit_option(end, role);
    if (unfit)
        return g_strdup_printf("%s: a relay cannot work with %s", end->name, unfit);
    end->place = place_of(end);
    if (role == PGM_SENDER && end->finished.topics &&
        !(end->topics = pgm_config_topics(&end->finished)))
        return g_strdup("no memory for the topics");
    return NULL;
}

static bool takes_subscribers_only(const relay_end *to)
{
    return to->finished.unicast && to->finished.max_subscribers > 0;
}

/* Subscriptions and challenges come before any SPM could name another port. */
static bool needs_usual_port(const relay_end *to)
{
    const pgm_config *config = &to->finished;
    return takes_subscribers_only(to) || (config->key_file[0] && !config->unicast &&
                                          !pgm_config_is_local(config) && !to->endpoint.is_raw);
}

static bool is_on_same_interface(const relay_end *a, const relay_end *b)
{
    return strcmp(a->endpoint.interface, b->endpoint.interface) == 0 ||
           (!pgm_addr_is_unspecified(&a->address) && pgm_addr_same_host(&a->address, &b->address));
}

static bool is_same_end(const relay_end *a, const relay_end *b)
{
    return a->place && a->place == b->place && a->endpoint.is_raw == b->endpoint.is_raw &&
           is_on_same_interface(a, b);
}

char *plan_check_addresses(const relay_plan *plan, size_t index)
{
    const relay_end *to = &plan->to[index];
    if (is_same_end(to, &plan->from))
        return g_strdup_printf("%s is both FROM and TO, which would be a loop", to->name);
    for (const relay_end *other = plan->to; other < to; other++) {
        if (is_same_end(to, other))
            return g_strdup_printf("%s is given twice", to->name);
        if (needs_usual_port(to) && needs_usual_port(other) &&
            to->endpoint.port == other->endpoint.port && is_on_same_interface(to, other))
            return g_strdup_printf("two outputs that are sealed or take subscribers cannot share "
                                   "port %u; give one of them another",
                                   to->endpoint.port);
    }
    return NULL;
}

/* Options other than addresses may change, and it is still the same relay. */
static uint32_t add_to_id(uint32_t id, const relay_end *end)
{
    const pgm_addr_list *peers = end->finished.can_send ? &end->finished.to : &end->finished.from;
    id = hash_text(id + end->finished.unicast, end->name);
    for (uint32_t i = 0; i < peers->count; i++)
        id = hash_text(id, pgm_addr_format(&peers->items[i], (char[PGM_ADDRESS_STRLEN]){ 0 },
                                           PGM_ADDRESS_STRLEN));
    return id;
}

relay_plan *plan_new(const char *from, const char *const *to, const char *host_name, char **problem)
{
    const size_t count = g_strv_length((char **)to);
    if (count == 0 || count > MOST_OUTPUTS) {
        *problem = g_strdup_printf("give from 1 to %d endpoints to relay to", MOST_OUTPUTS);
        return NULL;
    }
    relay_plan *plan = g_malloc0(sizeof *plan + count * sizeof *plan->to);
    plan->count = count;
    *problem = read_end(&plan->from, from, PGM_RECEIVER);
    for (size_t i = 0; i < count && !*problem; i++) {
        *problem = read_end(&plan->to[i], to[i], PGM_SENDER);
        *problem = *problem ? *problem : plan_check_addresses(plan, i);
    }
    if (*problem) {
        plan_free(plan);
        return NULL;
    }
    plan->id = add_to_id(add_to_id(hash_text(0, host_name), &plan->from), &plan->to[0]);
    return plan;
}

void plan_free(relay_plan *plan)
{
    g_free(plan->from.name);
    for (size_t i = 0; i < plan->count; i++) {
        g_free(plan->to[i].name);
        pgm_prefix_set_free(plan->to[i].topics);
    }
    g_free(plan);
}

bool plan_needs_capabilities(const relay_plan *plan)
{
    bool does = false;
    for (const relay_end *to = plan->to; to < plan->to + plan->count; to++)
        does |= to->endpoint.is_raw || to->finished.priority > 0 ||
                (!pgm_config_is_local(&to->finished) && to->endpoint.port < FIRST_USER_PORT);
    return does;
}

bool plan_needs_user(const relay_plan *plan)
{
    bool does = pgm_config_is_local(&plan->from.finished);
    for (const relay_end *to = plan->to; to < plan->to + plan->count; to++)
        does |= pgm_config_is_local(&to->finished) || to->finished.key_file[0];
    return does;
}

/* One thread polls every socket, and so has no use for the library's. */
static pgm_config for_polling(const relay_end *end)
{
    pgm_config config = end->asked;
    add(&config, "nonblock=on&events=on");
    if (!is_given(end, PGM_SO_SERVICE))
        add(&config, "service=off");
    return config;
}

pgm_config plan_input(const relay_plan *plan)
{
    pgm_config config = for_polling(&plan->from);
    config.relay.id = plan->id;
    add(&config, "choose=on");
    if (!is_given(&plan->from, PGM_SO_FLOW) && !config.passive)
        add(&config, "flow=on");
    return config;
}

static bool takes_requests_at(const relay_end *end, const pgm_addr *address, uint16_t port)
{
    const pgm_config *config = &end->finished;
    return !pgm_config_is_local(config) && !end->endpoint.is_raw && end->endpoint.port == port &&
           (!config->unicast || config->max_subscribers > 0 || config->can_receive) &&
           pgm_addr_same_host(&end->address, address);
}

static bool is_port_of_source(const relay_plan *plan, const relay_end *to,
                              const pgm_upstream *upstream)
{
    return takes_requests_at(&plan->from, &upstream->address, to->endpoint.port) &&
           pgm_addr_same_host(&upstream->address, &to->address);
}

bool plan_clashes_with_source(const relay_plan *plan, const relay_end *to,
                              const pgm_upstream *upstream)
{
    return needs_usual_port(to) && is_port_of_source(plan, to, upstream);
}

/* A request names its source by TSI and port alone, which two sockets of a host may then share. */
static bool needs_own_port(const relay_plan *plan, size_t index, const pgm_upstream *upstream)
{
    const relay_end *to = &plan->to[index];
    const uint16_t port = to->endpoint.port;
    if (needs_usual_port(to) || !takes_requests_at(to, &to->address, port))
        return false;
    bool is_taken = is_port_of_source(plan, to, upstream) ||
                    (takes_requests_at(&plan->from, &to->address, port) &&
                     plan->from.finished.unicast && plan->from.finished.from.count == 0);
    for (size_t i = 0; i < plan->count; i++)
        is_taken |= i != index && takes_requests_at(&plan->to[i], &to->address, port) &&
                    (i < index || needs_usual_port(&plan->to[i]));
    return is_taken;
}

static void follow_source(const relay_plan *plan, const relay_end *to, const pgm_upstream *upstream,
                          pgm_config *config)
{
    const bool has_limit = is_given(to, PGM_SO_RATE) || is_given(to, PGM_SO_TOTAL_RATE) ||
                           is_given(to, PGM_SO_MIN_RATE) || to->finished.congestion;
    const bool knows_no_path = pgm_config_is_local(&plan->from.finished) && upstream->waits;
    if (!has_limit)
        add(config, "rate=unlimited");
    if (!has_limit && !is_given(to, PGM_SO_CONGESTION) && !pgm_config_is_local(config) &&
        (upstream->controls_congestion || knows_no_path) &&
        !(is_given(to, PGM_SO_FLOW) && !to->finished.flow))
        add(config, "congestion=on");
    if (upstream->waits && !is_given(to, PGM_SO_FLOW))
        add(config, "flow=on");
    if (upstream->sends_times && !is_given(to, PGM_SO_SEND_TIMESTAMPS))
        add(config, "send-timestamps=on");
    if (!is_given(to, PGM_SO_BUNDLE))
        add(config, "bundle=on");
}

pgm_config plan_output(const relay_plan *plan, size_t index, const pgm_tsi_t *tsi,
                       const pgm_upstream *upstream)
{
    const relay_end *to = &plan->to[index];
    pgm_config config = for_polling(to);
    config.relay = (pgm_relay_role){ plan->id, *tsi, takes_subscribers_only(to) };
    follow_source(plan, to, upstream, &config);
    if (!is_given(to, PGM_SO_REPLIES))
        add(&config, "replies=4096");
    if (takes_subscribers_only(to)) {
        g_autofree char *options =
            g_strdup_printf("unicast=off&subscribers=%u", to->finished.max_subscribers);
        add(&config, options);
    }
    if (needs_own_port(plan, index, upstream))
        config.unicast_port = FIRST_FREE_PORT + (uint32_t)((plan->id + index) % FREE_PORTS);
    return config;
}

pgm_config plan_listener(const relay_end *to)
{
    pgm_config config = for_polling(to);
    config.can_send = false;
    config.can_receive = true;
    add(&config, "stats=off&join=live&flow=off&congestion=off&to=none&subscribers=0&ipc=none");
    /* With a key it must ask before it believes anything. */
    if (!config.key_file[0])
        add(&config, "passive=on");
    return config;
}

uint32_t plan_token(const relay_plan *plan, size_t index, uint32_t nonce)
{
    const char *filters[] = { plan->from.finished.topics, plan->to[index].finished.topics };
    return hash_text(hash_text(nonce, filters[0] ? filters[0] : ""), filters[1] ? filters[1] : "");
}
