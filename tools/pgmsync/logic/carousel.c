#include "carousel.h"

#define ABOUT_TO_LEAVE UINT32_MAX

struct carousel carousel_new(uint32_t size)
{
    return (struct carousel){ .wanted = bits_new(size),
                              .sent_after = g_new0(uint32_t, size),
                              .cursor = size };
}

void carousel_free(struct carousel *carousel)
{
    bits_free(&carousel->wanted);
    g_clear_pointer(&carousel->sent_after, g_free);
}

bool carousel_want(struct carousel *carousel, uint32_t item, uint32_t call)
{
    return carousel->sent_after[item] < call && bits_set(&carousel->wanted, item, true);
}

uint32_t carousel_peek(const struct carousel *carousel)
{
    return bits_find(&carousel->wanted, carousel->cursor, true);
}

void carousel_turn(struct carousel *carousel)
{
    if (carousel_peek(carousel) < carousel->wanted.size)
        return;
    carousel->cursor = 0;
    carousel->passes++;
}

bool carousel_take(struct carousel *carousel)
{
    const uint32_t item = carousel_peek(carousel);
    const bool is_repeat = carousel->sent_after[item] != 0;
    bits_set(&carousel->wanted, item, false);
    carousel->sent_after[item] = ABOUT_TO_LEAVE;
    carousel->cursor = item + 1;
    return is_repeat;
}

void carousel_note_sent(struct carousel *carousel, uint32_t item, uint32_t call)
{
    carousel->sent_after[item] = call;
}
