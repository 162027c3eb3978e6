/* Opens sockets as a program written for libpgm does. Builds against either set of headers. */
#ifndef CLASSIC_H
#define CLASSIC_H

#include <poll.h>
#include <sys/epoll.h>

#include <pgm/pgm.h>
#include <stdio.h>

enum { CLASSIC_PORT = 7500, CLASSIC_SOURCE_PORT = 1000 };
enum classic_role { SENDS = 1, RECEIVES = 2 };

typedef struct classic {
    const char *network;
    int roles;
    bool is_raw;
    bool has_default_ports;
    bool has_no_loop;
    bool is_blocking;
    int mtu; /* 0: 1500 */
    int rate;
    uint16_t source_port;
    pgm_sock_t *sock;
    struct pgm_addrinfo_t *info;
    pgm_error_t *error;
} classic;

/* Exits with a message that names the line. */
#define REQUIRE(condition) classic_require(condition, #condition, __LINE__)
void classic_require(bool holds, const char *condition, int line);

/* pgm_init(), with the log and the library's revision on standard error. */
void classic_start(void);

bool classic_set(pgm_sock_t *sock, int option, int value);
int classic_get(pgm_sock_t *sock, int option);

/* The steps in order; classic_open() takes them all. After a failure, see `error`. */
bool classic_create(classic *self);
void classic_configure(classic *self, int omitted_option);
bool classic_bind(classic *self);
bool classic_join(classic *self);
bool classic_open(classic *self);
void classic_close(classic *self, bool flush);

/* Sleeps on the socket's descriptors as `status` asks, for at most 100 ms. */
void classic_wait(pgm_sock_t *sock, int status);

/* Of a folder, such as /proc/self/fd. */
int classic_count_entries(const char *path);

bool classic_is_idle(int status);
const char *classic_status(int status);

/* Runs one case in a child, so that a crash of the library ends only that case. */
void classic_isolate(const char *name, void (*run)(void));

#endif
