/* PGM sockets. The order of calls is pgm_init(), pgm_getaddrinfo(), pgm_socket(), options,
 * pgm_bind3(), PGM_JOIN_GROUP and PGM_SEND_GROUP, pgm_connect(), sending and receiving,
 * pgm_close(). pgm_open() in <pgm/ext.h> does all up to connecting in one call.
 *
 * Threads: any call may come from any thread; receive from one at a time.
 * Blocking: only the calls that say so block.
 * Errors: after false, -1 or PGM_IO_STATUS_ERROR, pgm_last_error() names the cause. */
#ifndef PGM_SOCKET_H
#define PGM_SOCKET_H

#include <sys/select.h>
#include <sys/socket.h>
#ifdef HAVE_POLL
#include <poll.h>
#endif
#ifdef HAVE_EPOLL
#include <sys/epoll.h>
#endif

#include <pgm/error.h>
#include <pgm/msgv.h>
#include <pgm/tsi.h>
#include <pgm/types.h>

PGM_BEGIN_DECLS

typedef struct pgm_sock_t pgm_sock_t;

/* These headers include each other, so any of them may be read first. */
struct pgm_iovec;
struct pgm_msgv_t;
struct pgm_sk_buff_t;
struct pollfd;

struct pgm_sockaddr_t {
    uint16_t sa_port; /* the PGM destination port, which both ends must share */
    pgm_tsi_t sa_addr;
};

/* A group on an interface. It starts as a struct group_source_req does. */
struct pgm_group_source_req {
    uint32_t gsr_interface; /* index */
    struct sockaddr_storage gsr_group;
    struct sockaddr_storage gsr_source; /* the group again, for any source */
    struct sockaddr_storage gsr_addr;   /* of the interface */
};

struct pgm_addrinfo_t {
    sa_family_t ai_family;
    uint32_t ai_recv_addrs_len;
    struct pgm_group_source_req *ai_recv_addrs;
    uint32_t ai_send_addrs_len;
    struct pgm_group_source_req *ai_send_addrs;
};

#define PGM_HAS_IR_ADDRESS 1

struct pgm_interface_req_t {
    uint32_t ir_interface; /* index, or 0 for the default */
    uint32_t ir_scope_id;
    struct sockaddr_storage ir_address; /* if it has a family, it overrides the index */
};

struct pgm_fecinfo_t {
    uint8_t block_size;        /* data and parity packets in a group, at most */
    uint8_t proactive_packets; /* parity sent with every group */
    uint8_t group_size;        /* data packets: a power of two, 2 to 128 */
    bool ondemand_parity_enabled;
    bool var_pktlen_enabled;
};

struct pgm_pgmccinfo_t {
    uint32_t ack_bo_ivl; /* microseconds */
    uint32_t ack_c;
    uint32_t ack_c_p;
};

/* Options of level IPPROTO_PGM. Values are int, and times microseconds, unless noted. */
enum {
    /* Read once connected. */
    PGM_SEND_SOCK = 0x2000, /* descriptors, which the socket owns */
    PGM_RECV_SOCK,
    PGM_REPAIR_SOCK,
    PGM_PENDING_SOCK,
    PGM_ACK_SOCK,
    PGM_TIME_REMAIN, /* struct timeval: how long to wait after TIMER_PENDING */
    PGM_RATE_REMAIN, /* struct timeval: how long to wait after RATE_LIMITED */

    PGM_IP_ROUTER_ALERT,
    PGM_MTU,  /* bytes in a packet, with its IP header */
    PGM_MSSS, /* read once bound: the longest message that is one packet */
    PGM_MSS,  /* likewise: the data in one fragment */
    PGM_PDU,  /* likewise: the longest message */
    PGM_MULTICAST_LOOP,
    PGM_MULTICAST_HOPS,
    PGM_TOS,

    /* Sources. */
    PGM_AMBIENT_SPM,
    PGM_HEARTBEAT_SPM, /* int array: the gaps between SPMs after data */
    PGM_TXW_BYTES,     /* read once bound */
    PGM_TXW_SQNS,      /* the window in packets; or give the next two */
    PGM_TXW_SECS,
    PGM_TXW_MAX_RTE, /* bytes a second; also limits all sending */

    /* Receivers. */
    PGM_PEER_EXPIRY,
    PGM_SPMR_EXPIRY,
    PGM_RXW_BYTES, /* these four are as for the source's window */
    PGM_RXW_SQNS,
    PGM_RXW_SECS,
    PGM_RXW_MAX_RTE,
    PGM_NAK_BO_IVL,
    PGM_NAK_RPT_IVL,
    PGM_NAK_RDATA_IVL,
    PGM_NAK_DATA_RETRIES,
    PGM_NAK_NCF_RETRIES,

    PGM_USE_FEC, /* struct pgm_fecinfo_t */
    PGM_USE_CR,
    PGM_USE_PGMCC, /* struct pgm_pgmccinfo_t */

