/* The link at the start of a socket buffer. */
#ifndef PGM_LIST_H
#define PGM_LIST_H

#include <pgm/types.h>

typedef struct pgm_list_t {
    void *data;
    struct pgm_list_t *next;
    struct pgm_list_t *prev;
} pgm_list_t;

#endif
