/* The sending end: joins the campaign to a socket and to the packer. */
#include "pgmsync.h"

#include "disk/packer.h"
#include "logic/stragglers.h"
#include "progress.h"
#include "report.h"

#define NOTICEABLE_WAIT (3 * SECOND)

struct sender {
    pgm_sock_t *sock;
    struct campaign campaign;
    struct stragglers stragglers;
    bool hunts_stragglers;
    struct packer *packer;
    GByteArray *message;
    bool shows_progress;
    uint64_t told_of_wait; /* the campaign's busy_at, when the user was last told */
    bool has_failed;
};

static atomic_bool is_cancelled;

static void cancel(G_GNUC_UNUSED void *unused)
{
    is_cancelled = true;
}

static void excuse(void *sock, uint32_t receiver, bool is_excused)
{
    (void)pgm_excuse_receiver(sock, receiver, is_excused);
}

static void look_for_stragglers(struct sender *sender)
{
    struct pgm_socket_stats stats;
    if (!sender->hunts_stragglers ||
        !stragglers_are_due(&sender->stragglers, &sender->campaign, now_us()) ||
        !pgm_get_stats(sender->sock, &stats, sizeof stats))
        return;
    const size_t room = pgm_get_receivers(sender->sock, NULL, 0, sizeof(struct pgm_receiver_stats));
    g_autofree struct pgm_receiver_stats *all = g_new(struct pgm_receiver_stats, room + 1);
    const size_t count = pgm_get_receivers(sender->sock, all, room, sizeof *all);
    stragglers_look(&sender->stragglers, &sender->campaign, &stats, all, MIN(count, room),
                    now_us());
}

static void show_progress(struct sender *sender)
{
    const struct campaign *campaign = &sender->campaign;
    const uint64_t total = campaign->sent_bytes + campaign->queued_bytes;
    if (!campaign->has_begun)
        return;
    if (!sender->shows_progress)
        progress_start(total);
    sender->shows_progress = true;
    progress_set_total(total);
    progress_update(campaign->sent_bytes);
}

static void tell_of_wait(struct sender *sender)
{
    const struct campaign *campaign = &sender->campaign;
    if (campaign->census.active > 0 || campaign->busy_at == sender->told_of_wait ||
        campaign->is_over || now_us() < campaign->busy_at + NOTICEABLE_WAIT)
        return;
    sender->told_of_wait = campaign->busy_at;
    say("%u of the hosts answered; waiting up to %s for more", campaign->fleet.present,
        tool_duration((double)campaign->fleet.timeout / SECOND).text);
}

/* Takes events and replies, and with flags of 0 waits a tick for one. */
static void listen_to_hosts(struct sender *sender, int flags)
{
    struct pgm_message unused;
    struct pgm_event event;
    struct pgm_reply reply;
    size_t count = 0;
    char text[512];
    for (; pgm_recv_batch(sender->sock, &unused, 1, flags, &count) == PGM_IO_STATUS_EVENT &&
           pgm_last_event(sender->sock, &event);
         flags = MSG_DONTWAIT) {
        if (event.type == PGM_EVENT_LINK_DOWN || event.type == PGM_EVENT_LINK_UP ||
            event.type == PGM_EVENT_PATH_MTU || event.type == PGM_EVENT_RECEIVER_SMALL_MTU)
            complain("%s", pgm_event_describe(&event, text, sizeof text));
    }
    while (pgm_recv_reply(sender->sock, &reply, sizeof reply))
        campaign_hear(&sender->campaign, &reply, now_us());
    look_for_stragglers(sender);
    show_progress(sender);
    tell_of_wait(sender);
}

/* Gives up once the campaign is over, which it is if the link stays down for the timeout. */
static void send_message(struct sender *sender, const GByteArray *message)
{
    for (;;) {
        const int status = pgm_send(sender->sock, message->data, message->len, NULL);
        if (status == PGM_IO_STATUS_ERROR || status == PGM_IO_STATUS_EOF) {
            complain("cannot send: %s", pgm_last_error());
            sender->has_failed = true;
        }
        if (status == PGM_IO_STATUS_NORMAL || sender->has_failed || is_cancelled)
            return;
        listen_to_hosts(sender, MSG_DONTWAIT);
        campaign_take_stock(&sender->campaign, now_us());
        if (sender->campaign.is_over)
            return;
    }
}

