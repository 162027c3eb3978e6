#include "buffer/trash_stack.h"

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
