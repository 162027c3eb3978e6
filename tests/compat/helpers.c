/* Prints "what => result" for each part of libpgm that needs no socket. */
#include "classic.h"

#include <netdb.h>
#include <time.h>
#include <unistd.h>

#define SHOW(expression) printf("%s => %lld\n", #expression, (long long)(expression))

/* libpgm exports these without declaring them. */
extern pgm_time_t (*pgm_time_update_now)(void);
#ifndef PGM_SOCKET_H
size_t pgm_pkt_offset(bool is_fragment, sa_family_t pgmcc_family);
#endif

static void identifiers(void)
{
    pgm_tsi_t tsi = PGM_TSI_INIT;
    pgm_tsi_t other = PGM_TSI_INIT;
    char text[PGM_TSISTRLEN];

    SHOW(pgm_gsi_create_from_string(&tsi.gsi, "market data", -1));
    printf("GSI of a string => %s\n", pgm_gsi_print(&tsi.gsi));
    SHOW(pgm_gsi_create_from_string(&other.gsi, "market data, cut", 11));
    SHOW(pgm_gsi_equal(&tsi.gsi, &other.gsi));
    tsi.sport = htons(65535);
    SHOW(pgm_tsi_equal(&tsi, &other));
    printf("TSI => %s\n", pgm_tsi_print(&tsi));
    SHOW(pgm_tsi_print_r(&tsi, text, sizeof text));
    SHOW(pgm_gsi_print_r(&tsi.gsi, text, sizeof text));
    SHOW(pgm_gsi_print_r(&tsi.gsi, text, 5));
    printf("cut GSI => %s\n", text);
    SHOW(pgm_tsi_print_r(&tsi, text, 5));
    SHOW(pgm_tsi_print_r(NULL, text, sizeof text));
    SHOW(pgm_gsi_print_r(&tsi.gsi, text, 0));
    SHOW(pgm_gsi_print(NULL) == NULL);
    for (size_t length = 0; length < 4; length++) {
        const bool made = pgm_gsi_create_from_data(&other.gsi, (const uint8_t *)"\0\1\2", length);
        printf("GSI of %zu bytes => %s\n", length, made ? pgm_gsi_print(&other.gsi) : "refused");
    }
    SHOW(pgm_gsi_create_from_string(&tsi.gsi, NULL, -1));
    SHOW(pgm_gsi_create_from_hostname(&tsi.gsi, NULL));
    printf("GSI of the host's name => %s\n", pgm_gsi_print(&tsi.gsi));
    SHOW(pgm_gsi_create_from_addr(&tsi.gsi, NULL));
    tsi.gsi.identifier[4] = tsi.gsi.identifier[5] = 0;
    printf("GSI of the host's address => %s\n", pgm_gsi_print(&tsi.gsi));
}

static void errors(void)
{
    pgm_error_t *first = NULL;
    pgm_error_t *second = NULL;

    pgm_set_error(NULL, 1, 2, "nowhere");
    pgm_set_error(&first, PGM_ERROR_DOMAIN_RECV, PGM_ERROR_CONNRESET, "lost %d", 3);
    pgm_set_error(&first, PGM_ERROR_DOMAIN_IF, PGM_ERROR_NODEV, "too late");
    pgm_prefix_error(&first, "%s: ", "feed");
    pgm_prefix_error(&second, "nothing");
    SHOW(second == NULL);
    pgm_propagate_error(&second, first);
    printf("error => %d/%d %s\n", second->domain, second->code, second->message);
    pgm_clear_error(&second);
    pgm_clear_error(NULL);
    printf("cleared => %d\n", second == NULL);
    for (int code = 0; code < 134; code++)
        printf("errno %d => %d %d\n", code, pgm_error_from_errno(code),
               pgm_error_from_eai_errno(EAI_SYSTEM, code));
    for (int code = -12; code < 6; code++)
        printf("resolver code %d => %d %d %d %d\n", code, pgm_error_from_eai_errno(code, 0),
               pgm_error_from_h_errno(code), pgm_error_from_wsa_errno(code),
               pgm_error_from_win_errno(code));
}

static void memory(void)
{
    int *numbers = pgm_new0(int, 100);
    char *copy = pgm_memdup("abc", 4);
    volatile uint32_t counter = UINT32_MAX;

    SHOW(numbers[99]);
    copy = pgm_realloc(copy, 100000);
    printf("copy => %s\n", copy);
    pgm_free(numbers);
    pgm_free(copy);
    pgm_free(NULL);
    SHOW(pgm_malloc(0) == NULL && pgm_malloc0(0) == NULL && pgm_malloc_n(0, 8) == NULL);
    SHOW(pgm_memdup(NULL, 4) == NULL);
    SHOW(pgm_atomic_exchange_and_add32(&counter, 3));
    pgm_atomic_inc32(&counter);
    pgm_atomic_add32(&counter, 10);
    pgm_atomic_dec32(&counter);
    SHOW(pgm_atomic_read32(&counter));
}

