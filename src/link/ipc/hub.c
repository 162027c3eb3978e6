#include "link/ipc/hub.h"

#include "os/clock.h"
#include "os/system.h"

#include <stdlib.h>

#define RETRY_WAIT (100 * PGM_MS)

static bool add(pgm_ipc_hub *hub, pgm_ipc_watch *watch, int fd, uint32_t events)
{
    struct epoll_event event = { .events = events, .data.ptr = watch };
    watch->fd = fd;
    if (fd >= 0 && epoll_ctl(hub->epoll, EPOLL_CTL_ADD, fd, &event) != 0)
        pgm_close_descriptor(&watch->fd);
    return watch->fd >= 0;
}

bool pgm_ipc_watch_open(pgm_ipc_hub *hub, pgm_ipc_watch *watch, int fd)
{
    return add(hub, watch, fd, EPOLLIN);
}

bool pgm_ipc_watch_listener(pgm_ipc_hub *hub, pgm_ipc_watch *watch, int fd)
{
    return add(hub, watch, fd, EPOLLIN | EPOLLET);
}

/* Closing is not enough while a child that was just forked still has the descriptor. */
void pgm_ipc_watch_close(pgm_ipc_hub *hub, pgm_ipc_watch *watch)
{
    int fd = watch->fd;
    watch->fd = -1;
    if (fd >= 0 && hub->epoll >= 0)
        (void)epoll_ctl(hub->epoll, EPOLL_CTL_DEL, fd, NULL);
    pgm_close_descriptor(&fd);
}

void pgm_ipc_retry_later(pgm_ipc_hub *hub)
{
    if (!hub->will_retry)
        pgm_timer_set(hub->retry.fd, pgm_clock_read(CLOCK_MONOTONIC) + RETRY_WAIT);
    hub->will_retry = true;
}

pgm_addr pgm_ipc_new_address(pgm_ipc_hub *hub)
{
    hub->last_number = hub->last_number % UINT32_MAX + 1;
    return pgm_addr_of_process(hub->last_number);
}

bool pgm_ipc_batch_add_departure(pgm_ipc_batch *batch, pgm_departure departure)
{
    if (batch->departed_count == PGM_IPC_BATCH)
        return false;
    batch->departed[batch->departed_count++] = departure;
    return true;
}

pgm_ipc_batch *pgm_ipc_batch_new(void)
{
    pgm_ipc_batch *batch = calloc(1, sizeof *batch);
    /* Nothing that comes this way is another socket's, so it is marked as not to be handed on. */
    for (size_t i = 0; batch && i < PGM_IPC_BATCH; i++)
        batch->datagrams[i] = (pgm_incoming){ .is_forwarded = true, .is_intact = true };
    return batch;
}
