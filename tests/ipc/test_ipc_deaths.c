/* Either side is killed at a random moment, again and again: the other goes on, hears of it, and
 * nothing is left behind. PGMCAST_KILLS sets how often, for each side. */
#include "support.h"

#include <poll.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#define SMALL_RING "ipc-size=4MiB&"

/* Half of the deaths are on a name, and half on a path. */
typedef struct place {
    char *folder;
    char *name;
    unsigned kills;
    unsigned descriptors;
} place;

static int set_up(void **state, bool is_path)
{
    const char *kills = g_getenv("PGMCAST_KILLS");
    place *self = *state = g_new0(place, 1);
    self->folder = g_dir_make_tmp(NULL, NULL);
    self->name = is_path ? g_build_filename(self->folder, "feed", NULL) : g_strdup(fresh_name());
    self->kills = (kills ? (unsigned)g_ascii_strtoull(kills, NULL, 10) : 100) / 2;
    self->descriptors = count_entries("/proc/self/fd");
    return 0;
}

static int on_a_name(void **state)
{
    return set_up(state, false);
}

static int on_a_path(void **state)
{
    return set_up(state, true);
}

static int check_that_nothing_is_left(void **state)
{
    place *self = *state;
    g_autofree char *sockets = NULL;
    assert_true(g_file_get_contents("/proc/net/unix", &sockets, NULL, NULL));
    assert_null(strstr(sockets, self->name));
    assert_int_equal(count_entries("/proc/self/fd"), self->descriptors);
    assert_int_equal(count_mappings(), 0);
    assert_int_equal(rmdir(self->folder), 0);
    g_free(self->folder);
    g_free(self->name);
    g_free(self);
    return 0;
}

static size_t size_of(uint64_t number)
{
    return number % 50 == 49 ? 30000 : 8 * (1 + number % 40);
}

static gulong random_time(int longest_us)
{
    return (gulong)g_random_int_range(0, longest_us);
}

static void send_for_ever(const char *name)
{
    pgm_sock_t *source = open_source(name, SMALL_RING "flow=on");
    for (uint64_t number = 0;; number++)
        send_number(source, number, size_of(number));
}

/* What a reader has had of the source that it follows. */
typedef struct story {
    bool is_alive;
    uint64_t next;
    unsigned deaths;
} story;

static void follow(story *so_far, item next)
{
    if (next.status == PGM_IO_STATUS_NORMAL) {
        assert_true(so_far->is_alive);
        assert_int_equal(next.size, size_of(so_far->next));
        assert_int_equal(next.number, so_far->next++);
    } else if (next.event.type == PGM_EVENT_SOURCE_STARTED) {
        assert_false(so_far->is_alive);
        *so_far = (story){ .is_alive = true, .deaths = so_far->deaths };
    } else if (next.event.type == PGM_EVENT_LOSS) {
        /* Only the message that it was in the middle of. */
        assert_true(next.event.causes & (PGM_LOSS_INCOMPLETE | PGM_LOSS_SOURCE_GONE));
        char text[400];
        if (size_of(so_far->next) < 8000)
            fail_msg("%s", pgm_event_describe(&next.event, text, sizeof text));
        so_far->next = UINT64_MAX;
    } else {
        assert_int_equal(next.event.type, PGM_EVENT_SOURCE_GONE);
        so_far->is_alive = false;
        so_far->deaths++;
    }
}

/* Timers are set so long that only the link can bring the news. */
static void a_reader_outlives_its_sources(void **state)
{
    const place *self = *state;
    pgm_sock_t *reader = open_reader(self->name, "flow=on&silence=1h&peer-expiry=1h");
    story so_far = { 0 };
    for (unsigned kill = 0; kill < self->kills; kill++) {
        const bool is_in_mid_stream = kill % 2;
        const pid_t child = start_child();
        if (child == 0)
            send_for_ever(self->name);
        while (is_in_mid_stream && !(so_far.is_alive && so_far.next > 0))
            follow(&so_far, next_item(reader, 0));
        g_usleep(random_time(is_in_mid_stream ? 2000 : 6000));
        kill_child(child);
        /* A source that died while it opened may or may not have been met. */
        do {
            while (so_far.is_alive || pgm_service(reader))
                follow(&so_far, next_item(reader, 0));
        } while (count_mappings() > 0 || pgm_service(reader));
    }
    assert_true(so_far.deaths >= self->kills / 2);
    EVENTUALLY(count_entries(self->folder) == 0);
    assert_true(pgm_close(reader, false));
}

