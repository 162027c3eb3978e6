/* Who may attach, and what the other side can do once it has. */
#include "link/ipc/greeting.h"
#include "link/ipc/memory.h"
#include "link/ipc/place.h"
#include "link/ipc/ring.h"
#include "support.h"

#include <errno.h>
#include <fcntl.h>
#include <glib/gstdio.h>
#include <grp.h>
#include <poll.h>
#include <sys/mman.h>
#include <unistd.h>

enum { OWNER = 61001, OTHER = 61002, TEAM = 61003 };

static void await_input(int fd)
{
    assert_int_equal(poll(&(struct pollfd){ fd, POLLIN, 0 }, 1, PATIENCE_MS), 1);
}

static pgm_ipc_address first_seat(const char *name)
{
    pgm_ipc_place place;
    assert_true(pgm_ipc_place_init(&place, name, PGM_IPC_USER, NULL));
    return pgm_ipc_seat_address(&place, 0);
}

/* Connects as a reader that checks nothing. */
static int call_source(const char *name, pgm_ipc_greeting *greeting, int *fds)
{
    const pgm_ipc_address address = first_seat(name);
    const int connection = pgm_ipc_socket();
    assert_true(pgm_ipc_dial(connection, &address));
    await_input(connection);
    assert_int_equal(pgm_ipc_take_greeting(connection, greeting, fds), 0);
    return connection;
}

static void fill_with_noise(void *bytes, size_t size)
{
    for (size_t i = 0; i < size; i++)
        ((volatile uint8_t *)bytes)[i] = (uint8_t)g_random_int();
}

static void check_that_it_cannot_be_written(int ring)
{
    assert_ptr_equal(mmap(NULL, 4096, PROT_WRITE, MAP_SHARED, ring, 0), MAP_FAILED);
    void *view = mmap(NULL, 4096, PROT_READ, MAP_SHARED, ring, 0);
    assert_int_equal(mprotect(view, 4096, PROT_WRITE), -1);
    assert_int_equal(munmap(view, 4096), 0);
    assert_int_equal(pwrite(ring, "x", 1, 0), -1);
    assert_int_equal(ftruncate(ring, 0), -1);
    assert_int_equal(fallocate(ring, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, 0, 4096), -1);
}

/* It never reads its wake-ups either, so the source finds its connection full. */
static void a_reader_that_scribbles_on_all_it_can_reach_harms_nobody(void **state)
{
    (void)state;
    const char *name = fresh_name();
    pgm_sock_t *reader = open_reader(name, "flow=on");
    pgm_sock_t *source = open_source(name, "flow=on");
    pgm_ipc_greeting greeting;
    int fds[PGM_IPC_FD_COUNT];
    const int connection = call_source(name, &greeting, fds);
    check_that_it_cannot_be_written(fds[PGM_IPC_RING_FD]);
    assert_int_equal(ftruncate(fds[PGM_IPC_SLIP_FD], 0), -1);
    pgm_ipc_memory slip;
    assert_true(pgm_ipc_memory_map(&slip, fds[PGM_IPC_SLIP_FD], 4096, true));
    for (uint64_t number = 0; number < 2000; number++) {
        uint8_t noise[200];
        const size_t length = 1 + number % sizeof noise;
        fill_with_noise(noise, length);
        (void)send(connection, noise, length, MSG_DONTWAIT);
        (void)fallocate(fds[PGM_IPC_SLIP_FD], FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, 0, 4096);
        fill_with_noise(slip.bytes, 64);
        send_numbers(source, number, number + 1, USUAL_SIZE);
        expect_numbers(reader, number, number + 1);
    }
    assert_int_equal(stats_of(reader).dropped_malformed, 0);
    pgm_ipc_memory_unmap(&slip);
    close(connection);
    close(fds[PGM_IPC_RING_FD]);
    close(fds[PGM_IPC_SLIP_FD]);
    EVENTUALLY(stats_of(source).local_readers == 1);
    assert_true(pgm_close(source, false) && pgm_close(reader, false));
}

