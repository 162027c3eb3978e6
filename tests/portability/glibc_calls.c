/* The calls of glibc's that Debian's builds of GLib and the other libraries make, and musl lacks.
 * They are loaded only at run time, so pgmcast itself must link without them. */
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <syslog.h>

/* NOLINTBEGIN: the names, and the lack of bounds, are glibc's. */
#define UNUSED __attribute__((unused))
#define FLAG UNUSED int flag
#define ROOM UNUSED size_t room

/* Defines both __NAME_chk and __vNAME_chk by a call that takes `format` and `list`. */
#define FORMATTER(name, call, ...)                                     \
    int __v##name##_chk(__VA_ARGS__, const char *format, va_list list) \
    {                                                                  \
        return call;                                                   \
    }                                                                  \
    int __##name##_chk(__VA_ARGS__, const char *format, ...)           \
    {                                                                  \
        va_list list;                                                  \
        va_start(list, format);                                        \
        const int result = call;                                       \
        va_end(list);                                                  \
        return result;                                                 \
    }

FORMATTER(printf, vprintf(format, list), FLAG)
FORMATTER(fprintf, vfprintf(file, format, list), FILE *file, FLAG)
FORMATTER(asprintf, vasprintf(text, format, list), char **text, FLAG)
FORMATTER(sprintf, vsprintf(text, format, list), char *text, FLAG, ROOM)
FORMATTER(snprintf, vsnprintf(text, size, format, list), char *text, size_t size, FLAG, ROOM)
FORMATTER(syslog, (vsyslog(priority, format, list), 0), int priority, FLAG)

/* Defines a function as one of musl's that takes the first of the same integers and pointers. */
#define SAME(name, as)                                                                \
    long musl_for_##name(long, long, long, long, long, long) __asm__(#as);            \
    long glibc_##name(long a, long b, long c, long d, long e, long f) __asm__(#name); \
    long glibc_##name(long a, long b, long c, long d, long e, long f)                 \
    {                                                                                 \
        return musl_for_##name(a, b, c, d, e, f);                                     \
    }

SAME(__memcpy_chk, memcpy)
SAME(__memmove_chk, memmove)
SAME(__memset_chk, memset)
SAME(__strcat_chk, strcat)
SAME(__strcpy_chk, strcpy)
SAME(__strncpy_chk, strncpy)
SAME(__strlcat_chk, strlcat)
SAME(__strlcpy_chk, strlcpy)
SAME(__read_chk, read)
SAME(__isoc23_strtol, strtol)
SAME(__isoc23_strtoul, strtoul)
SAME(__isoc23_strtoll, strtoll)
SAME(__isoc23_strtoull, strtoull)
SAME(__isoc23_strtoll_l, strtoll)
SAME(__isoc23_strtoull_l, strtoull)
SAME(strtoll_l, strtoll)
SAME(strtoull_l, strtoull)
SAME(fcntl64, fcntl)

size_t __fread_chk(void *to, ROOM, size_t size, size_t count, FILE *file)
{
    return fread(to, size, count, file);
}

long __fdelt_chk(long fd)
{
    return fd / (long)(8 * sizeof(long));
}

/* glibc's returns the text, and musl's a status. */
char *gnu_strerror_r(int error, char *buffer, size_t size) __asm__("strerror_r");
char *gnu_strerror_r(int error, UNUSED char *buffer, UNUSED size_t size)
{
    return strerror(error);
}
/* NOLINTEND */
