/* The global source identifier: six bytes that name a sending host (RFC 3208, section 8).
 * Any thread may make these calls. A NULL argument gives false, -1 or NULL. */
#ifndef PGM_GSI_H
#define PGM_GSI_H

#include <pgm/error.h>
#include <pgm/types.h>

PGM_BEGIN_DECLS

typedef struct pgm_gsi_t {
    uint8_t identifier[6];
} pgm_gsi_t;

#define PGM_GSI_INIT         \
    {                        \
        {                    \
            0, 0, 0, 0, 0, 0 \
        }                    \
    }

/* Room for a GSI as text, with its terminator. */
#define PGM_GSISTRLEN ((size_t)24)

/* The last six bytes of the MD5 of the data, which must not be empty; of the string (a
 * negative length means all of it); or of the host's name. These never block. */
bool pgm_gsi_create_from_data(pgm_gsi_t *gsi, const uint8_t *data, size_t length);
bool pgm_gsi_create_from_string(pgm_gsi_t *gsi, const char *text, ssize_t length);
bool pgm_gsi_create_from_hostname(pgm_gsi_t *gsi, pgm_error_t **error);

/* The host's IPv4 address and two random bytes. May block to look up the host's name. Fails, with
 * an error of domain IF, on a host with no IPv4 address. */
bool pgm_gsi_create_from_addr(pgm_gsi_t *gsi, pgm_error_t **error);

/* Writes dotted decimal bytes, cut to fit. Returns the whole length, as snprintf() does. */
int pgm_gsi_print_r(const pgm_gsi_t *gsi, char *text, size_t size);

/* The same, into a buffer of the calling thread that its next call overwrites. */
char *pgm_gsi_print(const pgm_gsi_t *gsi);

/* Compares two pgm_gsi_t. */
bool pgm_gsi_equal(const void *a, const void *b) PGM_GNUC_WARN_UNUSED_RESULT;

PGM_END_DECLS

#endif