/* Poses as a source that offers this ring, and returns the connection. */
static int offer(const char *name, int ring, pgm_sock_t **reader)
{
    const pgm_ipc_address address = first_seat(name);
    const int listener = pgm_ipc_socket();
    assert_int_equal(bind(listener, (const struct sockaddr *)&address.name, address.length), 0);
    assert_int_equal(listen(listener, 1), 0);
    *reader = open_reader(name, "");
    const int connection = pgm_ipc_accept(listener);
    close(listener);
    pgm_ipc_memory slip;
    const int fds[] = { ring, pgm_ipc_memory_create(&slip, sizeof(pgm_ipc_slip), true) };
    const pgm_ipc_greeting greeting = { .version = PGM_IPC_VERSION,
                                        .group = { .bytes = { 239 }, .family = AF_INET } };
    assert_true(pgm_ipc_greet(connection, &greeting, fds));
    pgm_ipc_memory_unmap(&slip);
    close(fds[PGM_IPC_SLIP_FD]);
    return connection;
}

static void check_that_it_still_reads(const char *name, pgm_sock_t *reader)
{
    pgm_sock_t *source = open_source(name, "");
    send_numbers(source, 0, 10, USUAL_SIZE);
    expect_numbers(reader, 0, 10);
    assert_true(pgm_close(source, false) && pgm_close(reader, false));
}

static void a_reader_hangs_up_on_memory_that_is_not_safe_to_touch(void **state)
{
    (void)state;
    pgm_ipc_memory odd;
    const int rings[] = { memfd_create("unsealed", MFD_CLOEXEC),
                          pgm_ipc_memory_create(&odd, PGM_RING_SMALLEST + 1, false),
                          open("/dev/null", O_RDONLY | O_CLOEXEC) };
    assert_int_equal(ftruncate(rings[0], PGM_RING_HEAD_SIZE + PGM_RING_SMALLEST), 0);
    pgm_ipc_memory_unmap(&odd);
    for (size_t i = 0; i < G_N_ELEMENTS(rings); i++) {
        const char *name = fresh_name();
        pgm_sock_t *reader;
        const int connection = offer(name, rings[i], &reader);
        char byte;
        await_input(connection);
        assert_int_equal(recv(connection, &byte, 1, 0), 0);
        close(connection);
        close(rings[i]);
        check_that_it_still_reads(name, reader);
    }
}

static void a_reader_survives_a_ring_of_garbage(void **state)
{
    (void)state;
    const char *name = fresh_name();
    pgm_ipc_memory memory;
    const int ring = pgm_ipc_memory_create(&memory, PGM_RING_HEAD_SIZE + PGM_RING_SMALLEST, false);
    fill_with_noise(memory.bytes, memory.size);
    pgm_sock_t *reader;
    const int connection = offer(name, ring, &reader);
    for (uint64_t end = 0; stats_of(reader).dropped_malformed < 1000; end += 64) {
        *pgm_ring_in(memory.bytes, PGM_RING_SMALLEST).end = end % 4096 ? end : g_random_int();
        assert_int_not_equal(next_item(reader, MSG_DONTWAIT).status, PGM_IO_STATUS_NORMAL);
    }
    check_that_it_still_reads(name, reader);
    pgm_ipc_memory_unmap(&memory);
    close(connection);
    close(ring);
}

static void a_file_that_is_no_socket_is_left_alone(void **state)
{
    (void)state;
    g_autofree char *path = NULL;
    close(g_file_open_tmp(NULL, &path, NULL));
    g_autofree char *endpoint = g_strconcat("ipc://", path, NULL);
    expect_refusal(endpoint, PGM_SENDER, "it is not a socket");
    expect_refusal(endpoint, PGM_RECEIVER, "is not a pgmcast source");
    assert_int_equal(g_unlink(path), 0);
}

