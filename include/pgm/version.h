/* Versions. For the release of pgmcast itself, see pgm_library_version() in <pgm/ext.h>. */
#ifndef PGM_VERSION_H
#define PGM_VERSION_H

#include <pgm/types.h>

PGM_BEGIN_DECLS

/* The libpgm release whose interface this is: 5.3.128. */
extern const unsigned pgm_major_version;
extern const unsigned pgm_minor_version;
extern const unsigned pgm_micro_version;

/* Static strings. Date and time are fixed, so that builds can be reproduced. The revision is
 * "pgmcast " and its release. */
extern const char *pgm_build_date;
extern const char *pgm_build_time;
extern const char *pgm_build_system;
extern const char *pgm_build_machine;
extern const char *pgm_build_revision;

PGM_END_DECLS

#endif
