/* For programs that include libpgm's stand-in for <stdint.h>. */
#ifndef PGM_WININT_H
#define PGM_WININT_H

#include <stdint.h>

#endif
