#include "os/system.h"

#include "os/clock.h"

#include <errno.h>
#include <glib.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/random.h>
#include <sys/socket.h>
#include <unistd.h>

/* libzmq aborts on BADF, FAULT, INVAL, NOPROTOOPT and FAILED, so none of them is here. */
static int error_code(int reason)
{
    switch (reason) {
    case EPERM:
    case EACCES:
        return PGM_ERROR_PERM;
    case EMFILE:
        return PGM_ERROR_MFILE;
    case ENFILE:
        return PGM_ERROR_NFILE;
    case ENOMEM:
        return PGM_ERROR_NOMEM;
    case ENOBUFS:
        return PGM_ERROR_NOBUFS;
    case EAFNOSUPPORT:
        return PGM_ERROR_AFNOSUPPORT;
    case EADDRINUSE:
        return PGM_ERROR_NOTUNIQ;
    case ENODEV:
    case ENETDOWN:
    case EADDRNOTAVAIL:
        return PGM_ERROR_NODEV;
    default:
        return PGM_ERROR_SYSTEM;
    }
}

bool pgm_system_fail(pgm_error_t **error, const char *format, ...)
{
    const int reason = errno;
    char text[256];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    pgm_set_error(error, PGM_ERROR_DOMAIN_SOCKET, error_code(reason), "%s (%s)", text,
                  g_strerror(reason));
    errno = reason;
    return false;
}

void pgm_close_descriptor(int *fd)
{
    const int reason = errno;
    if (*fd >= 0)
        close(*fd);
    *fd = -1;
    errno = reason;
}

bool pgm_set_int_option(int fd, int level, int name, int value)
{
    return setsockopt(fd, level, name, &value, sizeof value) == 0;
}

bool pgm_random_bytes(void *bytes, uint8_t length)
{
    ssize_t drawn = 0;
    do {
        drawn = getrandom(bytes, length, 0);
    } while (drawn < 0 && errno == EINTR);
    return drawn == length;
}

uint64_t pgm_random_seed(void)
{
    uint64_t seed = 0;
    if (getrandom(&seed, sizeof seed, GRND_NONBLOCK) == sizeof seed)
        return seed;
    /* Early in boot the kernel has no entropy to give. */
    return pgm_clock_read(CLOCK_REALTIME) ^ (uint64_t)getpid() << 40 ^ (uintptr_t)&seed;
}
