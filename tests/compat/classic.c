#include "classic.h"

#include <dirent.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

void classic_require(bool holds, const char *condition, int line)
{
    if (holds)
        return;
    (void)fprintf(stderr, "line %d: %s is false\n", line, condition);
    exit(3);
}

static void log_to_stderr(const int level, const char *line, void *closure)
{
    (void)level, (void)closure;
    (void)fprintf(stderr, "%s\n", line);
}

void classic_start(void)
{
    (void)setvbuf(stdout, NULL, _IOLBF, 0);
    (void)fprintf(stderr, "revision %s\n", pgm_build_revision);
    if (!getenv("CLASSIC_NO_HANDLER"))
        pgm_log_set_handler(log_to_stderr, NULL);
    REQUIRE(pgm_init(NULL));
}

bool classic_set(pgm_sock_t *sock, int option, int value)
{
    return pgm_setsockopt(sock, IPPROTO_PGM, option, &value, sizeof value);
}

int classic_get(pgm_sock_t *sock, int option)
{
    int value = -1;
    socklen_t length = sizeof value;

    return pgm_getsockopt(sock, IPPROTO_PGM, option, &value, &length) ? value : -1;
}

bool classic_create(classic *self)
{
    return pgm_getaddrinfo(self->network, NULL, &self->info, &self->error) &&
           pgm_socket(&self->sock, self->info->ai_send_addrs[0].gsr_group.ss_family, SOCK_SEQPACKET,
                      self->is_raw ? IPPROTO_PGM : IPPROTO_UDP, &self->error);
}

void classic_configure(classic *self, int omitted_option)
{
    static const int heartbeats[] = { 10000, 50000, 100000, 500000, 1000000 };
    const int with_ports = self->is_raw || self->has_default_ports ? 0 : SENDS | RECEIVES;
    const struct {
        int roles;
        int option;
        int value;
    } settings[] = {
        { with_ports, PGM_UDP_ENCAP_UCAST_PORT, CLASSIC_PORT },
        { with_ports, PGM_UDP_ENCAP_MCAST_PORT, CLASSIC_PORT },
        { SENDS | RECEIVES, PGM_MTU, self->mtu ? self->mtu : 1500 },
        { self->roles == SENDS ? SENDS : 0, PGM_SEND_ONLY, 1 },
        { self->roles == RECEIVES ? RECEIVES : 0, PGM_RECV_ONLY, 1 },
        { SENDS, PGM_TXW_SQNS, 2000 },
        { SENDS, PGM_AMBIENT_SPM, 1000000 },
        { RECEIVES, PGM_RXW_SQNS, 2000 },
        { RECEIVES, PGM_PEER_EXPIRY, 300000000 },
        { RECEIVES, PGM_SPMR_EXPIRY, 25000 },
        { RECEIVES, PGM_NAK_BO_IVL, 10000 },
        { RECEIVES, PGM_NAK_RPT_IVL, 100000 },
        { RECEIVES, PGM_NAK_RDATA_IVL, 100000 },
        { RECEIVES, PGM_NAK_DATA_RETRIES, 200 },
        { RECEIVES, PGM_NAK_NCF_RETRIES, 200 },
    };

    for (size_t i = 0; i < PGM_N_ELEMENTS(settings); i++) {
        if ((settings[i].roles & self->roles) && settings[i].option != omitted_option)
            REQUIRE(classic_set(self->sock, settings[i].option, settings[i].value));
    }
    if ((self->roles & SENDS) && omitted_option != PGM_HEARTBEAT_SPM)
        REQUIRE(pgm_setsockopt(self->sock, IPPROTO_PGM, PGM_HEARTBEAT_SPM, heartbeats,
                               sizeof heartbeats));
    if (self->rate && !classic_set(self->sock, PGM_ODATA_MAX_RTE, self->rate))
        printf("rate refused\n");
}

