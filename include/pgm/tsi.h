/* The transport session identifier, which names one source (RFC 3208, section 3.1).
 * These calls never block; any thread. A NULL argument gives false, -1 or NULL. */
#ifndef PGM_TSI_H
#define PGM_TSI_H

#include <pgm/gsi.h>
#include <pgm/types.h>

PGM_BEGIN_DECLS

typedef struct pgm_tsi_t {
    pgm_gsi_t gsi;
    uint16_t sport; /* network order, except in a pgm_sockaddr_t for pgm_bind() or pgm_recvfrom() */
} pgm_tsi_t;

#define PGM_TSI_INIT    \
    {                   \
        PGM_GSI_INIT, 0 \
    }

/* Room for a TSI as text, with its terminator. */
#define PGM_TSISTRLEN ((size_t)30)

/* Writes the GSI, a dot and the port, cut to fit. Returns the whole length, as snprintf(). */
int pgm_tsi_print_r(const pgm_tsi_t *tsi, char *text, size_t size);

/* The same, into a buffer of the calling thread that its next call overwrites. */
char *pgm_tsi_print(const pgm_tsi_t *tsi) PGM_GNUC_WARN_UNUSED_RESULT;

/* Compares two pgm_tsi_t. */
bool pgm_tsi_equal(const void *a, const void *b) PGM_GNUC_WARN_UNUSED_RESULT;

PGM_END_DECLS

#endif
