/* network_crowd COUNT ENDPOINT [idle-first]: opens that many receivers, which then stand idle; with
 * `idle-first`, after one that a thread under SCHED_IDLE opens. Answers each line of standard input
 * with how often the library has listed the host's interfaces. */
#include <dlfcn.h>
#include <ifaddrs.h>
#include <pgm/ext.h>
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>

static atomic_uint listings;

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): the C library's is reserved
 */
int getifaddrs(struct ifaddrs **list)
{
    int (*real)(struct ifaddrs **) = (int (*)(struct ifaddrs **))dlsym(RTLD_NEXT, "getifaddrs");
    listings++;
    return real(list);
}

static void *open_when_idle(void *endpoint)
{
    pthread_setschedparam(pthread_self(), SCHED_IDLE, &(struct sched_param){ 0 });
    return pgm_open(endpoint, PGM_RECEIVER, NULL);
}

int main(int argc, char **argv)
{
    pthread_t opener;
    if (argc < 3 || (argc > 3 && (pthread_create(&opener, NULL, open_when_idle, argv[2]) != 0 ||
                                  pthread_join(opener, NULL) != 0)))
        return EXIT_FAILURE;
    for (long left = strtol(argv[1], NULL, 10); left > 0; left--) {
        if (!pgm_open(argv[2], PGM_RECEIVER, NULL)) {
            (void)fprintf(stderr, "%s\n", pgm_last_error());
            return EXIT_FAILURE;
        }
    }
    char line[16];
    do {
        printf("listings %u.\n", listings);
        (void)fflush(stdout);
    } while (fgets(line, sizeof line, stdin));
    return EXIT_SUCCESS;
}
