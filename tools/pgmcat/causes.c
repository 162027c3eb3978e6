#include "causes.h"

#include "progress.h"

#include <netinet/in.h>

/* Fewer unanswered requests may be bad luck. */
enum { TELLING_REQUESTS = 3, ODD_PIECES = 3, USUAL_MTU = 1500, USUAL_FULL_PACKET = 1400 };

static void explain_idle_source(const struct choice *choice, const char *time)
{
    const struct pgm_event *newest =
        &g_array_index(choice->candidates, struct pgm_event, choice->candidates->len - 1);
    if (tool_stats(choice->sock).firewall_refusals > 0)
        complain("no transfer within %s: %s is heard, but this host's firewall refuses to let the "
                 "answers out",
                 time, newest->address);
    else
        complain("no transfer within %s: %s was heard, but has sent no data; pgmcat cannot tell "
                 "whether it waits for other receivers, does not hear this one, or has stopped",
                 time, newest->address);
}

void explain_no_transfer(const struct choice *choice)
{
    const struct tool_text time = tool_duration((double)choice->request->timeout_us / 1e6);
    const struct pgm_socket_stats stats = tool_stats(choice->sock);
    if (choice->candidates->len > 0)
        explain_idle_source(choice, time.text);
    else if (choice->passed_over != NULL)
        complain("no sender within %s, but for one that would not do (%s)", time.text,
                 choice->passed_over);
    else if (explain_mismatch(choice->sock))
        complain("no sender within %s, but for one whose packets had to be dropped", time.text);
    else if (stats.firewall_refusals > 0)
        complain("no sender within %s: this host's firewall refuses what pgmcat sends", time.text);
    else if (stats.dropped_filtered > 0)
        complain("no sender within %s, but for one that source= or block= keeps out", time.text);
    else
        complain("no sender within %s; pgmcat cannot tell whether none is running, it uses another "
                 "group or port, or its packets do not get here. pgmdoctor looks further",
                 time.text);
}

static void explain_small_mtu(pgm_sock_t *sock)
{
    int mtu = USUAL_MTU;
    socklen_t length = sizeof mtu;
    (void)pgm_getsockopt(sock, IPPROTO_PGM, PGM_MTU, &mtu, &length);
    if (mtu < USUAL_MTU)
        complain("only the sender's small packets arrive, and the MTU here is %d: give the sender "
                 "mtu=%d, or less if the path needs it",
                 mtu, mtu);
    else
        complain("only the sender's small packets arrive, as when the path's MTU is below its own: "
                 "give the sender a lower mtu");
}

/* The start, a short last piece of data and the end pass where full packets do not. Heavy loss also
 * lets few through, but those are full, and so all of one size. */
static bool has_only_odd_pieces(const struct pgm_source_stats *source)
{
    const bool has_full_ones =
        source->largest_packet >= USUAL_FULL_PACKET ||
        (source->data_packets > ODD_PIECES + 1 &&
         source->data_bytes >= (source->data_packets - ODD_PIECES) * source->largest_packet);
    return !has_full_ones && source->repairs_received <= ODD_PIECES &&
           source->gaps - source->reordered >= source->data_packets &&
           source->requests_confirmed > 2 * source->repairs_received;
}

void explain_loss(pgm_sock_t *sock, const struct pgm_event *loss)
{
    const struct pgm_source_stats source = find_source(sock, &loss->tsi);
    const bool was_there = source.state == PGM_SOURCE_ACTIVE || source.state == PGM_SOURCE_ENDED;
    /* An answer to another receiver can pass for one to this. */
    const bool is_unheard = source.requests_confirmed == 0 ||
                            (source.requests_confirmed * 4 < source.naks_while_alive &&
                             source.gaps * 2 < source.data_packets);
    if (loss->causes & PGM_LOSS_LINK_DOWN ||
        (tool_stats(sock).dropped_wrong_key > 0 && explain_mismatch(sock)))
        return;
    if (source.naks_sent > 0 && tool_stats(sock).firewall_refusals >= source.naks_sent)
        complain("this host's firewall refuses to let its requests for repair (NAKs) out");
    else if (source.unread_drops > 0 && loss->causes & PGM_LOSS_OVERFLOW)
        complain("the output took data more slowly than it came, and the sender did not wait for "
                 "it, or no longer");
    else if (source.naks_while_alive >= TELLING_REQUESTS && is_unheard)
        complain("this host's requests for repair (NAKs) go unanswered; cannot tell where they "
                 "stop, and a firewall or a missing route to %s would do it",
                 source.address);
    else if (source.requests_confirmed >= TELLING_REQUESTS && has_only_odd_pieces(&source) &&
             was_there)
        explain_small_mtu(sock);
    else if (loss->causes & (PGM_LOSS_RETRIES_SPENT | PGM_LOSS_SOURCE_GONE) && was_there)
        complain("cannot tell why the repairs did not come; the sender's messages may say, and "
                 "pgmdoctor tests the path");
}

void explain_gone(pgm_sock_t *sock)
{
    if (tool_stats(sock).link_down)
        complain("this host's interface is down, or has lost its address");
    else if (tool_stats(sock).dropped_wrong_key == 0 || !explain_mismatch(sock))
        complain("it fell silent without closing; pgmcat cannot tell whether it was killed or the "
                 "path from it failed");
}
