/* The life of a world, and the table through which the library finds it. */
#include "engine/sock.h"
#include "world/insider.h"

#define WALL_CLOCK_AT_START (UINT64_C(1700000000) * SIM_SECOND)

enum { MAX_GROUPS = 20 };

void *sim_allocate(sim_world *world, size_t size)
{
    void *block = g_malloc0(size);
    g_ptr_array_add(world->blocks, block);
    return block;
}

static sim_host *current_host(sim_world *world)
{
    if (!world->current_host)
        world->current_host = sim_add_host(world);
    return world->current_host;
}

static bool read_group(const sim_host *host, const char *text, struct pgm_group_source_req *request)
{
    char *literal = g_strstrip(g_strdelimit(g_strdup(text), "[]", ' '));
    pgm_addr group;
    const bool is_group = pgm_addr_parse(literal, &group) && pgm_addr_is_multicast(&group);
    g_free(literal);
    if (is_group) {
        *request = (struct pgm_group_source_req){ .gsr_interface = 1 };
        pgm_addr_to_sockaddr(&group, &request->gsr_group);
        request->gsr_source = request->gsr_group;
        const pgm_addr own = sim_host_address(host, group.family, 0);
        pgm_addr_to_sockaddr(&own, &request->gsr_addr);
    }
    return is_group;
}

/* Reads "[interface;]group{,group}[;send group]". */
static bool resolve(pgm_world *self, const char *network, struct pgm_addrinfo_t **result,
                    pgm_error_t **error)
{
    const sim_host *host = current_host((sim_world *)self);
    struct pgm_group_source_req groups[MAX_GROUPS];
    struct pgm_group_source_req send_group;
    uint32_t count = 0;
    char **fields = g_strsplit(network, ";", 3);
    char **field = fields;
    for (; *field && count == 0; field++) {
        char **names = g_strsplit(*field, ",", MAX_GROUPS);
        while (names[count] && read_group(host, names[count], &groups[count]))
            count++;
        g_strfreev(names);
    }
    if (count > 0 && !(*field && read_group(host, *field, &send_group)))
        send_group = groups[0];
    g_strfreev(fields);
    if (count == 0) {
        pgm_set_error(error, PGM_ERROR_DOMAIN_IF, PGM_ERROR_INVAL,
                      "\"%s\" has no multicast address, and the simulator knows no names", network);
        return false;
    }
    struct pgm_addrinfo_t *info = g_malloc0(sizeof *info + (count + 1) * sizeof send_group);
    info->ai_recv_addrs_len = count;
    info->ai_recv_addrs = memcpy(info + 1, groups, count * sizeof send_group);
    info->ai_send_addrs_len = 1;
    info->ai_send_addrs = memcpy(info->ai_recv_addrs + count, &send_group, sizeof send_group);
    *result = info;
    return true;
}

static pgm_poller *new_poller(pgm_world *self, pgm_error_t **error)
{
    (void)error;
    return &sim_socket_new(current_host((sim_world *)self))->poller;
}

static pgm_link_factory *new_link_factory(pgm_world *self, pgm_poller *poller, int family,
                                          int protocol, pgm_error_t **error)
{
    (void)self;
    (void)error;
    return sim_socket_link_factory((sim_socket *)poller, family, protocol);
}

/* Asks for a descriptor as a program would, so that the library keeps readiness up to date. */
sim_socket *sim_socket_of(sim_world *world, pgm_sock_t *sock)
{
    const int descriptor = pgm_fd(sock);
    if (descriptor < SIM_FIRST_DESCRIPTOR)
        g_error("not a connected socket of the simulated world");
    return world->sockets->pdata[(descriptor - SIM_FIRST_DESCRIPTOR) / SIM_DESCRIPTORS];
}

static bool serve(void *sock)
{
    pgm_sock_serve(sock);
    return false;
}

/* Called while connecting, perhaps under the socket's lock, so it does not ask the library. */
static void *start_service(pgm_world *self, pgm_sock_t *sock, pgm_error_t **error)
{
    (void)self;
    (void)error;
    return sim_watch_new((sim_socket *)sock->poller, SIM_FD(RECEIVE), serve, sock);
}