    /* Flags. */
    PGM_SEND_ONLY,
    PGM_RECV_ONLY,
    PGM_PASSIVE, /* never send a NAK */
    PGM_ABORT_ON_RESET,
    PGM_NOBLOCK,

    /* Groups. */
    PGM_SEND_GROUP, /* struct group_req or struct pgm_group_source_req */
    PGM_JOIN_GROUP, /* likewise */
    PGM_LEAVE_GROUP,
    PGM_BLOCK_SOURCE, /* these four take a struct group_source_req */
    PGM_UNBLOCK_SOURCE,
    PGM_JOIN_SOURCE_GROUP,
    PGM_LEAVE_SOURCE_GROUP,
    PGM_MSFILTER, /* struct group_filter */

    PGM_UDP_ENCAP_UCAST_PORT,
    PGM_UDP_ENCAP_MCAST_PORT,
    PGM_UNCONTROLLED_ODATA,
    PGM_UNCONTROLLED_RDATA,
    PGM_ODATA_MAX_RTE, /* bytes a second of new data */
    PGM_RDATA_MAX_RTE  /* and of repairs */
};

/* What send and receive calls return. */
enum {
    PGM_IO_STATUS_ERROR,
    PGM_IO_STATUS_NORMAL,
    PGM_IO_STATUS_RESET,         /* data was lost for good; receiving goes on */
    PGM_IO_STATUS_FIN,           /* never returned */
    PGM_IO_STATUS_EOF,           /* the socket was closed or interrupted */
    PGM_IO_STATUS_WOULD_BLOCK,   /* wait for the descriptors */
    PGM_IO_STATUS_RATE_LIMITED,  /* wait for them, at most PGM_RATE_REMAIN */
    PGM_IO_STATUS_TIMER_PENDING, /* wait for them, at most PGM_TIME_REMAIN */
    PGM_IO_STATUS_CONGESTION     /* wait for PGM_ACK_SOCK */
};

/* How many descriptors to make room for. A bus both sends and receives. */
#define PGM_RECV_SOCKET_READ_COUNT 2
#define PGM_RECV_SOCKET_WRITE_COUNT 0
#define PGM_SEND_SOCKET_READ_COUNT 3
#define PGM_SEND_SOCKET_WRITE_COUNT 1
#define PGM_BUS_SOCKET_READ_COUNT 3
#define PGM_BUS_SOCKET_WRITE_COUNT 1

/* Reads "[interface][;[group{,group}][;send group]]" into *result, which the caller frees with
 * pgm_freeaddrinfo(). `hints` is NULL or gives ai_family. Blocks only to look up a host name,
 * or to read a key file. Errors are of domain IF, and include any mistake in PGM_OPTIONS. */
bool pgm_getaddrinfo(const char *text, const struct pgm_addrinfo_t *hints,
                     struct pgm_addrinfo_t **result, pgm_error_t **error);
void pgm_freeaddrinfo(struct pgm_addrinfo_t *info);

/* Each describes its first argument in `text`, cut to fit, and returns text. */
char *pgm_gsr_to_string(const struct pgm_group_source_req *request, char *text, size_t size);
char *pgm_addrinfo_to_string(const struct pgm_addrinfo_t *info, char *text, size_t size);

/* Makes a socket, for the caller to end with pgm_close(). `family` is AF_INET or AF_INET6, `type`
 * SOCK_SEQPACKET, and `protocol` IPPROTO_UDP or IPPROTO_PGM, which needs CAP_NET_RAW. */
bool pgm_socket(pgm_sock_t **sock, sa_family_t family, int type, int protocol,
                pgm_error_t **error) PGM_GNUC_WARN_UNUSED_RESULT;

/* Set and read options of level IPPROTO_PGM, and SO_SNDBUF and SO_RCVBUF of level SOL_SOCKET. The
 * length must be that of the option's type. Set options before connecting. */
bool pgm_setsockopt(pgm_sock_t *sock, int level, int option, const void *value, socklen_t length);
bool pgm_getsockopt(pgm_sock_t *sock, int level, int option, void *value, socklen_t *length);

/* Gives the socket its ports (in host order; source port 0 means any) and its GSI, on the default
 * interface. Fails, naming it, if a required option is missing. The length may also be that of a
 * pointer, which OpenPGM's C++ classes pass. Blocks only to read a key file. */
bool pgm_bind(pgm_sock_t *sock, const struct pgm_sockaddr_t *address, socklen_t address_length,
              pgm_error_t **error) PGM_GNUC_WARN_UNUSED_RESULT;

/* pgm_bind() on the interface of `send_request`. Each group that is joined names its own. */
bool pgm_bind3(pgm_sock_t *sock, const struct pgm_sockaddr_t *address, socklen_t address_length,
               const struct pgm_interface_req_t *send_request, socklen_t send_length,
               const struct pgm_interface_req_t *recv_request, socklen_t recv_length,
               pgm_error_t **error) PGM_GNUC_WARN_UNUSED_RESULT;

