/* Error objects. A call that takes `pgm_error_t **error` accepts NULL, or the address of a NULL
 * pointer that it sets on failure; the caller then owns the error. Nothing here blocks, and any
 * thread may call it on errors of its own. */
#ifndef PGM_ERROR_H
#define PGM_ERROR_H

#include <pgm/types.h>

PGM_BEGIN_DECLS

/* Where it went wrong. */
enum {
    PGM_ERROR_DOMAIN_IF, /* network strings, interfaces and host names */
    PGM_ERROR_DOMAIN_PACKET,
    PGM_ERROR_DOMAIN_RECV,
    PGM_ERROR_DOMAIN_TIME,
    PGM_ERROR_DOMAIN_SOCKET,
    PGM_ERROR_DOMAIN_ENGINE,
    PGM_ERROR_DOMAIN_HTTP,
    PGM_ERROR_DOMAIN_SNMP
};

/* What went wrong. Most are named after an errno or getaddrinfo() value. */
enum {
    PGM_ERROR_ADDRFAMILY,
    PGM_ERROR_AFNOSUPPORT,
    PGM_ERROR_AGAIN,
    PGM_ERROR_BADE,
    PGM_ERROR_BADF,
    PGM_ERROR_BOUNDS,
    PGM_ERROR_CKSUM,
    PGM_ERROR_CONNRESET, /* data was lost */
    PGM_ERROR_FAIL,      /* the resolver failed for good */
    PGM_ERROR_FAULT,
    PGM_ERROR_INPROGRESS,
    PGM_ERROR_INTR,
    PGM_ERROR_INVAL,
    PGM_ERROR_MFILE,
    PGM_ERROR_NFILE,
    PGM_ERROR_NOBUFS,
    PGM_ERROR_NODATA,
    PGM_ERROR_NODEV,
    PGM_ERROR_NOENT,
    PGM_ERROR_NOMEM,
    PGM_ERROR_NONAME,
    PGM_ERROR_NONET,
    PGM_ERROR_NOPROTOOPT,
    PGM_ERROR_NOSYS,
    PGM_ERROR_NOTUNIQ,
    PGM_ERROR_NXIO,
    PGM_ERROR_PERM,
    PGM_ERROR_PROCLIM,
    PGM_ERROR_PROTO,
    PGM_ERROR_RANGE,
    PGM_ERROR_SERVICE,
    PGM_ERROR_SOCKTNOSUPPORT,
    PGM_ERROR_SYSNOTAREADY,
    PGM_ERROR_SYSTEM,
    PGM_ERROR_VERNOTSUPPORTED,
    PGM_ERROR_XDEV,
    PGM_ERROR_FAILED /* anything else */
};

typedef struct pgm_error_t {
    int domain;
    int code;
    char *message; /* owned by the error */
} pgm_error_t;

/* Frees an error and its message. NULL is allowed. */
void pgm_error_free(pgm_error_t *error);

/* Stores a new error in *error. Does nothing if error is NULL, and keeps one already there. */
void pgm_set_error(pgm_error_t **error, int domain, int code, const char *format, ...)
    PGM_GNUC_PRINTF(4, 5);

/* Moves `from` into *to. Frees it instead if `to` is NULL or *to is already set. */
void pgm_propagate_error(pgm_error_t **to, pgm_error_t *from);

/* Frees *error, if there is one, and sets it to NULL. */
void pgm_clear_error(pgm_error_t **error);

/* Puts text before the message of *error, if there is one. */
void pgm_prefix_error(pgm_error_t **error, const char *format, ...) PGM_GNUC_PRINTF(2, 3);

/* Each gives the matching PGM_ERROR_* code, or PGM_ERROR_FAILED. `system_errno` counts only for
 * EAI_SYSTEM. The last two are for Windows, and here always give PGM_ERROR_FAILED. */
int pgm_error_from_errno(int code) PGM_GNUC_CONST;
int pgm_error_from_h_errno(int code) PGM_GNUC_CONST;
int pgm_error_from_eai_errno(int code, int system_errno) PGM_GNUC_CONST;
int pgm_error_from_wsa_errno(int code) PGM_GNUC_CONST;
int pgm_error_from_win_errno(int code) PGM_GNUC_CONST;

PGM_END_DECLS

#endif
