/* Real sockets that talk by unicast over loopback. Include it after cmocka.h. */
#ifndef TESTS_UNIT_LOOPBACK_H
#define TESTS_UNIT_LOOPBACK_H

#include <arpa/inet.h>
#include <glib.h>
#include <pgm/ext.h>
#include <unistd.h>

static inline unsigned free_port(void)
{
    struct sockaddr_in name = { AF_INET, .sin_addr = { htonl(INADDR_LOOPBACK) } };
    const int fd = socket(AF_INET, SOCK_DGRAM, 0);
    assert_int_equal(bind(fd, (void *)&name, sizeof name), 0);
    assert_int_equal(getsockname(fd, (void *)&name, &(socklen_t){ sizeof name }), 0);
    close(fd);
    return ntohs(name.sin_port);
}

static inline pgm_sock_t *open_on(unsigned port, const char *options, int roles)
{
    g_autofree char *endpoint =
        g_strdup_printf("epgm://127.0.0.1;239.192.0.1:%u?%s", port, options);
    pgm_sock_t *sock = pgm_open(endpoint, roles, NULL);
    if (!sock)
        fail_msg("%s", pgm_last_error());
    return sock;
}

#endif
