#include "base/log.h"

#include <errno.h>
#include <glib.h>
#include <netdb.h>
#include <pgm/ext.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

/* Errors tell of losses and of failed allocations, so making one must not abort. */
static pgm_error_t no_memory = { PGM_ERROR_DOMAIN_SOCKET, PGM_ERROR_NOMEM,
                                 (char *)"no memory to describe the error" };

void pgm_error_free(pgm_error_t *error)
{
    if (!error || error == &no_memory)
        return;
    free(error->message);
    free(error);
}

/* Sets pgm_last_error() to the formatted text and `rest`. Returns them whole, or NULL. */
__attribute__((format(printf, 1, 0))) static char *describe(const char *format, va_list arguments,
                                                            const char *rest)
{
    char start[PGM_TEXT_SIZE] = "";
    va_list again;

    va_copy(again, arguments);
    const int printed = format ? vsnprintf(start, sizeof start, format, arguments) : 0;
    const size_t length = printed > 0 ? (size_t)printed : 0;
    char *message = malloc(length + strlen(rest) + 1);
    if (message && length > 0)
        (void)vsnprintf(message, length + 1, format, again);
    if (message)
        memcpy(message + length, rest, strlen(rest) + 1);
    va_end(again);
    g_strlcat(start, rest, sizeof start);
    pgm_set_last_error(start);
    return message;
}

void pgm_set_error(pgm_error_t **error, int domain, int code, const char *format, ...)
{
    const int saved_errno = errno;
    va_list arguments;

    va_start(arguments, format);
    char *message = describe(format, arguments, "");
    va_end(arguments);

    pgm_error_t *made = message ? malloc(sizeof *made) : NULL;
    if (made)
        *made = (pgm_error_t){ domain, code, message };
    else
        free(message);
    pgm_propagate_error(error, made ? made : &no_memory);
    errno = saved_errno;
}

bool pgm_explain_failure(pgm_error_t **error, int domain, int code)
{
    char reason[PGM_TEXT_SIZE];

    if (error && !*error) {
        g_strlcpy(reason, pgm_last_error(), sizeof reason);
        pgm_set_error(error, domain, code, "%s", reason);
    }
    return false;
}

void pgm_propagate_error(pgm_error_t **to, pgm_error_t *from)
{
    if (to && !*to) {
        *to = from;
        return;
    }
    if (to && from)
        pgm_log(PGM_LOG_LEVEL_WARNING, PGM_LOG_ROLE_MEMORY,
                "an earlier error was not cleared, so this one is dropped: %s", from->message);
    pgm_error_free(from);
}

void pgm_clear_error(pgm_error_t **error)
{
    if (!error)
        return;
    pgm_error_free(*error);
    *error = NULL;
}

void pgm_prefix_error(pgm_error_t **error, const char *format, ...)
{
    va_list arguments;

    if (!error || !*error || *error == &no_memory || !format)
        return;
    va_start(arguments, format);
    char *message = describe(format, arguments, (*error)->message ? (*error)->message : "");
    va_end(arguments);

    if (message) {
        free((*error)->message);
        (*error)->message = message;
    }
}

typedef struct translation {
    int theirs;
    int ours;
} translation;

static int translate(int code, const translation *table, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (table[i].theirs == code)
            return table[i].ours;
    }
    return PGM_ERROR_FAILED;
}

int pgm_error_from_errno(int code)
{
    static const translation table[] = {
        { EAFNOSUPPORT, PGM_ERROR_AFNOSUPPORT },
        { EAGAIN, PGM_ERROR_AGAIN },
        { EBADF, PGM_ERROR_BADF },
        { ECONNRESET, PGM_ERROR_CONNRESET },
        { EFAULT, PGM_ERROR_FAULT },
        { EINTR, PGM_ERROR_INTR },
        { EINVAL, PGM_ERROR_INVAL },
        { EMFILE, PGM_ERROR_MFILE },
        { ENFILE, PGM_ERROR_NFILE },
        { ENODEV, PGM_ERROR_NODEV },
        { ENOENT, PGM_ERROR_NOENT },
        { ENOMEM, PGM_ERROR_NOMEM },
        { ENONET, PGM_ERROR_NONET },
        { ENOPROTOOPT, PGM_ERROR_NOPROTOOPT },
        { ENOTUNIQ, PGM_ERROR_NOTUNIQ },
        { ENXIO, PGM_ERROR_NXIO },
        { EPERM, PGM_ERROR_PERM },
        { EPROTO, PGM_ERROR_PROTO },
        { ERANGE, PGM_ERROR_RANGE },
        { EXDEV, PGM_ERROR_XDEV },
    };

    return translate(code, table, G_N_ELEMENTS(table));
}

int pgm_error_from_h_errno(int code)
{
    static const translation table[] = {
        { HOST_NOT_FOUND, PGM_ERROR_NONAME },
        { TRY_AGAIN, PGM_ERROR_AGAIN },
        { NO_RECOVERY, PGM_ERROR_FAIL },
        { NO_DATA, PGM_ERROR_NODATA },
    };

    return translate(code, table, G_N_ELEMENTS(table));
}

int pgm_error_from_eai_errno(int code, int system_errno)
{
    static const translation table[] = {
        { EAI_ADDRFAMILY, PGM_ERROR_ADDRFAMILY }, { EAI_AGAIN, PGM_ERROR_AGAIN },
        { EAI_BADFLAGS, PGM_ERROR_INVAL },        { EAI_FAIL, PGM_ERROR_FAIL },
        { EAI_FAMILY, PGM_ERROR_AFNOSUPPORT },    { EAI_MEMORY, PGM_ERROR_NOMEM },
        { EAI_NODATA, PGM_ERROR_NODATA },         { EAI_NONAME, PGM_ERROR_NONAME },
        { EAI_SERVICE, PGM_ERROR_SERVICE },       { EAI_SOCKTYPE, PGM_ERROR_SOCKTNOSUPPORT },
    };

    if (code == EAI_SYSTEM)
        return pgm_error_from_errno(system_errno);
    return translate(code, table, G_N_ELEMENTS(table));
}

int pgm_error_from_wsa_errno(int code)
{
    (void)code;
    return PGM_ERROR_FAILED;
}

int pgm_error_from_win_errno(int code)
{
    return pgm_error_from_wsa_errno(code);
}
