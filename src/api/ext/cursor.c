/* Moving a receiver's cursor by hand. */
#include "engine/catching_up.h"

static bool save(pgm_sock_t *sock, const struct pgm_message *last)
{
    pgm_catching_up *self = sock->catching_up;
    struct pgm_message_info info;
    if (!self || !self->cursor)
        return pgm_fail("the socket has no cursor");
    if (!last) {
        self->is_unsaved |= pgm_splicer_note_finished(self->splicer);
    } else if (pgm_get_message_info(last, &info, sizeof info) && info.stream) {
        self->is_unsaved |=
            pgm_splicer_note_finished_with(self->splicer, info.stream, info.position);
    }
    pgm_sock_read_clock(sock);
    return pgm_catching_up_save(sock);
}

bool pgm_save_cursor(pgm_sock_t *sock, const struct pgm_message *last)
{
    if (!pgm_sock_enter_connected(sock))
        return false;
    const bool is_saved = save(sock, last);
    pgm_sock_settle(sock);
    pgm_sock_leave(sock);
    return is_saved;
}
