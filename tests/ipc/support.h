/* What the tests of ipc share. They run in real time, on names and folders of their own. */
#ifndef TESTS_IPC_SUPPORT_H
#define TESTS_IPC_SUPPORT_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <glib.h>
#include <pgm/ext.h>
#include <sys/types.h>

enum { PATIENCE_MS = 100000, USUAL_SIZE = 64 };

/* Fails the test unless the condition comes true. */
#define EVENTUALLY(condition)                                                              \
    for (const gint64 limit = g_get_monotonic_time() + PATIENCE_MS * 1000LL; !(condition); \
         g_usleep(200))                                                                    \
    assert_true(g_get_monotonic_time() < limit)

/* A name that no other test has. It lasts until the next call. */
const char *fresh_name(void);

/* Each opens ipc://NAME?OPTIONS with events on. The first returns NULL if that fails. */
pgm_sock_t *try_open(const char *name, int roles, const char *options);
pgm_sock_t *open_source(const char *name, const char *options);
pgm_sock_t *open_reader(const char *name, const char *options);

/* Checks that opening fails, with these words in the reason. */
void expect_refusal(const char *endpoint, int roles, const char *words);

/* Every byte of a message follows from its number. */
int send_number(pgm_sock_t *source, uint64_t number, size_t size);
void send_numbers(pgm_sock_t *source, uint64_t first, uint64_t end, size_t size);

typedef struct item {
    int status;
    uint64_t number; /* of a message, or UINT64_MAX if it is damaged */
    size_t size;
    struct pgm_event event;
} item;

item next_item(pgm_sock_t *sock, int flags);

/* These two pass over other events, but not over a loss or a message out of turn. */
void expect_numbers(pgm_sock_t *reader, uint64_t first, uint64_t end);
struct pgm_event expect_event(pgm_sock_t *sock, uint32_t type);

struct pgm_socket_stats stats_of(pgm_sock_t *sock);

/* Returns 0 in the child, which dies with the test. */
pid_t start_child(void);
void expect_success(pid_t child);
void kill_child(pid_t child);

unsigned count_entries(const char *folder);

/* Of rings and slips in this process. */
unsigned count_mappings(void);

#endif
