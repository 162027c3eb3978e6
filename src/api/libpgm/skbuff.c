/* What the inline calls of <pgm/skbuff.h> leave to the library. */
#include "base/log.h"

#include <pgm/skbuff.h>

/* Callers were compiled to expect no return, and would go on to write outside the buffer. */
PGM_GNUC_NORETURN static void panic(const char *edge, const struct pgm_sk_buff_t *skb,
                                    uint16_t length)
{
    pgm_log_or_print(stderr, PGM_LOG_LEVEL_FATAL,
                     "%u bytes run past the %s of a socket buffer of %td bytes", length, edge,
                     (char *)skb->end - (char *)skb->head);
    abort();
}

void pgm_skb_over_panic(const struct pgm_sk_buff_t *skb, uint16_t length)
{
    panic("end", skb, length);
}

void pgm_skb_under_panic(const struct pgm_sk_buff_t *skb, uint16_t length)
{
    panic("start", skb, length);
}

bool pgm_skb_is_valid(const struct pgm_sk_buff_t *skb)
{
    if (!skb || !skb->head || !pgm_atomic_read32(&skb->users))
        return false;
    const uintptr_t data = (uintptr_t)skb->data;
    const uintptr_t tail = (uintptr_t)skb->tail;
    return (uintptr_t)skb->head <= data && data + skb->len == tail && tail <= (uintptr_t)skb->end;
}