/* As root again if `user` is 0. */
static void act_as(uid_t user, gid_t group)
{
    if (seteuid(0) != 0 || setgroups(0, NULL) != 0 || setegid(group) != 0 || seteuid(user) != 0)
        skip();
}

static int act_as_root(void **state)
{
    (void)state;
    return getuid() == 0 && (seteuid(0) != 0 || setegid(0) != 0);
}

static pgm_sock_t *open_as(uid_t user, gid_t group, const char *name, int roles,
                           const char *options)
{
    act_as(user, group);
    pgm_sock_t *sock = try_open(name, roles, options);
    act_as(0, 0);
    return sock;
}

static void check_that_it_reads(pgm_sock_t *source, pgm_sock_t *reader)
{
    assert_non_null(reader);
    send_numbers(source, 0, 1, USUAL_SIZE);
    expect_numbers(reader, 0, 1);
    assert_true(pgm_close(reader, false));
    g_usleep(3000); /* so that the next reader is a late one */
}

static void check_that_it_is_refused(const pgm_sock_t *reader, const char *words)
{
    assert_null(reader);
    assert_non_null(strstr(pgm_last_error(), words));
}

static void a_name_is_for_one_user_unless_both_sides_say_otherwise(void **state)
{
    (void)state;
    const char *name = fresh_name();
    pgm_sock_t *waiting = open_as(OTHER, TEAM, name, PGM_RECEIVER, "ipc-access=any");
    pgm_sock_t *source = open_as(OWNER, TEAM, name, PGM_SENDER, "");
    pgm_ipc_greeting greeting;
    int fds[PGM_IPC_FD_COUNT];
    close(call_source(name, &greeting, fds));
    assert_int_equal(greeting.answer, PGM_IPC_NOT_ALLOWED);
    assert_int_equal(fds[PGM_IPC_RING_FD], -1);
    assert_int_equal(stats_of(source).local_readers, 0);
    check_that_it_reads(source, open_as(OWNER, OWNER, name, PGM_RECEIVER, ""));
    assert_true(pgm_close(source, false));

    source = open_as(OWNER, TEAM, name, PGM_SENDER, "ipc-access=group");
    check_that_it_reads(source, waiting);
    check_that_it_is_refused(open_as(OTHER, TEAM, name, PGM_RECEIVER, ""), "is run by user 61001");
    check_that_it_reads(source, open_as(OTHER, TEAM, name, PGM_RECEIVER, "ipc-access=group"));
    close(call_source(name, &greeting, fds));
    assert_int_equal(greeting.answer, PGM_IPC_NOT_ALLOWED);
    assert_true(pgm_close(source, false));
}

static void a_waiting_reader_turns_away_another_users_source(void **state)
{
    (void)state;
    const char *name = fresh_name();
    pgm_sock_t *reader = open_as(0, 0, name, PGM_RECEIVER, "");
    pgm_sock_t *impostor = open_as(OTHER, OTHER, name, PGM_SENDER, "ipc-access=any");
    send_numbers(impostor, 100, 110, USUAL_SIZE);
    EVENTUALLY(stats_of(impostor).local_readers == 0);
    check_that_it_still_reads(name, reader);
    assert_true(pgm_close(impostor, false));
}