static void buffers(void)
{
    struct pgm_sk_buff_t *skb = pgm_alloc_skb(100);

    memset(skb->head, 'x', 100);
    pgm_skb_reserve(skb, 24);
    memcpy(pgm_skb_put(skb, 6), "abcdef", 6);
    skb->pgm_data = (struct pgm_data *)((char *)skb->head + 16);
    skb->sequence = 77;
    SHOW(pgm_skb_pull(skb, 7) == NULL);
    SHOW(*(char *)pgm_skb_pull(skb, 2));
    pgm_skb_zero_pad(skb, 3);
    pgm_skb_zero_pad(skb, 10);
    SHOW(pgm_skb_get(skb)->users);

    struct pgm_sk_buff_t *copy = pgm_skb_copy(skb);
    SHOW(skb->zero_padded);
    pgm_free_skb(skb);
    SHOW(skb->users); /* NOLINT(clang-analyzer-unix.Malloc): one reference is left */
    pgm_free_skb(skb);
    printf("buffer => %u %u %u %u %u %u %u %td\n", pgm_skb_headroom(copy), copy->len,
           pgm_skb_tailroom(copy), copy->truesize, copy->users, copy->sequence, copy->zero_padded,
           (char *)copy->pgm_data - (char *)copy->head);
    SHOW(memcmp(copy->data, "cdef\0\0\0x", 8));
    SHOW(copy->pgm_header == NULL && pgm_skb_is_valid(copy));
    pgm_free_skb(copy);
    for (int is_fragment = 0; is_fragment < 2; is_fragment++)
        printf("packet offsets %d => %zu %zu %zu\n", is_fragment, pgm_pkt_offset(is_fragment, 0),
               pgm_pkt_offset(is_fragment, AF_INET), pgm_pkt_offset(is_fragment, AF_INET6));
}

static void overrun(void)
{
    pgm_skb_put(pgm_alloc_skb(10), 11); /* NOLINT(clang-analyzer-unix.Malloc): aborts */
}

static void times(void)
{
    const pgm_time_t now = pgm_time_update_now();
    time_t seconds = 0;

    pgm_time_since_epoch(&now, &seconds);
    SHOW(llabs(time(NULL) - seconds) < 30 && pgm_to_secs(now) == (uint64_t)seconds);
    SHOW(pgm_secs(5000) + pgm_msecs(2) + pgm_usecs(3) + pgm_nsecs(4999));
    SHOW(pgm_to_secs(2500000) + pgm_to_msecs(2500) + pgm_to_usecs(7) + pgm_to_nsecs(3));
    printf("fractions => %g %g %g %g\n", pgm_to_secsf(1500), pgm_to_msecsf(1500),
           pgm_to_usecsf(1500), pgm_to_nsecsf(1500));
}

static void count_lines(const int level, const char *line, void *closure)
{
    *(int *)closure += level == PGM_LOG_LEVEL_NORMAL && strncmp(line, "Info: ", 6) == 0 &&
                       strstr(line, "10.77.0.1");
}

static void logging(void)
{
    int lines = 0;

    SHOW(pgm_log_set_handler(count_lines, &lines) != NULL);
    pgm_min_log_level = PGM_LOG_LEVEL_ERROR;
    pgm_if_print_all();
    SHOW(lines);
    pgm_min_log_level = PGM_LOG_LEVEL_NORMAL;
    pgm_if_print_all();
    SHOW(lines > 0);
    SHOW(pgm_log_set_handler(NULL, NULL) == count_lines);
}

static void counting(void)
{
    pgm_error_t *error = NULL;

    printf("second init => %d\n", pgm_init(NULL));
    for (int i = 1; i <= 3; i++) {
        const bool was_started = pgm_shutdown();
        printf("shutdown %d => %d, supported %d\n", i, was_started, pgm_supported());
    }
    setenv("PGM_TIMER", "sundial", 1);
    printf("init with an unknown timer => %d\n", pgm_init(&error));
    printf("its error => %d/%d\n", error->domain, error->code);
    pgm_error_free(error);
    setenv("PGM_TIMER", "GTOD", 1);
    setenv("PGM_MIN_LOG_LEVEL", "WARNING", 1);
    setenv("PGM_LOG_MASK", "0x0022", 1);
    setenv("PGM_DEBUG", "gc-friendly", 1);
    printf("init again => %d\n", pgm_init(NULL));
    printf("environment => %d %x %d\n", pgm_min_log_level, pgm_log_mask, pgm_mem_gc_friendly);
}

static void dropping(void)
{
    pgm_drop_superuser();
    printf("user => %u %u\n", getuid(), geteuid());
    printf("group => %u %u\n", getgid(), getegid());
}

int main(void)
{
    classic_start();
    printf("version => %u.%u.%u\n", pgm_major_version, pgm_minor_version, pgm_micro_version);
    SHOW(*pgm_build_date && *pgm_build_time && *pgm_build_system && *pgm_build_machine);
    printf("globals => %d %x %d %d\n", pgm_min_log_level, pgm_log_mask, pgm_mem_gc_friendly,
           pgm_ipproto_pgm);
    printf("families => %s %s %s %s\n", pgm_family_string(AF_UNSPEC), pgm_family_string(AF_INET),
           pgm_family_string(AF_INET6), pgm_family_string(AF_UNIX));
    classic_isolate("identifiers", identifiers);
    classic_isolate("errors", errors);
    classic_isolate("memory", memory);
    classic_isolate("buffers", buffers);
    classic_isolate("overrun", overrun);
    classic_isolate("times", times);
    classic_isolate("logging", logging);
    classic_isolate("counting", counting);
    classic_isolate("dropping", dropping);
    return !pgm_shutdown();
}