/* Writes to `news` once it has had a message. */
static void read_for_ever(const char *name, int news)
{
    pgm_sock_t *reader = open_reader(name, "flow=on");
    while (next_item(reader, 0).status != PGM_IO_STATUS_NORMAL)
        continue;
    assert_int_equal(write(news, "", 1), 1);
    for (;;)
        next_item(reader, 0);
}

static void witness(const char *name)
{
    pgm_sock_t *reader = open_reader(name, "flow=on&join=oldest&silence=1h");
    story so_far = { 0 };
    for (item next; (next = next_item(reader, 0)).event.type != PGM_EVENT_SOURCE_ENDED;) {
        assert_int_not_equal(next.status, PGM_IO_STATUS_RESET);
        follow(&so_far, next);
    }
    _exit(so_far.next > 0 && pgm_close(reader, false) ? 0 : 1);
}

static unsigned count_deaths(pgm_sock_t *source)
{
    unsigned deaths = 0;
    for (item next; (next = next_item(source, MSG_DONTWAIT)).status == PGM_IO_STATUS_EVENT;)
        deaths += next.event.type == PGM_EVENT_RECEIVER_GONE;
    return deaths;
}

static void send_some(pgm_sock_t *source, uint64_t *sent, size_t bytes)
{
    for (size_t done = 0; done < bytes; done += size_of((*sent)++))
        assert_int_equal(send_number(source, *sent, size_of(*sent)), PGM_IO_STATUS_NORMAL);
}

/* A dead reader that was still waited for would halt the source within a window. */
static void a_source_outlives_its_readers(void **state)
{
    const place *self = *state;
    pgm_sock_t *source = open_source(self->name, SMALL_RING "flow=on&evict=1h&send-timeout=100s");
    const pid_t bystander = start_child();
    if (bystander == 0)
        witness(self->name);
    expect_event(source, PGM_EVENT_RECEIVER_JOINED);
    uint64_t sent = 0;
    for (unsigned kill = 0; kill < self->kills; kill++) {
        const bool is_in_mid_stream = kill % 2;
        int news[2];
        assert_int_equal(pipe(news), 0);
        const pid_t child = start_child();
        if (child == 0)
            read_for_ever(self->name, news[1]);
        struct pollfd has_read = { news[0], POLLIN, 0 };
        while (is_in_mid_stream && poll(&has_read, 1, 1) == 0)
            send_some(source, &sent, 1000);
        for (const gint64 end = g_get_monotonic_time() + (gint64)random_time(2000);
             g_get_monotonic_time() < end;)
            send_some(source, &sent, 1000);
        kill_child(child);
        EVENTUALLY(stats_of(source).local_readers == 1);
        assert_in_range(count_deaths(source), (unsigned)poll(&has_read, 1, 0), 1);
        close(news[0]);
        close(news[1]);
    }
    send_some(source, &sent, 16 << 20);
    (void)pgm_finish(source);
    expect_success(bystander);
    assert_true(pgm_close(source, false));
}

static void a_forked_child_does_not_hide_its_parents_death(void **state)
{
    const place *self = *state;
    pgm_sock_t *reader = open_reader(self->name, "silence=1h&peer-expiry=1h");
    int life_line[2];
    assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM, 0, life_line), 0);
    char byte;
    const pid_t parent = start_child();
    if (parent == 0) {
        close(life_line[0]);
        pgm_sock_t *source = open_source(self->name, "");
        const pid_t closer = fork();
        if (closer == 0)
            _exit(count_mappings() == 0 && pgm_close(source, true) ? 0 : 1);
        expect_success(closer);
        if (fork() != 0)
            send_numbers(source, 0, 10, USUAL_SIZE);
        _exit((int)read(life_line[1], &byte, 1));
    }
    close(life_line[1]);
    expect_numbers(reader, 0, 10);
    kill_child(parent);
    expect_event(reader, PGM_EVENT_SOURCE_GONE);
    shutdown(life_line[0], SHUT_WR);
    assert_int_equal(read(life_line[0], &byte, 1), 0);
    close(life_line[0]);
    EVENTUALLY(count_entries(self->folder) == 0);
    assert_true(pgm_close(reader, false));
}

#define TEST(test, where)                                               \
    {                                                                   \
#test " " #where, test, where, check_that_nothing_is_left, NULL \
    }

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(a_reader_outlives_its_sources, on_a_name),
        TEST(a_reader_outlives_its_sources, on_a_path),
        TEST(a_source_outlives_its_readers, on_a_name),
        TEST(a_source_outlives_its_readers, on_a_path),
        TEST(a_forked_child_does_not_hide_its_parents_death, on_a_path),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
