#include "script.h"

#define CROSSING 100

enum { LONGEST_WORD = 40 };

static const struct socket_kind {
    const char *name;
    bool is_classic;
    int family;
} kinds[] = { { "endpoint", false, AF_INET },
              { "libpgm", true, AF_INET },
              { "libpgm over IPv6", true, AF_INET6 } };
static const struct socket_kind *kind = kinds;

int run_on_each_kind_of_socket(const struct CMUnitTest *tests, size_t count)
{
    int failures = 0;
    for (size_t i = 0; i < G_N_ELEMENTS(kinds); i++) {
        kind = &kinds[i];
        print_message("Sockets: %s\n", kind->name);
        failures += _cmocka_run_group_tests(kind->name, tests, count, NULL, NULL);
    }
    return failures;
}

static script with_socket(const char *options, int role)
{
    script play = { .world = new_world(1) };
    play.peer = add_peer(&play);
    play.host = sim_add_host(play.world);
    play.address = sim_host_address(play.host, kind->family, 0);
    g_autofree char *all = g_strconcat("service=thread", *options ? "&" : "", options, NULL);
    play.sock = kind->is_classic ? sim_open_classic(play.host, all, role, kind->family, 0)
                                 : sim_open(play.host, all, role);
    if (!play.sock)
        fail_msg("%s", sim_open_error(play.world));
    pass(&play, MOMENT);
    return play;
}

script with_receiver(const char *options)
{
    return with_socket(options, PGM_RECEIVER);
}

script with_source(const char *options)
{
    return with_socket(options, PGM_SENDER);
}

sim_peer *add_peer(const script *play)
{
    return sim_add_peer(play->world, kind->family);
}

void pass(const script *play, uint64_t duration)
{
    sim_run_for(play->world, duration);
}

struct pgm_socket_stats stats_of(pgm_sock_t *sock)
{
    struct pgm_socket_stats stats;
    assert_true(pgm_get_stats(sock, &stats, sizeof stats));
    return stats;
}

struct pgm_source_stats totals_of(pgm_sock_t *sock)
{
    struct pgm_source_stats totals;
    assert_true(pgm_get_source_totals(sock, &totals, sizeof totals));
    return totals;
}

const sim_packet *expect(const script *play, int type, uint64_t limit)
{
    const sim_packet *packet = sim_peer_expect(play->peer, type, limit);
    if (!packet) {
        fail_msg("no packet of type %d came in %" G_GUINT64_FORMAT " us", type, limit);
        abort();
    }
    return packet;
}

pgm_packet spm_packet(script *play, uint32_t end)
{
    pgm_packet spm = sim_peer_packet(play->peer, PGM_SPM);
    spm.sqn = play->spm_sqn++;
    spm.lead = end - 1;
    return spm;
}

pgm_packet data_packet(const script *play, uint8_t type, uint32_t sqn)
{
    static char text[LONGEST_WORD];
    pgm_packet data = sim_peer_packet(play->peer, type);
    data.sqn = sqn;
    data.payload = (const uint8_t *)text;
    data.payload_length = (uint16_t)g_snprintf(text, sizeof text, "%u", sqn);
    return data;
}

void say(const script *play, const pgm_packet *packet)
{
    sim_peer_send(play->peer, NULL, packet);
    pass(play, CROSSING);
}

void say_spm(script *play, uint32_t end)
{
    const pgm_packet spm = spm_packet(play, end);
    say(play, &spm);
}

void say_data(const script *play, uint8_t type, uint32_t sqn)
{
    const pgm_packet data = data_packet(play, type, sqn);
    say(play, &data);
}

void say_ncf(const script *play, uint32_t sqn)
{
    pgm_packet ncf = sim_peer_packet(play->peer, PGM_NCF);
    ncf.sqn = sqn;
    say(play, &ncf);
}

script with_gap(const char *options)
{
    script play = with_receiver(options);
    say_spm(&play, 0);
    say_data(&play, PGM_ODATA, 0);
    say_data(&play, PGM_ODATA, 2);
    assert_true(g_str_has_suffix(read_all(play.sock), "0"));
    return play;
}

static void add_event(GString *words, pgm_sock_t *sock)
{
    struct pgm_event event;
    assert_true(pgm_last_event(sock, &event));
    if (event.type == PGM_EVENT_LOSS)
        g_string_append_printf(words, " lost:%u+%" G_GUINT64_FORMAT, event.sqn, event.count);
    else if (event.type == PGM_EVENT_SOURCE_STARTED)
        g_string_append_printf(words, " %s:%u", event.code ? "first" : "late", event.sqn);
    else if (event.type == PGM_EVENT_SOURCE_ENDED)
        g_string_append(words, " ended");
    else if (event.type == PGM_EVENT_SOURCE_ABORTED)
        g_string_append_printf(words, " aborted:%u", event.code);
    else
        g_string_append_printf(words, " event:%u", event.type);
}

const char *read_all(pgm_sock_t *sock)
{
    static GString *words;
    words = words ? g_string_truncate(words, 0) : g_string_new("");
    for (;;) {
        struct pgm_message message;
        size_t count = 0;
        const int status = pgm_recv_batch(sock, &message, 1, MSG_DONTWAIT, &count);
        assert_int_not_equal(status, PGM_IO_STATUS_ERROR);
        if (status == PGM_IO_STATUS_RESET || status == PGM_IO_STATUS_EVENT)
            add_event(words, sock);
        else if (status != PGM_IO_STATUS_NORMAL)
            return words->len > 0 ? words->str + 1 : "";
        else if (message.length > LONGEST_WORD)
            g_string_append_printf(words, " <%zu bytes>", message.length);
        else
            g_string_append_len(g_string_append_c(words, ' '), message.data,
                                (gssize)message.length);
    }
}

uint32_t latest_causes(pgm_sock_t *sock)
{
    struct pgm_event losses[64];
    const size_t count = pgm_get_loss_log(sock, losses, G_N_ELEMENTS(losses));
    return count > 0 ? losses[count - 1].causes : 0;
}

pgm_packet request_packet(const script *play, uint8_t type, uint32_t sqn)
{
    pgm_packet request = sim_peer_packet(play->peer, type);
    request.tsi = sim_tsi(play->sock);
    request.nla = play->address;
    request.sqn = sqn;
    return request;
}

void ask(const script *play, const pgm_packet *request)
{
    sim_peer_send(play->peer, &play->address, request);
}

void send_numbers(const script *play, unsigned count)
{
    for (unsigned i = 0; i < count; i++) {
        char text[LONGEST_WORD];
        g_snprintf(text, sizeof text, "%u", i);
        send_text(play->sock, text);
    }
    pass(play, MOMENT);
    sim_peer_clear(play->peer);
}