static void send_block(struct sender *sender)
{
    struct parcel *parcel = packer_await(sender->packer, CAMPAIGN_TICK);
    if (parcel == NULL)
        return;
    const uint64_t began = now_us();
    send_message(sender, parcel->message);
    parcel->sending_us = now_us() - began;
    campaign_block_sent(&sender->campaign, &parcel->block);
    packer_release(sender->packer);
}

static void serve(struct sender *sender)
{
    struct campaign *campaign = &sender->campaign;
    while (!is_cancelled && !sender->has_failed) {
        if (campaign_next_message(campaign, sender->message, now_us())) {
            send_message(sender, sender->message);
            (void)pgm_flush(sender->sock);
            listen_to_hosts(sender, MSG_DONTWAIT);
            continue;
        }
        if (campaign->is_over)
            return;
        for (struct parcel *parcel; (parcel = packer_spare(sender->packer)) != NULL &&
                                    campaign_next_block(campaign, &parcel->block, now_us());)
            packer_submit(sender->packer);
        const bool has_blocks = campaign->blocks_out > 0;
        if (has_blocks)
            send_block(sender);
        listen_to_hosts(sender, has_blocks ? MSG_DONTWAIT : 0);
    }
}

static void end_stream(struct sender *sender)
{
    if (!sender->campaign.is_over) {
        (void)pgm_abort(sender->sock, 1);
        return;
    }
    /* Every host that counts has answered, so none is worth waiting for. */
    const size_t room = pgm_get_receivers(sender->sock, NULL, 0, sizeof(struct pgm_receiver_stats));
    g_autofree struct pgm_receiver_stats *all = g_new0(struct pgm_receiver_stats, room + 1);
    (void)pgm_get_receivers(sender->sock, all, room, sizeof *all);
    for (size_t i = 0; i < room; i++)
        excuse(sender->sock, all[i].id, true);
    (void)pgm_finish(sender->sock);
}

static int run_campaign(const struct request *request, pgm_sock_t *sock, struct tree *tree,
                        uint64_t began)
{
    g_autoptr(GByteArray) encoded = manifest_encode(tree->manifest);
    if (encoded->len > LONGEST_MANIFEST)
        tool_fail("the manifest of %s is larger than 1 GiB; send it in parts", request->path);
    const struct terms terms = {
        .transfer = random_id(),
        .flags = (request->is_dry_run ? CALL_DRY_RUN : 0U) |
                 (request->policy.deletes ? CALL_DEMANDS_DELETION : 0U),
        .receivers = request->receivers,
        .names = request->names,
        .timeout = request->timeout_us,
    };
    struct sender sender = {
        .sock = sock,
        .stragglers = stragglers_new(excuse, sock),
        .hunts_stragglers = !is_given(request, "congestion") && !is_given(request, "min-rate"),
        .packer = packer_start(tree, terms.transfer),
        .message = g_byte_array_new(),
    };
    campaign_init(&sender.campaign, &terms, tree->manifest, encoded, now_us());
    report_offer(tree, sender.campaign.fleet.expected);
    serve(&sender);
    progress_stop();
    packer_stop(sender.packer);
    end_stream(&sender);
    if (sender.campaign.has_begun)
        tree_check_again(tree);

    const bool is_whole = campaign_has_succeeded(&sender.campaign) && tree->problems->len == 0;
    report_campaign(request, tree, &sender.campaign, sock, now_us() - began, is_whole);
    const bool is_over = sender.campaign.is_over;
    campaign_clear(&sender.campaign);
    stragglers_free(&sender.stragglers);
    g_byte_array_unref(sender.message);
    return is_whole ? TOOL_OK : is_over ? PGMSYNC_INCOMPLETE : TOOL_FAILED;
}

int send_tree(const struct request *request)
{
    const uint64_t began = now_us();
    const bool only_lists =
        request->is_dry_run && request->receivers == 0 && request->names == NULL;
    struct tree tree;
    tree_open(&tree, request->path);
    pgm_sock_t *sock = only_lists ? NULL : open_sender(request);
    tool_on_stop(cancel, NULL);
    tree_scan(&tree, request->policy.patterns, &is_cancelled);
    int status = TOOL_FAILED;
    if (tree.manifest != NULL && only_lists) {
        report_listing(request, &tree);
        status = tree.problems->len == 0 ? TOOL_OK : PGMSYNC_INCOMPLETE;
    } else if (tree.manifest != NULL) {
        status = run_campaign(request, sock, &tree, began);
    }
    if (sock != NULL)
        pgm_close(sock, false);
    tree_close(&tree);
    return status;
}
