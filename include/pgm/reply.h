/* The way back: short datagrams from a receiver's program to a source's, and a source's say in whom
 * it waits for. <pgm/ext.h> includes this.
 *
 * A reply travels as a NAK does, so it works on every link and is sealed with `key-file`. It may be
 * lost, repeated or overtaken. A program that needs one to arrive repeats it until the source's
 * stream shows that it has, and in a large group waits a random time first. */
#ifndef PGM_REPLY_H
#define PGM_REPLY_H

#include <pgm/event.h>
#include <pgm/socket.h>

PGM_BEGIN_DECLS

#define PGM_MAX_REPLY 360

/* Later releases add fields at the end. */
struct pgm_reply {
    pgm_tsi_t tsi;                    /* the stream that it answers */
    uint32_t receiver;                /* the `id` of its sender in pgm_get_receivers() */
    uint32_t length;                  /* of data */
    char address[PGM_ADDRESS_STRLEN]; /* of its sender */
    uint8_t data[PGM_MAX_REPLY];
};

/* Sends 1 to PGM_MAX_REPLY bytes to the source `tsi`, copying them. False if they do not fit the
 * `mtu`, the socket is passive or does not receive, or the source is not known or is ignored. Never
 * blocks; any thread. */
bool pgm_send_reply(pgm_sock_t *sock, const pgm_tsi_t *tsi, const void *data, size_t length);

/* Moves the oldest reply that a source with `replies=N` holds into *reply, whose sizeof is `size`.
 * False if there is none, and only after that does another PGM_EVENT_REPLY come. Never blocks; any
 * thread. */
bool pgm_recv_reply(pgm_sock_t *sock, struct pgm_reply *reply, size_t size);

/* While a receiver is excused, neither flow control nor congestion control heeds it, and
 * pgm_finish() does not wait for it. It still gets the stream and repairs, and loses what it is too
 * slow for. `receiver` is its `id` in pgm_get_receivers(). False if the socket does not send or
 * knows of no such receiver. Never blocks; any thread. */
bool pgm_excuse_receiver(pgm_sock_t *sock, uint32_t receiver, bool is_excused);

PGM_END_DECLS

#endif
