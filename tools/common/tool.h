/* The conventions that all programs share. A program calls tool_init(), opens its sockets and
 * files, calls tool_drop_privileges(), and works until it is done or tool_stopping(). It then
 * returns tool_finish(status) from main. */
#ifndef PGMCAST_TOOL_H
#define PGMCAST_TOOL_H

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

G_BEGIN_DECLS

/* Exit statuses. A program may add its own from 3 up. */
enum { TOOL_OK = 0, TOOL_FAILED = 1, TOOL_USAGE = 2 };

struct tool_info {
    const char *name;
    const char *arguments;       /* for the usage line, such as "ENDPOINT [FILE]" */
    const char *summary;         /* shown above the options */
    const char *examples;        /* indented lines, shown under "Examples:" */
    const GOptionEntry *options; /* ends with an empty entry; may be NULL */
};

/* Parses the command line and leaves only the program's name and its operands in argv. Exits after
 * --help, --version or a bad option. Numbers are still read and printed as in the C locale. */
void tool_init(const struct tool_info *info, int *argc, char ***argv);

/* Each prints "name: message" on standard error as one line, made safe for a terminal. */
void tool_error(const char *format, ...) G_GNUC_PRINTF(1, 2);
/* Exits with TOOL_FAILED. */
G_GNUC_NORETURN void tool_fail(const char *format, ...) G_GNUC_PRINTF(1, 2);
/* Points to --help and exits with TOOL_USAGE. */
G_GNUC_NORETURN void tool_usage_error(const char *format, ...) G_GNUC_PRINTF(1, 2);

/* Microseconds, from "250ms", "2min" or a bare number of seconds. Anything else is a usage error
 * that names the option. The result is capped, so that it fits in nanoseconds too. */
int64_t tool_parse_time(const char *option, const char *text);

/* Flushes standard output, and returns false if any was lost. Call it straight after printing, so
 * that tool_finish() can name the cause. */
bool tool_flush(void);

/* Flushes standard output and returns status, or TOOL_FAILED with a message if output was lost
 * for any reason but a closed pipe. */
int tool_finish(int status);

/* Makes SIGINT, SIGTERM, SIGHUP and SIGPIPE requests to stop: they interrupt system calls (EINTR),
 * make tool_stop_fd() readable and run the tool_on_stop() callback. If stopping takes seconds,
 * another SIGINT ends the process. SIGHUP stays ignored under nohup. */
void tool_catch_signals(void);

/* The signal that asked to stop, or 0. */
int tool_stopping(void);

/* A descriptor to poll, readable once tool_stopping(). -1 before tool_catch_signals(). */
int tool_stop_fd(void);

/* Sets the one callback that a request to stop runs, in the signal handler, or now if one came
 * already. NULL removes it. Catches signals if that was not yet done. */
void tool_on_stop(void (*callback)(void *data), void *data);

/* Ends the process by the signal that asked it to stop, so that a shell sees why; else returns.
 * For programs whose work is left undone by stopping. Call it after cleaning up. */
void tool_end_by_signal(void);

/* Gives up root, for the user who ran sudo or else "nobody", and all capabilities. Where that user
 * does not exist, as in a user namespace, only the capabilities go. Exits if it fails. */
void tool_drop_privileges(void);

/* Has that give up only capabilities: over ipc the user decides who may talk to whom, and a
 * journal's files are that user's. */
void tool_keep_user(void);

struct pgm_sock_t;

/* pgm_open() that exits with the library's message on failure, and has a request to stop call
 * pgm_interrupt(). One socket at a time; end it with tool_close(). */
struct pgm_sock_t *tool_open(const char *endpoint, int roles);

/* The same, once `adjust` has changed what the endpoint gave, in ways that no key can say. */
struct pgm_config;
struct pgm_sock_t *tool_open_adjusted(const char *endpoint, int roles,
                                      void (*adjust)(struct pgm_config *config));

/* A socket's statistics, or zeros if it has none. */
struct pgm_socket_stats;
struct pgm_socket_stats tool_stats(struct pgm_sock_t *sock);

/* pgm_close() for a socket from tool_open(). */
void tool_close(struct pgm_sock_t *sock, bool linger);

/* Whether a character is a control, a direction override or the like. */
bool tool_steers_display(gunichar character);

/* Returns text with control characters, direction overrides and bytes that are not UTF-8 written
 * as \xNN. A length of -1 means that text ends with a NUL. Free the result with g_free(). */
char *tool_printable(const char *text, gssize length);

/* Appends a message as one line; for a terminal, as tool_printable() would. Returns true if it is
 * for a file, and a line feed inside it was written as \x0a. */
bool tool_append_line(GString *text, const char *message, size_t length, bool is_for_terminal);

/* Returns text with every `old` replaced. Free the result with g_free(). */
char *tool_replaced(const char *text, const char *old, const char *replacement);

/* Returned by value, so that printf("%s", tool_size(n).text) needs no buffer. */
struct tool_text {
    char text[32];
};

struct tool_text tool_size(uint64_t bytes);          /* "512 B", "1.50 MB" */
struct tool_text tool_rate(double bytes_per_second); /* "94.1 Mbit/s" */
struct tool_text tool_count(double count);           /* "999", "12.3k", "4.56M" */
struct tool_text tool_duration(double seconds);      /* "250 us", "1.50 s", "2m05s", "3h07m" */

G_END_DECLS

#endif
