/* Prints "what => result" for every socket option: read and written, at each stage of a socket. */
#include "classic.h"

#include <arpa/inet.h>
#include <limits.h>

#define OPTION(name)      \
    {                     \
        PGM_##name, #name \
    }

static const struct option {
    int number;
    const char *name;
} options[] = { OPTION(SEND_SOCK),
                OPTION(RECV_SOCK),
                OPTION(REPAIR_SOCK),
                OPTION(PENDING_SOCK),
                OPTION(ACK_SOCK),
                OPTION(TIME_REMAIN),
                OPTION(RATE_REMAIN),
                OPTION(IP_ROUTER_ALERT),
                OPTION(MTU),
                OPTION(MSSS),
                OPTION(MSS),
                OPTION(PDU),
                OPTION(MULTICAST_LOOP),
                OPTION(MULTICAST_HOPS),
                OPTION(TOS),
                OPTION(AMBIENT_SPM),
                OPTION(HEARTBEAT_SPM),
                OPTION(TXW_BYTES),
                OPTION(TXW_SQNS),
                OPTION(TXW_SECS),
                OPTION(TXW_MAX_RTE),
                OPTION(PEER_EXPIRY),
                OPTION(SPMR_EXPIRY),
                OPTION(RXW_BYTES),
                OPTION(RXW_SQNS),
                OPTION(RXW_SECS),
                OPTION(RXW_MAX_RTE),
                OPTION(NAK_BO_IVL),
                OPTION(NAK_RPT_IVL),
                OPTION(NAK_RDATA_IVL),
                OPTION(NAK_DATA_RETRIES),
                OPTION(NAK_NCF_RETRIES),
                OPTION(USE_FEC),
                OPTION(USE_CR),
                OPTION(USE_PGMCC),
                OPTION(SEND_ONLY),
                OPTION(RECV_ONLY),
                OPTION(PASSIVE),
                OPTION(ABORT_ON_RESET),
                OPTION(NOBLOCK),
                OPTION(SEND_GROUP),
                OPTION(JOIN_GROUP),
                OPTION(LEAVE_GROUP),
                OPTION(BLOCK_SOURCE),
                OPTION(UNBLOCK_SOURCE),
                OPTION(JOIN_SOURCE_GROUP),
                OPTION(LEAVE_SOURCE_GROUP),
                OPTION(MSFILTER),
                OPTION(UDP_ENCAP_UCAST_PORT),
                OPTION(UDP_ENCAP_MCAST_PORT),
                OPTION(UNCONTROLLED_ODATA),
                OPTION(UNCONTROLLED_RDATA),
                OPTION(ODATA_MAX_RTE),
                OPTION(RDATA_MAX_RTE) };

static const struct option *const options_end = options + PGM_N_ELEMENTS(options);
static const char V4[] = "10.77.0.1;239.192.0.1";
static const char V6[] = "fd77::1;ff08::1";

static socklen_t size_of(int option)
{
    switch (option) {
    case PGM_TIME_REMAIN:
    case PGM_RATE_REMAIN:
        return sizeof(struct timeval);
    case PGM_HEARTBEAT_SPM:
        return 8 * sizeof(int);
    case PGM_USE_FEC:
        return sizeof(struct pgm_fecinfo_t);
    case PGM_USE_PGMCC:
        return sizeof(struct pgm_pgmccinfo_t);
    case PGM_SEND_GROUP:
        return sizeof(struct group_req);
    default:
        return sizeof(int);
    }
}

static bool takes_group(int option)
{
    return option >= PGM_SEND_GROUP && option <= PGM_MSFILTER;
}

static void print_value(pgm_sock_t *sock, int option)
{
    union {
        int numbers[8];
        struct group_req group;
    } value;
    socklen_t length = size_of(option);

    memset(&value, 0, sizeof value);
    if (!pgm_getsockopt(sock, IPPROTO_PGM, option, &value, &length)) {
        printf("unreadable\n");
        return;
    }
    if (option <= PGM_ACK_SOCK) {
        printf("%s", value.numbers[0] > 2 ? "a descriptor" : "no descriptor");
    } else if (option <= PGM_RATE_REMAIN) {
        printf("a time");
    } else if (option == PGM_SEND_GROUP) {
        const struct sockaddr_in *group = (struct sockaddr_in *)&value.group.gr_group;
        printf("family %d, %x", group->sin_family, ntohl(group->sin_addr.s_addr));
    } else {
        for (size_t i = 0; i * sizeof(int) < size_of(option); i++)
            printf("%s%d", i ? " " : "", value.numbers[i]);
    }
    printf(", length %u\n", length);
}

