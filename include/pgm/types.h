/* The standard types that every other header uses. */
#ifndef PGM_TYPES_H
#define PGM_TYPES_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/param.h>
#include <sys/types.h>

#include <pgm/macros.h>

#define pgm_bool_t bool

/* Programs copy `restrict` from libpgm's prototypes into languages that lack it. */
#if !defined(restrict) && !defined(PGM_RESTRICT_DEFINED) && \
    (!defined(__STDC_VERSION__) || __STDC_VERSION__ < 199901L)
#define restrict
#define PGM_RESTRICT_DEFINED
#endif

#endif
