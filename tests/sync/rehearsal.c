#include "rehearsal.h"

static struct rehearsal *current;

int end_rehearsal(void **state)
{
    end_sealed_test(state);
    struct rehearsal *rehearsal = g_steal_pointer(&current);
    if (rehearsal == NULL)
        return 0;
    for (struct player *player = rehearsal->players; player < rehearsal->players + rehearsal->count;
         player++) {
        if (player->sock != NULL)
            follower_clear(&player->follower);
        bits_free(&player->has);
    }
    if (rehearsal->sock != NULL) {
        campaign_clear(&rehearsal->campaign);
        stragglers_free(&rehearsal->stragglers);
    }
    manifest_free(rehearsal->manifest);
    g_byte_array_unref(rehearsal->encoded);
    g_free(rehearsal->players);
    g_free(rehearsal->content);
    g_free(rehearsal);
    return 0;
}

static const uint8_t *content_of(const struct rehearsal *rehearsal, uint32_t chunk)
{
    return rehearsal->content + (size_t)chunk * rehearsal->chunk_size;
}

struct rehearsal *rehearsal_new(unsigned players, uint32_t chunks, uint32_t chunk_size)
{
    if (current != NULL)
        end_rehearsal(NULL);
    struct rehearsal *rehearsal = current = g_new0(struct rehearsal, 1);
    rehearsal->world = new_world(players);
    rehearsal->host = sim_add_host(rehearsal->world);
    rehearsal->host->out[0].rate = (uint64_t)(100 * MBIT);
    rehearsal->key = "";
    rehearsal->options = "fec=auto&";
    rehearsal->chunk_size = chunk_size;
    rehearsal->content = g_malloc((size_t)chunks * chunk_size);
    for (size_t at = 0; at < (size_t)chunks * chunk_size; at += sizeof(uint64_t))
        memcpy(rehearsal->content + at, &(uint64_t){ sim_random(&rehearsal->seeds) }, 8);

    struct manifest *manifest = rehearsal->manifest = manifest_new();
    manifest_add_entry(manifest, &(struct entry){ .path = "", .kind = KIND_FOLDER });
    manifest_add_entry(manifest, &(struct entry){ .path = "file", .kind = KIND_FILE });
    for (uint32_t chunk = 0; chunk < chunks; chunk++) {
        const struct digest digest = digest_of(content_of(rehearsal, chunk), chunk_size);
        manifest_add_piece(manifest, manifest_add_chunk(manifest, &digest, chunk_size), chunk_size);
    }
    rehearsal->encoded = manifest_encode(manifest);
    rehearsal->count = players;
    rehearsal->players = g_new(struct player, players);
    for (unsigned i = 0; i < players; i++)
        rehearsal->players[i] = (struct player){ .rehearsal = rehearsal,
                                                 .host = sim_add_host(rehearsal->world),
                                                 .id = i + 1,
                                                 .has = bits_new(chunks) };
    return rehearsal;
}

static void store_chunk(void *owner, uint32_t chunk, const uint8_t *data)
{
    struct player *player = owner;
    const struct rehearsal *rehearsal = player->rehearsal;
    if (data == NULL || memcmp(data, content_of(rehearsal, chunk), rehearsal->chunk_size) != 0 ||
        !bits_set(&player->has, chunk, true))
        sim_fail(rehearsal->world, "chunk %u is wrong, or was handed over twice", chunk);
    player->fetched_bytes += rehearsal->chunk_size;
}

static void go_on(struct player *player, uint64_t now)
{
    struct outcome outcome = { 0 };
    if (player->failure != NULL)
        outcome_fail(&outcome, player->failure);
    if (player->failure != NULL || player->has.count == player->has.size) {
        player->finished_at = now;
        follower_finish(&player->follower, &outcome, now);
        return;
    }
    struct bits lacking = bits_new(player->has.size);
    for (uint32_t chunk = 0; chunk < lacking.size; chunk++)
        bits_set(&lacking, chunk, !bits_has(&player->has, chunk));
    follower_fetch(&player->follower, lacking, 0, now);
}

static void speak(void *data)
{
    struct player *player = data;
    sim_world *world = player->rehearsal->world;
    const uint64_t now = sim_now(world);
    if (player->sock == NULL)
        return;
    g_autoptr(GByteArray) reply = g_byte_array_new();
    while (follower_next_reply(&player->follower, reply, now))
        (void)pgm_send_reply(player->sock, &player->source, reply->data, reply->len);
    struct pgm_lag lag;
    if (now >= player->follower.heard_at + SECOND &&
        pgm_get_lag(player->sock, &player->source, &lag, sizeof lag) &&
        follower_gives_up_backlog(&player->follower, lag.packets, now))
        (void)pgm_skip_backlog(player->sock, &player->source);
    const uint64_t deadline = follower_deadline(&player->follower);
    if (deadline != NEVER && (deadline < player->wakes_at || player->wakes_at <= now)) {
        player->wakes_at = deadline;
        sim_after(world, deadline - now, speak, player);
    }
}

static bool hear(void *data)
{
    struct player *player = data;
    const uint64_t now = sim_now(player->rehearsal->world);
    struct pgm_message message;
    size_t count = 0;
    const int status = pgm_recv_batch(player->sock, &message, 1, MSG_DONTWAIT, &count);
    if (count == 0)
        return status == PGM_IO_STATUS_RESET;
    player->source = message.tsi;
    const enum news news = follower_take(&player->follower, message.data, message.length, now);
    if (news == NEWS_MANIFEST || news == NEWS_FETCHED)
        go_on(player, now);
    if (news == NEWS_RECEIPT) {
        follower_leave(&player->follower);
        (void)pgm_ignore_source(player->sock, &player->source);
    }
    speak(player);
    return true;
}