/* Starts a bound socket that has joined a group and has a send group. Blocks only to open a journal
 * or a cursor. After a failure the socket is still bound. */
bool pgm_connect(pgm_sock_t *sock, pgm_error_t **error) PGM_GNUC_WARN_UNUSED_RESULT;

/* Frees the socket, and ends calls that are blocked on it. With `flush`, a source first announces
 * its end, and blocks to serve repairs for up to `linger`. A source with a journal blocks to sync
 * it, and returns false if that fails; the socket is freed all the same. */
bool pgm_close(pgm_sock_t *sock, bool flush);

/* Gives a bound socket's address, with both ports in network order. */
bool pgm_getsockname(pgm_sock_t *sock, struct pgm_sockaddr_t *address, socklen_t *length);

/* The send calls block unless PGM_NOBLOCK is set. They store the bytes sent in *sent, if that is
 * not NULL, only with NORMAL. After WOULD_BLOCK, RATE_LIMITED or CONGESTION, nothing was taken.
 */

/* Sends a copy of one message of up to PGM_PDU bytes. */
int pgm_send(pgm_sock_t *sock, const void *message, size_t length, size_t *sent);

/* Sends copies of up to PGM_MAX_FRAGMENTS pieces, as one message or as one each. */
int pgm_sendv(pgm_sock_t *sock, const struct pgm_iovec *pieces, unsigned count, bool is_one_message,
              size_t *sent);

/* The same for socket buffers, each with pgm_pkt_offset() bytes reserved. With NORMAL it has
 * copied them, and dropped the caller's references. */
int pgm_send_skbv(pgm_sock_t *sock, struct pgm_sk_buff_t **buffers, unsigned count,
                  bool is_one_message, size_t *sent);

/* The bytes of headers before a packet's data. `pgmcc_family` is 0 without PGM_USE_PGMCC. */
size_t pgm_pkt_offset(bool is_fragment, sa_family_t pgmcc_family);

/* The receive calls block unless PGM_NOBLOCK is set or `flags` has MSG_DONTWAIT. They store the
 * bytes received in *received, if that is not NULL, only with NORMAL. They also run timers and send
 * repairs. RESET comes with an error of domain RECV. With MSG_PEEK, a call gives a copy of the next
 * message only, which stays unread; a loss or an event is still reported once. */

/* Gives up to `count` messages, one an entry; add up their lengths to find the last. The buffers
 * are the library's until the next receive call: pgm_skb_get() keeps one for longer. With
 * MSG_ERRQUEUE, RESET gives no error but one empty buffer in the first entry, for the caller to
 * release with pgm_free_skb(); its `tsi` is the source and its `sequence` the packets lost. */
int pgm_recvmsgv(pgm_sock_t *sock, struct pgm_msgv_t *messages, size_t count, int flags,
                 size_t *received, pgm_error_t **error) PGM_GNUC_WARN_UNUSED_RESULT;

/* pgm_recvmsgv() for one message. */
int pgm_recvmsg(pgm_sock_t *sock, struct pgm_msgv_t *message, int flags, size_t *received,
                pgm_error_t **error) PGM_GNUC_WARN_UNUSED_RESULT;

/* Copies out one message. One longer than `size` is cut, which `messages_truncated`, the log and
 * pgm_last_error() show. With MSG_TRUNC, *received is its whole length. */
int pgm_recv(pgm_sock_t *sock, void *buffer, size_t size, int flags, size_t *received,
             pgm_error_t **error) PGM_GNUC_WARN_UNUSED_RESULT;

/* pgm_recv() that also gives the source, with both ports in host order. */
int pgm_recvfrom(pgm_sock_t *sock, void *buffer, size_t size, int flags, size_t *received,
                 struct pgm_sockaddr_t *from, socklen_t *from_length,
                 pgm_error_t **error) PGM_GNUC_WARN_UNUSED_RESULT;

/* Adds a bound socket's descriptors to the sets that are not NULL. Raises *nfds to suit select(),
 * and returns it, or -1. */
int pgm_select_info(pgm_sock_t *sock, fd_set *readable, fd_set *writable, int *nfds);

/* Fills `fds` for POLLIN, POLLOUT or both. *count is the room there, and becomes the number of
 * entries, which is also returned; or -1. */
int pgm_poll_info(pgm_sock_t *sock, struct pollfd *fds, int *count, short events);

/* Applies EPOLL_CTL_ADD or EPOLL_CTL_MOD to the descriptors for EPOLLIN, EPOLLOUT or both, with
 * the socket as data.ptr. EPOLLET and EPOLLONESHOT are passed on. Returns 0 or -1. */
int pgm_epoll_ctl(pgm_sock_t *sock, int epoll_fd, int operation, int events);

/* The name of an address family, as a static string. */
static inline const char *pgm_family_string(int family)
{
    if (family == AF_INET)
        return "AF_INET";
    if (family == AF_INET6)
        return "AF_INET6";
    return family == AF_UNSPEC ? "AF_UNSPEC" : "(unknown)";
}

PGM_END_DECLS

#endif