/* Names the interface by index alone, as libzmq does. */
bool classic_bind(classic *self)
{
    const struct pgm_interface_req_t interface = { .ir_interface =
                                                       self->info->ai_recv_addrs[0].gsr_interface };
    const struct pgm_sockaddr_t address = { CLASSIC_PORT,
                                            { { { 1, 2, 3, 4, 5, 6 } }, self->source_port } };

    return pgm_bind3(self->sock, &address, sizeof address, &interface, sizeof interface, &interface,
                     sizeof interface, &self->error);
}

bool classic_join(classic *self)
{
    return pgm_setsockopt(self->sock, IPPROTO_PGM, PGM_JOIN_GROUP, self->info->ai_recv_addrs,
                          sizeof(struct group_req)) &&
           pgm_setsockopt(self->sock, IPPROTO_PGM, PGM_SEND_GROUP, self->info->ai_send_addrs,
                          sizeof(struct group_req)) &&
           classic_set(self->sock, PGM_MULTICAST_LOOP, !self->has_no_loop) &&
           classic_set(self->sock, PGM_MULTICAST_HOPS, 1) &&
           classic_set(self->sock, PGM_NOBLOCK, !self->is_blocking);
}

bool classic_open(classic *self)
{
    if (!classic_create(self))
        return false;
    classic_configure(self, 0);
    return classic_bind(self) && classic_join(self) && pgm_connect(self->sock, &self->error);
}

void classic_close(classic *self, bool flush)
{
    if (self->sock)
        REQUIRE(pgm_close(self->sock, flush));
    if (self->info)
        pgm_freeaddrinfo(self->info);
    pgm_clear_error(&self->error);
    self->sock = NULL;
    self->info = NULL;
}

void classic_wait(pgm_sock_t *sock, int status)
{
    struct pollfd fds[PGM_BUS_SOCKET_READ_COUNT];
    int count = PGM_BUS_SOCKET_READ_COUNT;
    struct timeval remain = { 0, 100000 };
    socklen_t length = sizeof remain;

    if (status == PGM_IO_STATUS_TIMER_PENDING || status == PGM_IO_STATUS_RATE_LIMITED)
        REQUIRE(
            pgm_getsockopt(sock, IPPROTO_PGM,
                           status == PGM_IO_STATUS_RATE_LIMITED ? PGM_RATE_REMAIN : PGM_TIME_REMAIN,
                           &remain, &length));
    REQUIRE(pgm_poll_info(sock, fds, &count, POLLIN) > 0);
    poll(fds, (nfds_t)count, remain.tv_sec ? 100 : (int)MIN(remain.tv_usec / 1000 + 1, 100));
}

int classic_count_entries(const char *path)
{
    DIR *folder = opendir(path);
    int count = 0;

    REQUIRE(folder != NULL);
    while (folder && readdir(folder))
        count++;
    if (folder)
        closedir(folder);
    return count;
}

bool classic_is_idle(int status)
{
    return status == PGM_IO_STATUS_WOULD_BLOCK || status == PGM_IO_STATUS_TIMER_PENDING ||
           status == PGM_IO_STATUS_RATE_LIMITED;
}

const char *classic_status(int status)
{
    static const char *const names[] = { "ERROR",        "NORMAL",        "RESET",
                                         "FIN",          "EOF",           "WOULD_BLOCK",
                                         "RATE_LIMITED", "TIMER_PENDING", "CONGESTION" };

    return (size_t)status < PGM_N_ELEMENTS(names) ? names[status] : "unknown";
}

void classic_isolate(const char *name, void (*run)(void))
{
    int status = 0;
    const pid_t child = fork();

    if (child == 0) {
        alarm(20);
        run();
        exit(0);
    }
    REQUIRE(waitpid(child, &status, 0) == child);
    if (WIFSIGNALED(status))
        printf("%s ends => %s\n", name, strsignal(WTERMSIG(status)));
    else
        printf("%s ends => status %d\n", name, WEXITSTATUS(status));
}
