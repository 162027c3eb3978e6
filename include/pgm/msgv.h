/* Vectors for sending and receiving. */
#ifndef PGM_MSGV_H
#define PGM_MSGV_H

#include <pgm/packet.h>
#include <pgm/skbuff.h>
#include <pgm/types.h>

/* `iov_len` bytes at `iov_base`: a message to send, or a piece of one. Laid out as struct iovec. */
struct pgm_iovec {
    void *iov_base;
    size_t iov_len;
};

/* One received message: the data of its buffers, in order. */
struct pgm_msgv_t {
    uint32_t msgv_len; /* buffers in use */
    struct pgm_sk_buff_t *msgv_skb[PGM_MAX_FRAGMENTS];
};

/* Last, because it needs the types above. libpgm programs count on getting it from here. */
#include <pgm/socket.h>

#endif