static void read_all(const char *kind, const char *stage, const classic *self)
{
    for (const struct option *option = options; option < options_end; option++) {
        if ((option->number == PGM_TXW_BYTES || option->number == PGM_TXW_SQNS) &&
            !(self->roles & SENDS))
            continue; /* see missing_window() */
        printf("%s of %s %s => ", option->name, stage, kind);
        print_value(self->sock, option->number);
    }
}

static void walk_through_stages(const char *kind, classic self)
{
    REQUIRE(classic_create(&self));
    read_all(kind, "new", &self);
    classic_configure(&self, 0);
    REQUIRE(classic_bind(&self));
    read_all(kind, "bound", &self);
    REQUIRE(classic_join(&self) && pgm_connect(self.sock, NULL));
    read_all(kind, "connected", &self);
    for (const struct option *option = options; option < options_end; option++)
        printf("%s set on connected %s => %d\n", option->name, kind,
               classic_set(self.sock, option->number, 100));
    classic_close(&self, false);
}

static void stages(void)
{
    walk_through_stages("UDP4 bus", (classic){ V4, SENDS | RECEIVES, .rate = 1000000 });
    walk_through_stages("UDP4 source", (classic){ V4, SENDS, .mtu = 600 });
    walk_through_stages("UDP6 receiver", (classic){ V6, .roles = RECEIVES });
    walk_through_stages("raw4 bus", (classic){ V4, SENDS | RECEIVES, .is_raw = true });
    walk_through_stages("raw6 source", (classic){ V6, SENDS, .is_raw = true });
}

static void missing_window(void)
{
    classic self = { V4, .roles = RECEIVES };

    REQUIRE(classic_open(&self));
    printf("TXW_BYTES of a receiver => %d\n", classic_get(self.sock, PGM_TXW_BYTES));
    classic_close(&self, false);
}

static pgm_sock_t *new_socket(void)
{
    pgm_sock_t *sock = NULL;

    REQUIRE(pgm_socket(&sock, AF_INET, SOCK_SEQPACKET, IPPROTO_UDP, NULL));
    return sock;
}

static void try_value(int option, const void *value, socklen_t length)
{
    pgm_sock_t *sock = new_socket();

    if (pgm_setsockopt(sock, IPPROTO_PGM, option, value, length))
        print_value(sock, option);
    else
        printf("refused\n");
    REQUIRE(pgm_close(sock, false));
}

static void values(void)
{
    static const int samples[] = { -1, 0, 1, 35, 36, 255, 256, 65535, 65536, INT_MAX - 1, INT_MAX };
    const long long wide = 100;

    for (const struct option *option = options; option < options_end; option++) {
        if (takes_group(option->number))
            continue;
        for (size_t i = 0; i < PGM_N_ELEMENTS(samples); i++) {
            printf("%s = %d => ", option->name, samples[i]);
            try_value(option->number, &samples[i], sizeof(int));
        }
        printf("%s of one byte => ", option->name);
        try_value(option->number, &wide, 1);
        printf("%s of eight bytes => ", option->name);
        try_value(option->number, &wide, sizeof wide);
    }
}

static void structures(void)
{
    static const struct pgm_fecinfo_t codes[] = {
        { 255, 0, 8, true, true }, { 20, 4, 16, false, false }, { 255, 1, 128, true, false },
        { 255, 0, 3, true, true }, { 255, 0, 1, true, true },   { 8, 0, 8, true, true },
    };
    const struct pgm_pgmccinfo_t congestion = { 50000, 75, 500 };

    for (size_t i = 0; i < PGM_N_ELEMENTS(codes); i++) {
        printf("USE_FEC (%d, %d) => ", codes[i].block_size, codes[i].group_size);
        try_value(PGM_USE_FEC, &codes[i], sizeof *codes);
    }
    printf("USE_PGMCC as usual => ");
    try_value(PGM_USE_PGMCC, &congestion, sizeof congestion);
}

static void other_levels(void)
{
    pgm_sock_t *sock = new_socket();

    for (int option = SO_SNDBUF; option <= SO_KEEPALIVE; option++) {
        int value = 50000;
        socklen_t length = sizeof value;
        const bool is_set = pgm_setsockopt(sock, SOL_SOCKET, option, &value, length);
        const bool is_read = pgm_getsockopt(sock, SOL_SOCKET, option, &value, &length);
        printf("socket option %d => %d %d %d\n", option, is_set, is_read, value);
    }
    printf("unknown option => %d %d\n", classic_set(sock, 0x1fff, 1), classic_get(sock, 0x1fff));
    printf("no socket => %d %d\n", classic_set(NULL, PGM_MTU, 1500), classic_get(NULL, PGM_MTU));
    REQUIRE(pgm_close(sock, false));
}

