/* Going on at the live edge, which lies beyond all that the links hold. */
#include "engine/catching_up.h"

/* Returns true if a link has dropped packets since the last that it kept. */
static bool reach_live_edge(pgm_sock_t *sock)
{
    pgm_sock_drain(sock);
    if (sock->links.listener)
        sock->links.listener->ops->count_drops(sock->links.listener);
    for (unsigned i = 0; i < sock->links.count; i++) {
        pgm_link *link = sock->links.each[i];
        if (link->ops->count_drops)
            link->ops->count_drops(link);
    }
    return pgm_sock_note_drops(sock);
}

bool pgm_sock_skip(pgm_sock_t *sock, const pgm_tsi_t *tsi)
{
    const bool has_lost_newest = reach_live_edge(sock);
    if (pgm_sock_catching_up(sock))
        pgm_splicer_skip(sock->catching_up->splicer, tsi);
    const bool is_known = pgm_receiver_skip(sock->receiver, tsi, has_lost_newest);
    pgm_sock_run(sock);
    return is_known;
}

void pgm_sock_skip_stale(pgm_sock_t *sock)
{
    pgm_receiver_skip_stale(sock->receiver, reach_live_edge(sock));
    pgm_sock_run(sock);
}
