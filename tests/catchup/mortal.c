/* A publisher or a subscriber for test_catch_up_kills.py, which writes down what it does as it
 * goes.
 *
 *   mortal send ENDPOINT NAME   sends "NAME-1", "NAME-2" ... with filling, and prints each once it
 * is kept mortal recv ENDPOINT        prints "POSITION TEXT" for each message, or "lost FIRST END"
 */
#include <glib.h>
#include <inttypes.h>
#include <pgm/ext.h>
#include <stdio.h>

enum { BATCH = 16, PAUSE_US = 4000, NAME_SIZE = 32 };

static void print(GString *lines)
{
    if (fwrite(lines->str, 1, lines->len, stdout) != lines->len)
        g_error("cannot write");
    g_string_truncate(lines, 0);
}

static size_t length_of(const char *text)
{
    const unsigned hash = g_str_hash(text);
    return NAME_SIZE + (hash % 16 == 0 ? hash % 5000 : hash % 100);
}

static void publish(pgm_sock_t *sock, const char *name, GString *lines)
{
    for (unsigned number = 1; pgm_flush(sock) == PGM_IO_STATUS_NORMAL; g_usleep(PAUSE_US)) {
        print(lines);
        for (unsigned end = number + 4; number < end; number++) {
            char message[NAME_SIZE + 5000] = "";
            g_snprintf(message, NAME_SIZE, "%s-%u", name, number);
            memset(message + NAME_SIZE, (char)g_str_hash(message), sizeof message - NAME_SIZE);
            if (pgm_send(sock, message, length_of(message), NULL) != PGM_IO_STATUS_NORMAL)
                return;
            g_string_append_printf(lines, "%s\n", message);
        }
    }
}

static void describe(const struct pgm_message *message, GString *lines)
{
    struct pgm_message_info info;
    const char *text = message->data;
    pgm_get_message_info(message, &info, sizeof info);
    bool is_whole = message->length == length_of(text);
    for (size_t i = NAME_SIZE; i < message->length; i++)
        is_whole &= text[i] == (char)g_str_hash(text);
    g_string_append_printf(lines, "%" PRIu64 " %s\n", info.position, is_whole ? text : "damaged");
}

static void subscribe(pgm_sock_t *sock, GString *lines)
{
    struct pgm_message messages[BATCH];
    struct pgm_event loss;
    size_t count = 0;
    for (int status;
         (status = pgm_recv_batch(sock, messages, BATCH, 0, &count)) != PGM_IO_STATUS_ERROR;
         print(lines)) {
        if (status == PGM_IO_STATUS_RESET && pgm_last_event(sock, &loss))
            g_string_append_printf(lines, "lost %" PRIu64 " %" PRIu64 "\n", loss.position,
                                   loss.end_position);
        for (size_t i = 0; i < count; i++)
            describe(&messages[i], lines);
    }
}

int main(int argc, char **argv)
{
    g_autoptr(GString) lines = g_string_new(NULL);
    (void)setvbuf(stdout, NULL, _IONBF, 0);
    pgm_sock_t *sock =
        argc > 2 ? pgm_open(argv[2], argc == 4 ? PGM_SENDER : PGM_RECEIVER, NULL) : NULL;
    if (sock && argc == 4)
        publish(sock, argv[3], lines);
    else if (sock)
        subscribe(sock, lines);
    (void)fprintf(stderr, "mortal: %s\n", pgm_last_error());
    return 1;
}
