#include "support.h"

#include <stdlib.h>

static char *current_line;
static scenario *current_plan;
static run *current_run;
static sim_world *current_world;
static bool wants_pgmcc;

static void print_replay(void)
{
    if (!current_line)
        return;
    char **parts = g_strsplit(current_line, "&", -1);
    char *escaped = g_strjoinv("\\&", parts);
    print_error("replay, but for any packets that the test drops itself: pgmsim %s\n", escaped);
    g_free(escaped);
    g_strfreev(parts);
}

int end_simulation(void **state)
{
    (void)state;
    const bool has_failed = current_world && sim_failure(current_world);
    if (has_failed)
        print_error("%s\n", sim_failure(current_world));
    g_clear_pointer(&current_world, sim_free);
    g_clear_pointer(&current_run, run_free);
    g_clear_pointer(&current_plan, scenario_free);
    g_clear_pointer(&current_line, g_free);
    return has_failed ? -1 : 0;
}

int choose_pgmcc(void **state)
{
    (void)state;
    wants_pgmcc = true;
    return 0;
}

int forget_pgmcc(void **state)
{
    wants_pgmcc = false;
    return end_simulation(state);
}

char *with_chosen_controller(char *line)
{
    return wants_pgmcc ? scenario_with_controller(line, "pgmcc") : line;
}

sim_world *new_world(uint64_t seed)
{
    assert_int_equal(end_simulation(NULL), 0);
    current_world = sim_new(seed);
    return current_world;
}

static run *prepare_line(char *line)
{
    char *error = NULL;
    assert_int_equal(end_simulation(NULL), 0);
    current_line = with_chosen_controller(line);
    current_plan = scenario_from_line(current_line, &error);
    if (!current_plan)
        fail_msg("%s", error);
    current_run = run_new(current_plan);
    return current_run;
}

run *prepare(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *line = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    return prepare_line(line);
}

run *complete(run *prepared)
{
    const char *failure = run_to_end(prepared);
    if (failure) {
        print_replay();
        fail_msg("%s", failure);
    }
    return prepared;
}

run *simulate(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *line = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    return complete(prepare_line(line));
}

pgm_sock_t *must_open(sim_host *host, const char *options, int roles)
{
    const bool is_changed = wants_pgmcc && options && strstr(options, "congestion=on");
    g_autofree char *changed = is_changed ? g_strconcat(options, "&congestion=pgmcc", NULL) : NULL;
    pgm_sock_t *sock = sim_open(host, changed ? changed : options, roles);
    if (!sock)
        fail_msg("%s", sim_open_error(host->world));
    return sock;
}

void check_between(double value, double least, double most, const char *text, const char *file,
                   int line)
{
    if (value >= least && value <= most)
        return;
    print_error("%s is %.10g, and should be from %.10g to %.10g\n", text, value, least, most);
    print_replay();
    _fail(file, line);
}

unsigned count_events(const node *who, uint32_t type)
{
    unsigned count = 0;
    for (unsigned i = 0; who->events && i < who->events->len; i++)
        count += g_array_index(who->events, struct pgm_event, i).type == type;
    return count;
}

const struct pgm_event *event_of(const node *who, uint32_t type)
{
    for (unsigned i = 0; who->events && i < who->events->len; i++)
        if (g_array_index(who->events, struct pgm_event, i).type == type)
            return &g_array_index(who->events, struct pgm_event, i);
    print_replay();
    fail_msg("%s has no event of type %u", who->name, type);
    abort();
}

uint32_t flags_of(const node *receiver)
{
    const GArray *known = receiver->run->sources[0].receivers;
    const pgm_addr address = sim_host_address(receiver->host, AF_INET, 0);
    char text[PGM_ADDRESS_STRLEN];
    uint32_t flags = 0;
    pgm_addr_format(&address, text, sizeof text);
    for (unsigned i = 0; i < known->len; i++)
        if (strcmp(g_array_index(known, struct pgm_receiver_stats, i).address, text) == 0)
            flags |= g_array_index(known, struct pgm_receiver_stats, i).flags;
    return flags;
}

double rate_of(const traffic *kind)
{
    const double gaps = (double)(kind->packets - 1) / (double)kind->packets;
    return (double)kind->bytes * gaps * 1e6 / (double)(kind->last_time - kind->first_time);
}

struct pgm_event next_event(pgm_sock_t *sock)
{
    struct pgm_message message;
    struct pgm_event event = { 0 };
    size_t count = 0;
    int status = PGM_IO_STATUS_NORMAL;
    while (status == PGM_IO_STATUS_NORMAL)
        status = pgm_recv_batch(sock, &message, 1, 0, &count);
    assert_true(status == PGM_IO_STATUS_EVENT || status == PGM_IO_STATUS_RESET);
    assert_true(pgm_last_event(sock, &event));
    return event;
}

void expect_text(pgm_sock_t *sock, const char *text)
{
    struct pgm_message message;
    size_t count = 0;
    assert_int_equal(pgm_recv_batch(sock, &message, 1, 0, &count), PGM_IO_STATUS_NORMAL);
    assert_int_equal(message.length, strlen(text));
    assert_memory_equal(message.data, text, message.length);
}

void send_text(pgm_sock_t *sock, const char *text)
{
    assert_int_equal(pgm_send(sock, text, strlen(text), NULL), PGM_IO_STATUS_NORMAL);
}