static void stop_service(pgm_world *self, void *service)
{
    (void)self;
    sim_watch_detach(service);
}

sim_world *sim_new(uint64_t seed)
{
    sim_world *world = g_new(sim_world, 1);
    *world = (sim_world){
        .hooks = { resolve, new_poller, new_link_factory, start_service, stop_service,
                   .disk = &sim_disk_new(seed)->calls, .is_simulated = true },
        .now = SIM_START,
        .wall_offset = WALL_CLOCK_AT_START - SIM_START,
        .random = sim_random(&seed),
        .machines = g_ptr_array_new(),
        .sockets = g_ptr_array_new_with_free_func(g_free),
        .socket_by_sock = g_hash_table_new(NULL, NULL),
        .tasks = g_ptr_array_new_with_free_func(g_free),
        .blocks = g_ptr_array_new_with_free_func(g_free),
        .filters = g_array_new(false, false, sizeof(sim_installed_filter)),
        .is_tracing = g_getenv("PGMSIM_TRACE") != NULL,
    };
    world->tcp_flows = g_ptr_array_new_with_free_func(sim_tcp_free);
    sim_groups_init(&world->groups);
    pgm_use_world(&world->hooks);
    return world;
}

static void for_each_open_sock(sim_world *world, void (*action)(pgm_sock_t *))
{
    for (unsigned i = 0; i < world->sockets->len; i++) {
        const sim_socket *socket = world->sockets->pdata[i];
        if (socket->sock)
            action(socket->sock);
    }
}

static void close_at_once(pgm_sock_t *sock)
{
    pgm_close(sock, false);
}

void sim_free(sim_world *world)
{
    world->is_ending = true;
    for_each_open_sock(world, pgm_interrupt);
    sim_end_tasks(world);
    for_each_open_sock(world, close_at_once);
    if (world->has_classic_sockets)
        pgm_shutdown();
    pgm_use_world(NULL);
    sim_discard_events(world);
    for (unsigned i = 0; i < world->machines->len; i++) {
        sim_machine *machine = world->machines->pdata[i];
        if (machine->peer)
            sim_peer_free(machine->peer);
        g_ptr_array_unref(machine->sockets);
        g_free(machine);
    }
    g_ptr_array_unref(world->machines);
    sim_groups_clear(&world->groups);
    g_ptr_array_unref(world->sockets);
    g_hash_table_unref(world->socket_by_sock);
    g_ptr_array_unref(world->tasks);
    g_ptr_array_unref(world->tcp_flows);
    g_ptr_array_unref(world->blocks);
    g_array_unref(world->filters);
    sim_insider_free(world->insider);
    sim_disk_free(sim_disk_of(world));
    g_free(world->failure);
    g_free(world->open_error);
    g_free(world);
}

sim_disk *sim_disk_of(sim_world *world)
{
    return (sim_disk *)world->hooks.disk;
}

const char *sim_failure(const sim_world *world)
{
    return world->failure;
}

void sim_fail(sim_world *world, const char *format, ...)
{
    if (sim_is_over(world))
        return;
    va_list arguments;
    va_start(arguments, format);
    char *what = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    world->failure = g_strdup_printf("at %.6f s, %s", (double)(world->now - SIM_START) / 1e6, what);
    g_free(what);
    for_each_open_sock(world, pgm_interrupt);
}

sim_host *sim_add_host(sim_world *world)
{
    static const sim_link perfect = { .delay = 25, .reorder_delay = SIM_MS, .queue = 256 << 10 };
    if (world->machines->len == SIM_MAX_HOSTS)
        g_error("a world holds at most %d hosts", SIM_MAX_HOSTS);
    sim_machine *machine = g_new0(sim_machine, 1);
    g_ptr_array_add(world->machines, machine);
    machine->sockets = g_ptr_array_new();
    machine->host = (sim_host){
        .world = world,
        .number = world->machines->len,
        .in = { perfect, perfect },
        .out = { perfect, perfect },
        .mtu = 1500,
        .card_rate = 1250000000,
        .max_receive_buffer = UINT32_MAX,
        .wake_delay = 5,
    };
    return &machine->host;
}

void sim_use_host(sim_host *host)
{
    host->world->current_host = host;
}