void player_start(struct player *player)
{
    struct rehearsal *rehearsal = player->rehearsal;
    g_autofree char *name = g_strdup_printf("host%u.example", (unsigned)player->id);
    g_autofree char *options = g_strconcat("flow=on&service=off&", rehearsal->key, NULL);
    follower_init(&player->follower, player->id, name, sim_random(&rehearsal->seeds), store_chunk,
                  player);
    player->sock = must_open(player->host, options, PGM_RECEIVER);
    sim_add_watch(rehearsal->world, player->sock, SIM_FD(ANY), hear, player);
}

void player_kill(struct player *player)
{
    sim_crash(player->rehearsal->world, player->sock);
    pgm_close(g_steal_pointer(&player->sock), false);
    follower_clear(&player->follower);
}

void players_start(struct rehearsal *rehearsal, unsigned first, unsigned end)
{
    for (unsigned i = first; i < end; i++)
        player_start(&rehearsal->players[i]);
}

static void excuse(void *sock, uint32_t receiver, bool is_excused)
{
    (void)pgm_excuse_receiver(sock, receiver, is_excused);
}

static void listen_to_hosts(struct rehearsal *rehearsal)
{
    const uint64_t now = sim_now(rehearsal->world);
    for (struct pgm_reply reply; pgm_recv_reply(rehearsal->sock, &reply, sizeof reply);
         rehearsal->replies++)
        campaign_hear(&rehearsal->campaign, &reply, now);
    if (!stragglers_are_due(&rehearsal->stragglers, &rehearsal->campaign, now))
        return;
    const struct pgm_socket_stats stats = counters_of(rehearsal->sock);
    const size_t room = 2 * (size_t)rehearsal->count;
    g_autofree struct pgm_receiver_stats *all = g_new(struct pgm_receiver_stats, room);
    const size_t count = pgm_get_receivers(rehearsal->sock, all, room, sizeof *all);
    stragglers_look(&rehearsal->stragglers, &rehearsal->campaign, &stats, all, MIN(count, room),
                    now);
}

static bool send_message(struct rehearsal *rehearsal, const GByteArray *message)
{
    int status = 0;
    do {
        status = pgm_send(rehearsal->sock, message->data, message->len, NULL);
        sim_note_progress(rehearsal->world, rehearsal->sock);
        if (status != PGM_IO_STATUS_NORMAL)
            listen_to_hosts(rehearsal);
    } while (status != PGM_IO_STATUS_NORMAL && status != PGM_IO_STATUS_EOF);
    return status == PGM_IO_STATUS_NORMAL;
}

static void pack(struct rehearsal *rehearsal, const struct block *block, GByteArray *message)
{
    g_autoptr(GByteArray) payload = g_byte_array_new();
    for (uint32_t i = 0; i < block->count; i++)
        put_bytes(payload, content_of(rehearsal, block->items[i].chunk), rehearsal->chunk_size);
    put_header(message, MESSAGE_BLOCK, rehearsal->campaign.transfer);
    put_block_list(message, block);
    put_payload(message, NULL, payload->data, payload->len, false);
}

static void serve(void *data)
{
    struct rehearsal *rehearsal = data;
    struct campaign *campaign = &rehearsal->campaign;
    g_autoptr(GByteArray) message = g_byte_array_new();
    g_autofree struct block *block = g_new(struct block, 1);
    for (bool goes_on = true; goes_on;) {
        const uint64_t now = sim_now(rehearsal->world);
        listen_to_hosts(rehearsal);
        if (campaign_next_message(campaign, message, now)) {
            goes_on = send_message(rehearsal, message);
        } else if (campaign_next_block(campaign, block, now)) {
            pack(rehearsal, block, message);
            goes_on = send_message(rehearsal, message);
            campaign_block_sent(campaign, block);
        } else {
            goes_on = !campaign->is_over && sim_sleep(rehearsal->world, CAMPAIGN_TICK);
        }
    }
}

void rehearsal_send(struct rehearsal *rehearsal, struct terms terms)
{
    g_autofree char *options = g_strconcat("congestion=on&replies=65536&evict=2s&"
                                           "max-receivers=4096&send-timeout=50ms&window=8MiB&",
                                           rehearsal->options, rehearsal->key, NULL);
    terms.transfer = 1;
    terms.timeout = terms.timeout != 0 ? terms.timeout : 60 * SECOND;
    rehearsal->began_at = sim_now(rehearsal->world);
    rehearsal->sock = must_open(rehearsal->host, options, PGM_SENDER);
    rehearsal->stragglers = stragglers_new(excuse, rehearsal->sock);
    campaign_init(&rehearsal->campaign, &terms, rehearsal->manifest, rehearsal->encoded,
                  rehearsal->began_at);
    sim_spawn(rehearsal->host, serve, rehearsal);
}

static bool is_over(void *campaign)
{
    return ((const struct campaign *)campaign)->is_over;
}

void rehearsal_complete(struct rehearsal *rehearsal)
{
    if (!sim_run_until(rehearsal->world, is_over, &rehearsal->campaign, 600 * SIM_SECOND))
        fail_msg("the campaign has not ended: %s",
                 sim_failure(rehearsal->world) ? sim_failure(rehearsal->world) : "time ran out");
}

const struct host *host_of(const struct player *player)
{
    return g_hash_table_lookup(player->rehearsal->campaign.fleet.by_id, &player->id);
}

double seconds_of(const struct player *player)
{
    assert_int_equal(player->has.count, player->has.size);
    return (double)(player->finished_at - player->rehearsal->began_at) / SECOND;
}
