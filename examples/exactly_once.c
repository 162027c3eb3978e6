/* Adds up the numbers of a durable stream, each exactly once, however often it is killed.
 *
 * A cursor is written apart from a program's own state, so a crash between the two repeats some
 * messages. This program keeps its position in the same file as its total, and replaces that file
 * in one step. With a database, the position would be a row in the same transaction. */
#include <errno.h>
#include <inttypes.h>
#include <pgm/ext.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { BATCH = 256, TEXT_SIZE = 4096 };

struct state {
    uint64_t stream;
    uint64_t next; /* position */
    int64_t total;
};

static void fail(const char *what, const char *why)
{
    (void)fprintf(stderr, "exactly_once: %s: %s\n", what, why);
    exit(1);
}

static struct state load(const char *path)
{
    struct state state = { .next = 1 };
    char text[100] = "";
    FILE *file = fopen(path, "re");
    if (file == NULL && errno == ENOENT)
        return state;
    if (file == NULL)
        fail(path, strerror(errno));
    char *at = fgets(text, sizeof text, file) ? text : "";
    (void)fclose(file);
    state.stream = strtoull(at, &at, 16);
    state.next = strtoull(at, &at, 10);
    state.total = strtoll(at, &at, 10);
    if (state.next == 0 || *at != '\n')
        fail(path, "it is not a state of this program");
    return state;
}

static void store(const char *path, const struct state *state)
{
    char draft[TEXT_SIZE];
    (void)snprintf(draft, sizeof draft, "%s.new", path);
    FILE *file = fopen(draft, "we");
    if (file == NULL ||
        fprintf(file, "%016" PRIx64 " %" PRIu64 " %" PRId64 "\n", state->stream, state->next,
                state->total) < 0 ||
        fflush(file) != 0 || fsync(fileno(file)) != 0 || fclose(file) != 0 ||
        rename(draft, path) != 0)
        fail(path, strerror(errno));
}

static void add(struct state *state, const struct pgm_message *message)
{
    struct pgm_message_info info;
    char text[24] = "";
    pgm_get_message_info(message, &info, sizeof info);
    if (info.stream == 0)
        fail("a message has no position", "give its source a journal");
    memcpy(text, message->data, message->length < sizeof text ? message->length : sizeof text - 1);
    if (__builtin_add_overflow(state->total, strtoll(text, NULL, 10), &state->total))
        fail("the total", "it is too large");
    state->stream = info.stream;
    state->next = info.position + 1;
}

int main(int argc, char **argv)
{
    if (argc != 3 || argv[1][0] == '-') {
        (void)fputs(
            "Usage: exactly_once ENDPOINT STATE\n"
            "  exactly_once 'epgm://lo;239.192.0.1:7500' total.txt &\n"
            "  seq 100 | pgmcat send --lines 'epgm://lo;239.192.0.1:7500?journal=numbers'\n",
            stderr);
        return 2;
    }
    struct state state = load(argv[2]);

    /* With the stream named, a journal that was wiped is read from its start. */
    char endpoint[TEXT_SIZE];
    (void)snprintf(endpoint, sizeof endpoint, "%s%cjoin=%" PRIu64 "@%" PRIx64, argv[1],
                   strchr(argv[1], '?') ? '&' : '?', state.next, state.stream);
    pgm_sock_t *sock = pgm_open(endpoint, PGM_RECEIVER, NULL);
    if (sock == NULL)
        fail("cannot open", pgm_last_error());

    for (;;) {
        struct pgm_message messages[BATCH];
        struct pgm_event loss;
        char text[256];
        size_t count = 0;
        const int status = pgm_recv_batch(sock, messages, BATCH, 0, &count);
        if (status == PGM_IO_STATUS_ERROR)
            fail("cannot receive", pgm_last_error());
        if (status == PGM_IO_STATUS_RESET && pgm_last_event(sock, &loss))
            (void)fprintf(stderr, "exactly_once: %s\n",
                          pgm_event_describe(&loss, text, sizeof text));
        if (count == 0)
            continue;
        for (size_t i = 0; i < count; i++)
            add(&state, &messages[i]);
        store(argv[2], &state);
        printf("position %" PRIu64 ", total %" PRId64 "\n", state.next - 1, state.total);
        (void)fflush(stdout);
    }
}