static void a_path_goes_by_the_mode_of_its_file(void **state)
{
    (void)state;
    act_as(OWNER, OWNER);
    g_autofree char *folder = g_dir_make_tmp(NULL, NULL);
    g_autofree char *path = g_build_filename(folder, "feed", NULL);
    assert_int_equal(chmod(folder, 0755), 0);
    pgm_sock_t *source = open_as(OWNER, OWNER, path, PGM_SENDER, "");
    check_that_it_is_refused(open_as(OTHER, OTHER, path, PGM_RECEIVER, "ipc-access=any"),
                             "keeps this user out");
    assert_int_equal(chmod(path, 0666), 0);
    check_that_it_reads(source, open_as(OTHER, OTHER, path, PGM_RECEIVER, ""));

    /* Where anybody may make the file, its mode vouches for nobody. */
    assert_int_equal(chmod(folder, 01777), 0);
    assert_int_equal(chown(folder, 0, 0), 0);
    check_that_it_is_refused(open_as(OTHER, OTHER, path, PGM_RECEIVER, ""), "is run by user");
    assert_true(pgm_close(source, false));

    pgm_sock_t *waiting = open_as(OTHER, TEAM, path, PGM_RECEIVER, "ipc-access=group");
    source = open_as(OWNER, TEAM, path, PGM_SENDER, "ipc-access=group");
    struct stat file;
    assert_int_equal(stat(path, &file), 0);
    assert_int_equal(file.st_mode & 0777, 0660);
    check_that_it_reads(source, waiting);
    assert_true(pgm_close(source, false));
    assert_int_equal(rmdir(folder), 0);
}

/* The reader's program makes no call, so its service thread has to get through the file. */
static void root_reads_a_source_that_starts_later_in_a_closed_folder(void **state)
{
    (void)state;
    act_as(OWNER, OWNER);
    g_autofree char *folder = g_dir_make_tmp(NULL, NULL);
    g_autofree char *path = g_build_filename(folder, "feed", NULL);
    pgm_sock_t *reader = open_as(0, 0, path, PGM_RECEIVER, "ipc-access=any");
    const pid_t child = start_child();
    if (child == 0) {
        act_as(OWNER, OWNER);
        pgm_sock_t *source = open_source(path, "");
        EVENTUALLY(stats_of(source).local_readers == 1);
        send_numbers(source, 0, 1, USUAL_SIZE);
        _exit(!pgm_close(source, false));
    }
    expect_success(child);
    expect_numbers(reader, 0, 1);
    assert_true(pgm_close(reader, false));
    assert_int_equal(rmdir(folder), 0);
}

static void write_key(const char *path, char digit)
{
    g_autofree char *key = g_strnfill(64, digit);
    assert_true(g_file_set_contents(path, key, -1, NULL));
}

static void root_follows_a_key_file_in_a_closed_folder(void **state)
{
    (void)state;
    act_as(OWNER, OWNER);
    g_autofree char *folder = g_dir_make_tmp(NULL, NULL);
    g_autofree char *path = g_build_filename(folder, "key", NULL);
    g_autofree char *options = g_strconcat("spm=10ms&key-file=", path, NULL);
    const mode_t mask = umask(077);
    write_key(path, '1');
    pgm_sock_t *source = open_as(0, 0, fresh_name(), PGM_SENDER, options);
    write_key(path, '2');
    umask(mask);
    EVENTUALLY(stats_of(source).key_changes == 1 || stats_of(source).key_file_failing);
    assert_false(stats_of(source).key_file_failing);
    assert_true(pgm_close(source, false));
    assert_int_equal(g_unlink(path), 0);
    assert_int_equal(rmdir(folder), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_reader_that_scribbles_on_all_it_can_reach_harms_nobody),
        cmocka_unit_test(a_reader_hangs_up_on_memory_that_is_not_safe_to_touch),
        cmocka_unit_test(a_reader_survives_a_ring_of_garbage),
        cmocka_unit_test(a_file_that_is_no_socket_is_left_alone),
        cmocka_unit_test_teardown(a_name_is_for_one_user_unless_both_sides_say_otherwise,
                                  act_as_root),
        cmocka_unit_test_teardown(a_waiting_reader_turns_away_another_users_source, act_as_root),
        cmocka_unit_test_teardown(a_path_goes_by_the_mode_of_its_file, act_as_root),
        cmocka_unit_test_teardown(root_reads_a_source_that_starts_later_in_a_closed_folder,
                                  act_as_root),
        cmocka_unit_test_teardown(root_follows_a_key_file_in_a_closed_folder, act_as_root),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
