/* Where a file is cut into chunks. The content decides, so bytes that are put in or taken out
 * change only the chunks around them. */
#ifndef PGMSYNC_CHUNKING_H
#define PGMSYNC_CHUNKING_H

#include <stddef.h>
#include <stdint.h>

enum { SHORTEST_CHUNK = 64 << 10, LONGEST_CHUNK = 256 << 10 };

/* The length of the first chunk. Give at least LONGEST_CHUNK bytes, or all that are left. */
size_t chunk_length(const uint8_t *data, size_t length);

#endif
