/* What the multicast and the unicast link have in common, and how either gets its sockets. */
#ifndef PGM_LINK_UDP_IP_LINK_H
#define PGM_LINK_UDP_IP_LINK_H

#include "link/udp/groups.h"
#include "link/udp/reader.h"
#include "link/udp/writer.h"

typedef struct pgm_ip_link pgm_ip_link;
typedef struct pgm_encapsulation pgm_encapsulation;

/* How PGM lies in IP: inside UDP, or directly. */
struct pgm_encapsulation {
    const char *scheme;
    uint32_t header_size;
    bool has_ports;
    /* Each gives the link's reader and writer their sockets. */
    bool (*open_for_multicast)(pgm_encapsulation *self, pgm_ip_link *link, pgm_error_t **error);
    bool (*open_for_unicast)(pgm_encapsulation *self, pgm_ip_link *link, pgm_error_t **error);
    /* For a listener: the first gives the reader its socket, and the second has that hear a group.
     */
    bool (*open_for_listening)(pgm_encapsulation *self, pgm_ip_link *link, pgm_error_t **error);
    bool (*start_listening)(pgm_ip_link *link, const pgm_addr *group);
    /* Has a multicast link hear what is sent to its new address. False with errno set. */
    bool (*follow_address)(pgm_ip_link *link);
    void (*destroy)(pgm_encapsulation *self);
};

/* What a link is made from. */
typedef struct pgm_ip_plan {
    const pgm_link_request *request;
    pgm_encapsulation *encapsulation;
    pgm_interface interface;
    uint8_t path; /* its place among the socket's links */
    uint8_t path_count;
    bool is_listener;      /* a multicast link that never sends, beside a unicast one */
    bool is_local_only;    /* the program named the loopback interface */
    uint64_t monitor_mark; /* from before the interface was looked at */
} pgm_ip_plan;

struct pgm_ip_link {
    pgm_link public;
    const pgm_config *config;
    struct pgm_socket_stats *stats;
    pgm_addr first_address; /* that its sockets were bound to */
    int family;
    uint8_t path_count;
    bool is_local_only;
    bool has_ports;
    pgm_reader reader;
    pgm_writer writer;
    pgm_groups groups;
};

/* A zeroed link of `size` bytes that starts with a pgm_ip_link, ready but for its sockets. NULL
 * with *error set. */
void *pgm_ip_link_new(size_t size, const pgm_link_ops *ops, const pgm_ip_plan *plan,
                      pgm_error_t **error);
void pgm_ip_link_free(pgm_ip_link *link);
void pgm_ip_link_disown(pgm_link *self);

/* Once the sockets are open. */
void pgm_ip_link_list_descriptors(pgm_ip_link *link);

/* Sets what a program may still change between bind and connect: TTL, loop, TOS and buffers. */
bool pgm_ip_link_tune(pgm_ip_link *link, pgm_error_t **error);

/* Readies another socket of a multicast link to send unicast, no farther than its multicast goes.
 */
void pgm_ip_link_tune_for_copies(const pgm_ip_link *link, int fd);

pgm_arrivals pgm_ip_link_receive(pgm_link *self, bool is_spinning);
void pgm_ip_link_count_drops(pgm_link *self);

/* Fails unless `group` is of the link's family, and `is_fit`. */
bool pgm_ip_link_check_group(const pgm_ip_link *link, const pgm_addr *group, bool is_fit,
                             pgm_error_t **error);

/* Port 0 is any. */
bool pgm_bind_socket(int fd, const pgm_addr *address, uint16_t port);

/* Readies the writer of a multicast link, which sends from the link's address and is never read. */
bool pgm_ip_link_bind_writer(pgm_ip_link *link, pgm_error_t **error);
void pgm_refuse_input(int fd);

static inline int pgm_ip_level(int family)
{
    return family == AF_INET ? IPPROTO_IP : IPPROTO_IPV6;
}

#endif
