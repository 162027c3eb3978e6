/* Sockets that come and go: lifecycle churn|shutdown|threads|fork|exec|dead-link.
 * Prints "what => result". */
#include "classic.h"

#include <fcntl.h>
#include <malloc.h>
#include <pthread.h>
#include <signal.h>
#include <unistd.h>

static const char NETWORK[] = "eth0;239.192.0.1";
static classic source = { NETWORK, .roles = SENDS };
static classic receiver = { NETWORK, RECEIVES, .is_blocking = true };

static int count_mappings(void)
{
    FILE *maps = fopen("/proc/self/maps", "re");
    int count = 0;

    REQUIRE(maps != NULL);
    for (int c; maps && (c = fgetc(maps)) != EOF;)
        count += c == '\n';
    if (maps)
        (void)fclose(maps);
    return count;
}

static void open_and_close(int times, int roles)
{
    for (int i = 0; i < times; i++) {
        classic self = { NETWORK, .roles = roles };
        REQUIRE(pgm_init(NULL) && classic_open(&self));
        classic_close(&self, roles == RECEIVES);
        REQUIRE(pgm_shutdown());
    }
}

/* A thread that has been joined stays listed for a moment. */
static int threads_beyond(int expected)
{
    for (int tries = 0; tries < 500 && classic_count_entries("/proc/self/task") > expected; tries++)
        usleep(10000);
    return classic_count_entries("/proc/self/task") - expected;
}

static void churn(void)
{
    const int threads = classic_count_entries("/proc/self/task");

    open_and_close(10, SENDS | RECEIVES);
    const int descriptors = classic_count_entries("/proc/self/fd");
    const int mappings = count_mappings();
    const size_t heap = mallinfo2().uordblks;
    open_and_close(1000, RECEIVES);
    open_and_close(100, SENDS);
    printf("descriptors => %d\n", classic_count_entries("/proc/self/fd") - descriptors);
    printf("threads => %d\n", threads_beyond(threads));
    printf("mappings => %d\n", count_mappings() - mappings);
    printf("heap => %td\n", (ptrdiff_t)(mallinfo2().uordblks - heap));
}

static void last_shutdown(void)
{
    const int descriptors = classic_count_entries("/proc/self/fd");

    REQUIRE(pgm_init(NULL) && classic_open(&source) && classic_open(&receiver) && pgm_shutdown());
    printf("send after an inner shutdown => %s\n",
           classic_status(pgm_send(source.sock, "x", 1, NULL)));
    REQUIRE(pgm_shutdown());
    printf("descriptors => %d\n", classic_count_entries("/proc/self/fd") - descriptors);
    source.sock = receiver.sock = NULL;
    REQUIRE(pgm_init(NULL));
}

static void *churn_in_thread(void *unused)
{
    open_and_close(25, SENDS | RECEIVES);
    return unused;
}

/* Each thread may be the first to start the library, or the last to stop it. */
static void racing_threads(void)
{
    const int descriptors = classic_count_entries("/proc/self/fd");
    pthread_t threads[4];

    REQUIRE(pgm_shutdown());
    for (size_t i = 0; i < PGM_N_ELEMENTS(threads); i++)
        REQUIRE(pthread_create(&threads[i], NULL, churn_in_thread, NULL) == 0);
    for (size_t i = 0; i < PGM_N_ELEMENTS(threads); i++)
        pthread_join(threads[i], NULL);
    printf("descriptors => %d\n", classic_count_entries("/proc/self/fd") - descriptors);
    REQUIRE(pgm_init(NULL));
}

static void exchange(const char *who, const char *text)
{
    char buffer[32] = "";

    REQUIRE(pgm_send(source.sock, text, strlen(text), NULL) == PGM_IO_STATUS_NORMAL);
    const int status = pgm_recv(receiver.sock, buffer, sizeof buffer - 1, 0, NULL, NULL);
    printf("%s => %s %s\n", who, classic_status(status), buffer);
}

static void in_child(void)
{
    char byte = 0;

    printf("inherited send => %s\n", classic_status(pgm_send(source.sock, &byte, 1, NULL)));
    printf("inherited recv => %s\n",
           classic_status(pgm_recv(receiver.sock, &byte, 1, 0, NULL, NULL)));
    classic_close(&source, true);
    classic_close(&receiver, true);
    source.network = receiver.network = "eth0;239.192.0.2";
    REQUIRE(classic_open(&receiver) && classic_open(&source));
    exchange("child's own sockets", "child");
    REQUIRE(pgm_shutdown());
}

static void forking(void)
{
    REQUIRE(classic_open(&receiver) && classic_open(&source));
    exchange("before the fork", "first");
    classic_isolate("child", in_child);
    exchange("after the fork", "second");
}

static int count_inheritable(void)
{
    int count = 0;

    for (int fd = 0; fd < 256; fd++)
        count += fcntl(fd, F_GETFD) == 0;
    return count;
}

static void close_on_exec(void)
{
    const int before = count_inheritable();

    receiver.is_raw = true;
    REQUIRE(classic_open(&receiver) && classic_open(&source));
    classic_wait(source.sock, PGM_IO_STATUS_TIMER_PENDING);
    printf("descriptors => %d\n", count_inheritable() - before);
}

static void ignore_signal(int number)
{
    (void)number;
}

static void dead_link(void)
{
    int status = PGM_IO_STATUS_NORMAL;

    source.is_blocking = true;
    REQUIRE(classic_open(&source));
    REQUIRE(sigaction(SIGALRM, &(struct sigaction){ .sa_handler = ignore_signal }, NULL) == 0);
    ualarm(20000, 20000);
    while (status == PGM_IO_STATUS_NORMAL)
        status = pgm_send(source.sock, "x", 1, NULL);
    printf("send => %s\n", classic_status(status));
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } cases[] = { { "churn", churn },  { "shutdown", last_shutdown }, { "threads", racing_threads },
                  { "fork", forking }, { "exec", close_on_exec },     { "dead-link", dead_link } };

    REQUIRE(argc == 2);
    classic_start();
    for (size_t i = 0; i < PGM_N_ELEMENTS(cases); i++) {
        if (strcmp(argv[1], cases[i].name) == 0)
            cases[i].run();
    }
    classic_close(&source, false);
    classic_close(&receiver, false);
    return !pgm_shutdown();
}
