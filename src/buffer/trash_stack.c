#include "buffer/trash_stack.h"

static size_t size_of_class(size_t kind)
{
    return kind < PGM_TRASH_FINE_CLASSES
               ? (kind + 1) * PGM_TRASH_FINE_STEP
               : (kind + 2 - PGM_TRASH_FINE_CLASSES) * PGM_TRASH_COARSE_STEP;
}

void pgm_trash_shrink(pgm_trash_stack *trash, size_t most)
{
    for (size_t kind = 0; kind < PGM_TRASH_CLASSES; kind++) {
        for (; most > 0 && trash->tops[kind] && trash->bytes > PGM_TRASH_MAX_BYTES; most--)
            free(pgm_trash_take(trash, size_of_class(kind)));
    }
}

void pgm_trash_empty(pgm_trash_stack *trash)
{
    for (size_t kind = 0; kind < PGM_TRASH_CLASSES; kind++) {
        while (trash->tops[kind]) {
            void **block = trash->tops[kind];
            trash->tops[kind] = *block;
            free(block);
        }
    }
    trash->bytes = 0;
}
