/* The host's interfaces, and the choice of one from what a user typed.
 * Any thread. Only pgm_interface_find() can block, and only for a host name. */
#ifndef PGM_OS_INTERFACES_H
#define PGM_OS_INTERFACES_H

#include "base/addr.h"

#include <net/if.h>
#include <pgm/error.h>

/* One address of one interface. An interface with none appears once, with family AF_UNSPEC. */
typedef struct pgm_interface {
    char name[IF_NAMESIZE]; /* or the address's label, such as eth0:1 */
    uint32_t index;
    unsigned flags; /* IFF_UP, IFF_RUNNING, IFF_LOOPBACK, IFF_MULTICAST... */
    unsigned mtu;
    unsigned prefix; /* bits in the netmask */
    pgm_addr address;
} pgm_interface;

typedef struct pgm_interfaces {
    pgm_interface *items;
    size_t count;
} pgm_interfaces;

/* Errors here are of domain IF, with codes that libzmq accepts, and name the candidates. */
bool pgm_interfaces_list(pgm_interfaces *list, pgm_error_t **error);
void pgm_interfaces_free(pgm_interfaces *list);

/* Writes "lo (127.0.0.1, ::1), eth0 (10.0.0.1)", for messages. The caller frees it with g_free().
 */
char *pgm_interfaces_describe(const pgm_interfaces *list);

/* The best address of `family` (AF_UNSPEC: IPv4 if there is one) on an interface, or NULL. */
const pgm_interface *pgm_interfaces_best(const pgm_interfaces *list, uint32_t index, int family);

/* The same into *found, or an error that says what the interface lacks. */
bool pgm_interfaces_take(const pgm_interfaces *list, uint32_t index, int family,
                         pgm_interface *found, pgm_error_t **error);

/* In place of the C library's calls, which hide a want of descriptors behind another errno. The
 * first asks `fd`, which is any socket, and so needs none. 0 or false, with errno, on failure. */
uint32_t pgm_interface_index(int fd, const char *name);
bool pgm_interface_name(uint32_t index, char name[IF_NAMESIZE]);

/* Its `txqueuelen`, or 0. */
unsigned pgm_interface_queue_length(int fd, const char *name);

/* Whether an address can stand in for one that is gone: a link-local one cannot for a routable. */
bool pgm_address_can_replace(const pgm_addr *candidate, const pgm_addr *gone);

/* Whether an interface, or an address label, has this name. */
bool pgm_interface_exists(const char *name);

/* Chooses by name, address, network (10.0.0, 10.0.0.0/24, fd00::/64, a name in /etc/networks) or,
 * last of all, host name. `family` may be AF_UNSPEC, which prefers IPv4. A routable address wins
 * over a link-local one. NULL or "" is pgm_interface_default() with no group. */
bool pgm_interface_find(const char *text, int family, pgm_interface *found, pgm_error_t **error);

/* For pgm_bind3(): the interface that has `address`, unless that is NULL or unspecified; else the
 * one with this index; else, for index 0, the default. */
bool pgm_interface_select(uint32_t index, const pgm_addr *address, int family, pgm_interface *found,
                          pgm_error_t **error);

/* The interface that the kernel routes `group` through (NULL: the default group). With no route,
 * the only one that is up and can multicast, or loopback if no other has an address.
 * Several is an error. */
bool pgm_interface_default(int family, const pgm_addr *group, pgm_interface *found,
                           pgm_error_t **error);

#endif