static void print_bind(classic *self)
{
    if (classic_bind(self))
        printf("bound, windows of %d and %d packets\n", classic_get(self->sock, PGM_TXW_SQNS),
               classic_get(self->sock, PGM_RXW_SQNS));
    else
        printf("error %d/%d\n", self->error->domain, self->error->code);
}

static void omissions(void)
{
    for (const struct option *option = options; option < options_end; option++) {
        classic self = { V4, .roles = SENDS | RECEIVES };
        REQUIRE(classic_create(&self));
        classic_configure(&self, option->number);
        printf("%s left out => ", option->name);
        print_bind(&self);
        classic_close(&self, false);
    }
}

/* Each window's SECS and MAX_RTE options follow its SQNS, and its BYTES comes before. */
static void windows_in_seconds(void)
{
    static const int counts[] = { PGM_TXW_SQNS, PGM_RXW_SQNS };

    for (size_t i = 0; i < PGM_N_ELEMENTS(counts); i++) {
        classic self = { V4, .roles = SENDS | RECEIVES };
        REQUIRE(classic_create(&self));
        classic_configure(&self, counts[i]);
        REQUIRE(classic_set(self.sock, counts[i] + 1, 10));
        REQUIRE(classic_set(self.sock, counts[i] + 2, 300000));
        printf("window %zu in seconds => ", i);
        print_bind(&self);
        printf("window %zu in bytes => %d\n", i, classic_get(self.sock, counts[i] - 1));
        classic_close(&self, false);
    }
}

static void set_address(struct sockaddr_storage *stored, const char *text)
{
    struct sockaddr_in address = { .sin_family = AF_INET };

    REQUIRE(inet_pton(AF_INET, text, &address.sin_addr) == 1);
    memcpy(stored, &address, sizeof address);
}

static void change_membership(const classic *self, int option, const char *group)
{
    struct group_source_req request = { .gsr_interface = self->info->ai_recv_addrs->gsr_interface };
    struct group_filter filter = { .gf_interface = request.gsr_interface,
                                   .gf_fmode = MCAST_INCLUDE,
                                   .gf_numsrc = 1 };
    static int step;
    bool is_done;

    set_address(&request.gsr_group, group);
    set_address(&request.gsr_source, "10.77.0.2");
    filter.gf_group = request.gsr_group;
    filter.gf_slist[0] = request.gsr_source;
    if (option == PGM_MSFILTER)
        is_done = pgm_setsockopt(self->sock, IPPROTO_PGM, option, &filter, sizeof filter);
    else
        is_done =
            pgm_setsockopt(self->sock, IPPROTO_PGM, option, &request,
                           option <= PGM_LEAVE_GROUP ? sizeof(struct group_req) : sizeof request);
    printf("%s %s, step %d => %d\n", options[option - PGM_SEND_SOCK].name, group, ++step, is_done);
}

static void memberships(void)
{
    classic self = { V4, .roles = RECEIVES };

    REQUIRE(classic_create(&self));
    classic_configure(&self, 0);
    REQUIRE(classic_bind(&self));
    change_membership(&self, PGM_LEAVE_GROUP, "239.1.1.1");
    change_membership(&self, PGM_JOIN_GROUP, "239.1.1.1");
    change_membership(&self, PGM_JOIN_GROUP, "10.77.0.2");
    change_membership(&self, PGM_BLOCK_SOURCE, "239.1.1.1");
    change_membership(&self, PGM_UNBLOCK_SOURCE, "239.1.1.1");
    change_membership(&self, PGM_UNBLOCK_SOURCE, "239.1.1.1");
    change_membership(&self, PGM_BLOCK_SOURCE, "239.9.9.9");
    change_membership(&self, PGM_MSFILTER, "239.1.1.1");
    change_membership(&self, PGM_JOIN_SOURCE_GROUP, "232.1.1.1");
    change_membership(&self, PGM_LEAVE_SOURCE_GROUP, "232.1.1.1");
    change_membership(&self, PGM_LEAVE_GROUP, "239.1.1.1");
    classic_close(&self, false);
}

int main(void)
{
    classic_start();
    classic_isolate("stages", stages);
    classic_isolate("missing window", missing_window);
    classic_isolate("values", values);
    classic_isolate("structures", structures);
    classic_isolate("other levels", other_levels);
    classic_isolate("omissions", omissions);
    classic_isolate("windows in seconds", windows_in_seconds);
    classic_isolate("memberships", memberships);
    return !pgm_shutdown();
}
