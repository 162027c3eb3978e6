/* network_node send|recv|both WHERE
 *
 * Opens a socket, then answers each line of standard input with one line of JSON:
 *   send COUNT SHORTEST LONGEST   starts sending, in a thread; "stop" cuts that short
 *   read PAUSE_US                 starts receiving, in a thread that pauses after each message
 *   join|leave GROUP
 *   join-source|leave-source|block|unblock GROUP SOURCE
 *   fork                          leaves a child that idles until it is killed with the node
 *   close                         closes the socket, after which only the end of input may come
 *   report, arrivals, finish
 */
#include "node.h"

#include <arpa/inet.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

static void print_log(const int level, const char *text, void *closure)
{
    (void)closure;
    (void)fprintf(stderr, "log %d: %s\n", level, text);
}

static void read_address(const char *text, struct sockaddr_storage *address)
{
    address->ss_family = strchr(text, ':') ? AF_INET6 : AF_INET;
    if (address->ss_family == AF_INET)
        inet_pton(AF_INET, text, &((struct sockaddr_in *)address)->sin_addr);
    else
        inet_pton(AF_INET6, text, &((struct sockaddr_in6 *)address)->sin6_addr);
}

static bool change_membership(const node *self, char **words)
{
    static const struct {
        const char *command;
        int option;
    } options[] = {
        { "join", PGM_JOIN_GROUP },
        { "leave", PGM_LEAVE_GROUP },
        { "join-source", PGM_JOIN_SOURCE_GROUP },
        { "leave-source", PGM_LEAVE_SOURCE_GROUP },
        { "block", PGM_BLOCK_SOURCE },
        { "unblock", PGM_UNBLOCK_SOURCE },
    };
    for (size_t i = 0; i < G_N_ELEMENTS(options); i++) {
        if (strcmp(words[0], options[i].command) != 0)
            continue;
        struct group_source_req request = { 0 };
        read_address(words[1], &request.gsr_group);
        if (words[2])
            read_address(words[2], &request.gsr_source);
        return pgm_setsockopt(self->sock, IPPROTO_PGM, options[i].option, &request,
                              words[2] ? sizeof request : sizeof(struct group_req));
    }
    g_error("unknown command: %s", words[0]);
}

static void join_sender(node *self)
{
    if (self->has_sender)
        pthread_join(self->sender, NULL);
    self->has_sender = false;
}

static uint64_t number(const char *word)
{
    return g_ascii_strtoull(word, NULL, 10);
}

static bool fork_idle_child(void)
{
    const pid_t child = fork();
    if (child == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        pause();
        _exit(EXIT_SUCCESS);
    }
    return child > 0;
}

static bool act(node *self, char **words)
{
    if (strcmp(words[0], "send") == 0) {
        join_sender(self);
        self->to_send = number(words[1]);
        self->shortest = number(words[2]);
        self->longest = number(words[3]);
        self->tally.is_sending = true;
        self->has_sender = pthread_create(&self->sender, NULL, send_messages, self) == 0;
        return self->has_sender;
    }
    if (strcmp(words[0], "read") == 0) {
        self->read_pause_us = (unsigned)number(words[1]);
        self->has_reader = pthread_create(&self->reader, NULL, read_messages, self) == 0;
        return self->has_reader;
    }
    if (strcmp(words[0], "stop") == 0) {
        self->to_send = 0;
        return true;
    }
    if (strcmp(words[0], "fork") == 0)
        return fork_idle_child();
    if (strcmp(words[0], "close") == 0)
        return pgm_close(g_steal_pointer(&self->sock), false);
    if (strcmp(words[0], "finish") == 0) {
        join_sender(self);
        return pgm_finish(self->sock);
    }
    return change_membership(self, words);
}

int main(int argc, char **argv)
{
    static node self = { .lock = PTHREAD_MUTEX_INITIALIZER };
    if (argc != 3)
        return EXIT_FAILURE;
    (void)setvbuf(stdout, NULL, _IOLBF, 0);
    pgm_log_set_handler(print_log, NULL);
    const int roles = (strcmp(argv[1], "recv") != 0 ? PGM_SENDER : 0) |
                      (strcmp(argv[1], "send") != 0 ? PGM_RECEIVER : 0);
    pgm_error_t *error = NULL;
    self.sock = open_socket(argv[2], roles, &error);
    print_outcome(self.sock != NULL, error ? error->message : pgm_last_error());
    pgm_error_free(error);
    if (!self.sock)
        return EXIT_FAILURE;

    char line[256];
    while (fgets(line, sizeof line, stdin)) {
        g_auto(GStrv) words = g_strsplit(g_strstrip(line), " ", 0);
        if (strcmp(words[0], "report") == 0) {
            print_report(&self);
        } else if (strcmp(words[0], "arrivals") == 0) {
            print_arrivals(&self);
        } else {
            const bool succeeded = act(&self, words);
            print_outcome(succeeded, pgm_last_error());
        }
    }
    pgm_interrupt(self.sock);
    join_sender(&self);
    if (self.has_reader)
        pthread_join(self.reader, NULL);
    return pgm_close(self.sock, false) ? EXIT_SUCCESS : EXIT_FAILURE;
}
