/* A receiver in a GLib main loop, which also drives the socket's timers: there is no other thread
 * at work on it. Prints messages and news of their sources until Ctrl-C. */
#include <glib-unix.h>
#include <pgm/gsource.h>
#include <stdio.h>
#include <string.h>

enum { BATCH = 64 };

struct program {
    GMainLoop *loop;
    int status;
};

/* A message is any bytes from anyone, so only printable ones reach the terminal as they are. */
static void print_message(const struct pgm_message *message)
{
    const guchar *bytes = message->data;
    g_autoptr(GString) text = g_string_new(NULL);
    for (size_t i = 0; i < message->length; i++)
        g_string_append_printf(text, g_ascii_isprint(bytes[i]) ? "%c" : "\\x%02x", bytes[i]);
    g_print("%s: %s\n", pgm_tsi_print(&message->tsi), text->str);
}

static gboolean on_ready(pgm_sock_t *sock, gpointer data)
{
    struct program *program = data;
    struct pgm_message messages[BATCH];
    struct pgm_event event;
    char text[256];
    size_t count = 0;

    /* One batch a call is fair to the loop's other sources; it calls again while more waits. */
    const int status = pgm_recv_batch(sock, messages, BATCH, MSG_DONTWAIT, &count);
    for (size_t i = 0; i < count; i++)
        print_message(&messages[i]);
    if ((status == PGM_IO_STATUS_RESET || status == PGM_IO_STATUS_EVENT) &&
        pgm_last_event(sock, &event))
        g_print("%s\n", pgm_event_describe(&event, text, sizeof text));
    if (status == PGM_IO_STATUS_ERROR) {
        g_printerr("glib_recv: %s\n", pgm_last_error());
        program->status = 1;
        g_main_loop_quit(program->loop);
    }
    return G_SOURCE_CONTINUE;
}

static gboolean on_signal(gpointer loop)
{
    g_main_loop_quit(loop);
    return G_SOURCE_CONTINUE;
}

int main(int argc, char **argv)
{
    if (argc != 2 || argv[1][0] == '-') {
        g_printerr("Usage: glib_recv ENDPOINT\n"
                   "  glib_recv 'epgm://lo;239.192.0.1:7500'\n");
        return 2;
    }
    g_autofree char *endpoint =
        g_strconcat(argv[1], strchr(argv[1], '?') ? "&" : "?", "service=off&events=on", NULL);
    pgm_sock_t *sock = pgm_open(endpoint, PGM_RECEIVER, NULL);
    if (sock == NULL) {
        g_printerr("glib_recv: %s\n", pgm_last_error());
        return 1;
    }
    pgm_drop_superuser();

    struct program program = { g_main_loop_new(NULL, FALSE), 0 };
    GSource *source = pgm_gsource_new(sock);
    g_source_set_callback(source, (GSourceFunc)(void (*)(void))on_ready, &program, NULL);
    g_source_attach(source, NULL);
    g_unix_signal_add(SIGINT, on_signal, program.loop);
    g_unix_signal_add(SIGTERM, on_signal, program.loop);
    g_main_loop_run(program.loop);

    g_source_destroy(source);
    g_source_unref(source);
    g_main_loop_unref(program.loop);
    pgm_close(sock, false);
    return program.status;
}
