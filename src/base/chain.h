/* A circular list whose links live inside its members, so that joining one cannot fail. */
#ifndef PGM_BASE_CHAIN_H
#define PGM_BASE_CHAIN_H

#include <stdbool.h>
#include <stddef.h>

/* A list's head, once initialised; or a member's link, which is zero while it is in no list. */
typedef struct pgm_link {
    struct pgm_link *prev;
    struct pgm_link *next;
} pgm_link;

static inline void *pgm_owner_at(void *member, size_t offset)
{
    return member ? (char *)member - offset : NULL;
}

/* The struct that holds `pointer` as its `member`; NULL for NULL. */
#define PGM_OWNER(pointer, type, member) ((type *)pgm_owner_at(pointer, offsetof(type, member)))

static inline void pgm_chain_init(pgm_link *head)
{
    head->prev = head->next = head;
}

/* NULL at the end. */
static inline pgm_link *pgm_chain_after(const pgm_link *head, const pgm_link *link)
{
    return link->next == head ? NULL : link->next;
}

static inline pgm_link *pgm_chain_first(const pgm_link *head)
{
    return pgm_chain_after(head, head);
}

static inline pgm_link *pgm_chain_last(const pgm_link *head)
{
    return head->prev == head ? NULL : head->prev;
}

static inline bool pgm_link_is_chained(const pgm_link *link)
{
    return link->next != NULL;
}

/* Does nothing to a link that is in no list. */
static inline void pgm_link_remove(pgm_link *link)
{
    if (!pgm_link_is_chained(link))
        return;
    link->prev->next = link->next;
    link->next->prev = link->prev;
    link->prev = link->next = NULL;
}

static inline void pgm_link_insert_after(pgm_link *place, pgm_link *link)
{
    link->prev = place;
    link->next = place->next;
    place->next->prev = link;
    place->next = link;
}

/* Takes the link out of any list that it is in. */
static inline void pgm_chain_append(pgm_link *head, pgm_link *link)
{
    pgm_link_remove(link);
    pgm_link_insert_after(head->prev, link);
}

#endif
