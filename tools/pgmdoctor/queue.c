/* The counters of the interface's queueing discipline, which only netlink tells. */
#include "os/netlink.h"
#include "patient.h"

#include <libmnl/libmnl.h>
#include <linux/pkt_sched.h>
#include <linux/rtnetlink.h>
#include <stdalign.h>

enum { REQUEST_SIZE = 128 };

typedef struct question {
    uint32_t index;
    drop_counters *counters;
} question;

static int take_attribute(const struct nlattr *attribute, void *data)
{
    drop_counters *counters = data;
    struct tc_stats stats;

    if (mnl_attr_get_type(attribute) == TCA_STATS &&
        mnl_attr_get_payload_len(attribute) >= sizeof stats) {
        memcpy(&stats, mnl_attr_get_payload(attribute), sizeof stats);
        counters->queue_drops = stats.drops;
        counters->queue_bytes = stats.bytes;
    }
    return MNL_CB_OK;
}

/* The root's counters take in those of its children. */
static int take_queue(const struct nlmsghdr *message, void *data)
{
    const question *asked = data;
    const struct tcmsg *queue = mnl_nlmsg_get_payload(message);

    if ((uint32_t)queue->tcm_ifindex == asked->index && queue->tcm_parent == TC_H_ROOT)
        mnl_attr_parse(message, sizeof *queue, take_attribute, asked->counters);
    return MNL_CB_OK;
}

void read_queue(const patient *self, drop_counters *counters)
{
    alignas(struct nlmsghdr) char buffer[REQUEST_SIZE];
    question asked = { self->interface.index, counters };

    struct nlmsghdr *request = mnl_nlmsg_put_header(buffer);
    request->nlmsg_type = RTM_GETQDISC;
    request->nlmsg_flags = NLM_F_REQUEST | NLM_F_DUMP;
    mnl_nlmsg_put_extra_header(request, sizeof(struct tcmsg));
    pgm_netlink_ask(request, take_queue, &asked);
}
