#include "link/udp/guests.h"

enum { NARROWING = PGM_OUT_GROUP_ONLY | PGM_OUT_COPIES_ONLY };

void pgm_guests_init(pgm_guests *guests, pgm_ip_link *link)
{
    guests->copies.ip = link;
    guests->copies.writer = &guests->writer;
}

/* At the first use, and again when the link has a new address and so listens on another socket. */
static void take_socket(pgm_guests *guests)
{
    pgm_ip_link *link = guests->copies.ip;
    const pgm_reader *reader = &link->reader;
    const unsigned side = link->public.has_unlisted_input ? reader->side_count - 1 : 0;
    const int fd = link->has_ports ? reader->sides[side].fd : link->writer.fd;
    if (guests->writer.fd == fd &&
        pgm_addr_same_host(&guests->copies.usual_local, &link->public.address))
        return;
    guests->copies.usual_local = link->public.address;
    guests->writer = link->writer;
    guests->writer.fd = fd;
    pgm_ip_link_tune_for_copies(link, fd);
}

/* The descriptor that shows room is the group's, so a full socket is tried again by the clock. */
static void hide_fullness(void)
{
    if (errno == EAGAIN)
        errno = ENOBUFS;
}

bool pgm_guests_pay(pgm_guests *guests)
{
    take_socket(guests);
    const bool is_paid = pgm_copies_pay(&guests->copies);
    hide_fullness();
    return is_paid;
}

/* One guest that cannot be served holds up nobody: it loses the packets, and asks again. */
size_t pgm_guests_send_to_one(pgm_guests *guests, const pgm_outgoing *packets, size_t count)
{
    take_socket(guests);
    const size_t sent = pgm_copies_send(&guests->copies, packets, count);
    hide_fullness();
    return errno == ENOBUFS ? sent : count;
}

size_t pgm_guests_send_with_group(pgm_guests *guests, const pgm_target *group,
                                  const pgm_outgoing *packets, size_t count)
{
    pgm_ip_link *link = guests->copies.ip;
    take_socket(guests);
    for (size_t done = 0; done < count;) {
        const pgm_outgoing *first = &packets[done];
        if (link->public.owes_copies && !pgm_guests_pay(guests))
            return done;
        size_t alike = 1;
        while (alike < pgm_min(count - done, PGM_MAX_RUN_PACKETS) &&
               !((first[alike].flags ^ first->flags) & NARROWING))
            alike++;
        const size_t sent =
            first->flags & PGM_OUT_COPIES_ONLY || link->config->relay.has_only_guests
                ? alike
                : pgm_writer_send(&link->writer, group, first, alike);
        const int reason = errno;
        if (sent > 0 && !(first->flags & PGM_OUT_GROUP_ONLY) && guests->copies.destinations.count)
            pgm_copies_follow(&guests->copies, first, sent);
        done += sent;
        errno = reason;
        if (sent < alike)
            return done;
    }
    return count;
}
