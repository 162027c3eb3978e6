/* Structs of the public API that later releases may lengthen. */
#ifndef PGM_BASE_SIZED_H
#define PGM_BASE_SIZED_H

#include <string.h>

/* Whichever side was compiled against the later release, the fields that the other lacks are 0. */
static inline void pgm_copy_sized(void *to, size_t to_size, const void *from, size_t from_size)
{
    memset(to, 0, to_size);
    memcpy(to, from, to_size < from_size ? to_size : from_size);
}

#endif
