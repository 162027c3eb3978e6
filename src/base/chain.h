/* A circular list whose links live inside its members, so that joining one cannot fail. */
#ifndef PGM_BASE_CHAIN_H
#define PGM_BASE_CHAIN_H

#include <stdbool.h>
#include <stddef.h>

/* A list's head, once initialised; or a member's link, which is zero while it is in no list. */
typedef struct pgm_node {
    struct pgm_node *prev;
    struct pgm_node *next;
} pgm_node;

static inline void *pgm_owner_at(void *member, size_t offset)
{
    return member ? (char *)member - offset : NULL;
}

/* The struct that holds `pointer` as its `member`; NULL for NULL. */
#define PGM_OWNER(pointer, type, member) ((type *)pgm_owner_at(pointer, offsetof(type, member)))

static inline void pgm_chain_init(pgm_node *head)
{
    head->prev = head->next = head;
}

/* NULL at the end. */
static inline pgm_node *pgm_chain_after(const pgm_node *head, const pgm_node *link)
{
    return link->next == head ? NULL : link->next;
}

static inline pgm_node *pgm_chain_first(const pgm_node *head)
{
    return pgm_chain_after(head, head);
}

static inline pgm_node *pgm_chain_last(const pgm_node *head)
{
    return head->prev == head ? NULL : head->prev;
}

static inline bool pgm_node_is_chained(const pgm_node *link)
{
    return link->next != NULL;
}

/* Does nothing to a link that is in no list. */
static inline void pgm_node_remove(pgm_node *link)
{
    if (!pgm_node_is_chained(link))
        return;
    link->prev->next = link->next;
    link->next->prev = link->prev;
    link->prev = link->next = NULL;
}

static inline void pgm_node_insert_after(pgm_node *place, pgm_node *link)
{
    link->prev = place;
    link->next = place->next;
    place->next->prev = link;
    place->next = link;
}

/* Takes the link out of any list that it is in. */
static inline void pgm_chain_append(pgm_node *head, pgm_node *link)
{
    pgm_node_remove(link);
    pgm_node_insert_after(head->prev, link);
}

#endif
