#include "scenario/ledger.h"

#include "wire/bundle.h"

#define NONE UINT32_MAX

enum { LOST = UINT16_MAX, SHIFTS = 65521 };

typedef struct ledger_packet {
    uint32_t first_message;
    uint16_t message_count; /* that start here; 0 for a later fragment */
    bool has_arrived;
} ledger_packet;

/* Positions count packets from the stream's first. */
typedef struct account {
    GArray *taken;         /* for each packet, the messages delivered from it, or LOST */
    uint32_t latest_start; /* the receiver has no excuse for starting after this */
    uint32_t lowest;       /* the first that it delivered or reported */
    uint32_t next;         /* after the last that it delivered or reported in full */
    uint32_t heard;        /* after the last that it has been told of */
    uint32_t scanned_from;
    uint32_t scanned_to; /* all between these two is settled */
    uint64_t repairs;
    bool has_ended;
    bool is_met;
    bool may_be_turned_away; /* then it is owed nothing before what it delivers or reports */
} account;

/* Messages are slices of one block of noise, which costs nothing to make or compare. */
static const uint8_t *content(const ledger_stream *stream, uint32_t number, size_t length)
{
    static uint64_t noise[(PGM_MAX_MESSAGE + SHIFTS) / sizeof(uint64_t) + 1];
    static size_t filled;
    static uint64_t state;
    while (filled * sizeof *noise < length + SHIFTS)
        noise[filled++] = sim_random(&state);
    return (const uint8_t *)noise + ((uint64_t)number * 7919 + stream->index * 4099ULL) % SHIFTS;
}

static ledger_packet *packet_at(const ledger_stream *stream, uint32_t position)
{
    return &g_array_index(stream->packets, ledger_packet, position);
}

static ledger_message *message_at(const ledger_stream *stream, uint32_t number)
{
    return &g_array_index(stream->messages, ledger_message, number);
}

const ledger_message *ledger_message_in(const ledger_stream *stream, uint32_t position)
{
    return message_at(stream, packet_at(stream, position)->first_message);
}

ledger_stream *ledger_stream_new(sim_world *world, unsigned index, pgm_tsi_t tsi)
{
    ledger_stream *stream = g_new(ledger_stream, 1);
    *stream = (ledger_stream){
        .world = world,
        .index = index,
        .tsi = tsi,
        .began = PGM_NEVER,
        .messages = g_array_new(false, false, sizeof(ledger_message)),
        .packets = g_array_new(false, false, sizeof(ledger_packet)),
    };
    return stream;
}

void ledger_stream_free(void *stream)
{
    g_array_unref(((ledger_stream *)stream)->messages);
    g_array_unref(((ledger_stream *)stream)->packets);
    g_free(stream);
}

const uint8_t *ledger_offer(ledger_stream *stream, size_t length, uint64_t due)
{
    const ledger_message message = { .due = due, .length = (uint32_t)length };
    g_array_append_val(stream->messages, message);
    return content(stream, stream->messages->len - 1, length);
}

static bool is_original(const pgm_packet *packet)
{
    return packet->type == PGM_ODATA && !(packet->flags & PGM_OPT_PARITY);
}

static uint16_t messages_starting_in(const pgm_packet *packet)
{
    if (packet->has & PGM_HAS_FRAGMENT)
        return packet->fragment.offset == 0;
    return packet->is_private ? pgm_bundle_read_prefix(packet->payload) : 1;
}

void ledger_sent(ledger_stream *stream, const pgm_packet *packet)
{
    if (!is_original(packet))
        return;
    const uint32_t position = stream->packets->len;
    const uint16_t count = messages_starting_in(packet);
    if (position == 0) {
        stream->began = sim_now(stream->world);
        stream->first_sqn = packet->sqn;
    }
    if (packet->sqn != stream->first_sqn + position) {
        sim_fail(stream->world, "a source sends ODATA %u where %u is next", packet->sqn,
                 stream->first_sqn + position);
        return;
    }
    if (stream->messages_sent + count > stream->messages->len || position + count == 0) {
        sim_fail(stream->world, "ODATA %u holds a message that nobody sent", packet->sqn);
        return;
    }
    const ledger_packet entry = { stream->messages_sent - (count == 0), count, false };
    g_array_append_val(stream->packets, entry);
    if (count == 0)
        message_at(stream, entry.first_message)->packet_count++;
    for (unsigned i = 0; i < count; i++) {
        ledger_message *message = message_at(stream, stream->messages_sent++);
        message->first_packet = position;
        message->packet_count = 1;
        if (message->due == 0)
            message->due = sim_now(stream->world);
    }
}

void ledger_arrived(ledger_stream *stream, const pgm_packet *packet)
{
    if (is_original(packet) && packet->sqn - stream->first_sqn < stream->packets->len)
        packet_at(stream, packet->sqn - stream->first_sqn)->has_arrived = true;
}

uint64_t ledger_shared_losses(const ledger_stream *stream)
{
    uint64_t count = 0;
    for (uint32_t i = 0; i < stream->packets->len; i++)
        count += !packet_at(stream, i)->has_arrived;
    return count;
}

static void free_account(void *data)
{
    if (data)
        g_array_unref(((account *)data)->taken);
    g_free(data);
}

ledger_book *ledger_book_new(sim_world *world, const char *name, const pgm_config *config)
{
    ledger_book *book = g_new(ledger_book, 1);
    *book = (ledger_book){
        .world = world,
        .name = name,
        .opened = sim_now(world),
        .is_in_order = config->order == PGM_ORDER_SEQUENCE,
        .starts_live = config->join == PGM_JOIN_LIVE,
        .free_places = config->max_sources,
        .accounts = g_ptr_array_new_with_free_func(free_account),
    };
    return book;
}

void ledger_book_free(ledger_book *book)
{
    g_ptr_array_unref(book->accounts);
    g_free(book);
}

static account *account_of(ledger_book *book, const ledger_stream *stream)
{
    if (stream->index >= book->accounts->len)
        g_ptr_array_set_size(book->accounts, (gint)stream->index + 1);
    account *entry = book->accounts->pdata[stream->index];
    if (!entry) {
        entry = book->accounts->pdata[stream->index] = g_new(account, 1);
        *entry = (account){ .taken = g_array_new(false, true, sizeof(uint16_t)),
                            .latest_start = NONE,
                            .lowest = NONE };
    }
    if (entry->taken->len < stream->packets->len)
        g_array_set_size(entry->taken, stream->packets->len);
    return entry;
}

static uint16_t *taken_at(const account *entry, uint32_t position)
{
    return &g_array_index(entry->taken, uint16_t, position);
}

static bool deserves_the_start(const ledger_book *book, const ledger_stream *stream)
{
    return book->opened < stream->began && !book->starts_live;
}

void ledger_heard(ledger_book *book, ledger_stream *stream, const pgm_packet *packet)
{
    if (packet->type != PGM_SPM && !is_original(packet))
        return;
    account *entry = account_of(book, stream);
    const bool is_spm = packet->type == PGM_SPM;
    const uint32_t last = is_spm ? packet->lead : packet->sqn;
    const uint32_t end =
        stream->packets->len ? MIN(last + 1 - stream->first_sqn, stream->packets->len) : 0;
    entry->heard = MAX(entry->heard, end);
    if (!entry->is_met) {
        entry->is_met = true;
        entry->may_be_turned_away = book->free_places == 0;
        book->free_places -= book->free_places > 0;
    }
    if (entry->may_be_turned_away)
        return;
    if (is_spm && deserves_the_start(book, stream))
        entry->latest_start = 0;
    else if (entry->latest_start == NONE)
        entry->latest_start = is_spm ? end : end - 1;
}

bool ledger_count_repair(ledger_book *book, ledger_stream *stream)
{
    return ++account_of(book, stream)->repairs <= stream->packets->len;
}

static void breach(const ledger_book *book, const ledger_stream *stream, uint32_t sqn,
                   const char *what)
{
    sim_fail(book->world, "%s, packet %u of stream %u: %s", book->name, sqn, stream->index + 1,
             what);
}

static bool is_intact(const ledger_stream *stream, uint32_t number, const struct pgm_iovec *parts,
                      size_t count)
{
    const size_t length = message_at(stream, number)->length;
    const uint8_t *expected = content(stream, number, length);
    size_t at = 0;
    for (size_t i = 0; i < count; at += parts[i++].iov_len)
        if (parts[i].iov_len > length - at ||
            (parts[i].iov_len && memcmp(parts[i].iov_base, expected + at, parts[i].iov_len) != 0))
            return false;
    return at == length;
}

static const char *check_turn(const ledger_book *book, const account *entry, uint32_t position)
{
    if (entry->has_ended)
        return "came after the end of its source was announced";
    if (!book->is_in_order || entry->lowest == NONE || position == entry->next)
        return NULL;
    return position > entry->next ? "what came before it was neither delivered nor reported"
                                  : "out of order";
}

static const char *check_delivery(const ledger_book *book, const ledger_stream *stream,
                                  const account *entry, uint32_t position, int64_t index)
{
    if (position >= stream->packets->len || packet_at(stream, position)->message_count == 0)
        return "delivered, but no message starts there";
    const ledger_packet *packet = packet_at(stream, position);
    const uint16_t taken = *taken_at(entry, position);
    for (uint32_t i = 0; i < message_at(stream, packet->first_message)->packet_count; i++)
        if (*taken_at(entry, position + i) == LOST)
            return "delivered after it was reported lost";
    if (taken == packet->message_count || (index >= 0 && index < taken))
        return "delivered twice";
    return index > taken ? "a message of the bundle was skipped"
                         : check_turn(book, entry, position);
}

const ledger_message *ledger_delivered(ledger_book *book, ledger_stream *stream, uint32_t sqn,
                                       int64_t index, const struct pgm_iovec *parts, size_t count)
{
    account *entry = account_of(book, stream);
    const uint32_t position = sqn - stream->first_sqn;
    const char *problem = check_delivery(book, stream, entry, position, index);
    if (problem) {
        breach(book, stream, sqn, problem);
        return NULL;
    }
    const ledger_packet *packet = packet_at(stream, position);
    const uint32_t number = packet->first_message + *taken_at(entry, position);
    if (!is_intact(stream, number, parts, count)) {
        breach(book, stream, sqn, "delivered with the wrong length or bytes");
        return NULL;
    }
    const ledger_message *message = message_at(stream, number);
    for (uint32_t i = 0; i < message->packet_count; i++)
        ++*taken_at(entry, position + i);
    entry->lowest = MIN(entry->lowest, position);
    entry->next = position;
    if (*taken_at(entry, position) == packet->message_count)
        entry->next += message->packet_count;
    return message;
}

static uint64_t enter_loss(ledger_book *book, ledger_stream *stream, const struct pgm_event *loss)
{
    account *entry = account_of(book, stream);
    const uint32_t position = loss->sqn - stream->first_sqn;
    const char *problem = NULL;
    uint64_t messages = 0;
    if (position >= stream->packets->len || loss->count > stream->packets->len - position)
        problem = "reported lost, with packets that were never sent";
    else if (loss->count == 0 || loss->causes == 0)
        problem = "a loss report with no packets or no cause";
    const bool is_skip = loss->causes & (PGM_LOSS_SKIPPED | PGM_LOSS_TOO_OLD);
    for (uint32_t i = position; !problem && i < position + loss->count; i++) {
        /* A skip takes the rest of a bundle that the program has begun. */
        if (is_skip && *taken_at(entry, i) < packet_at(stream, i)->message_count)
            messages -= *taken_at(entry, i);
        else if (*taken_at(entry, i) != 0)
            problem = *taken_at(entry, i) == LOST ? "reported lost twice"
                                                  : "reported lost after it was delivered";
        *taken_at(entry, i) = LOST;
        messages += packet_at(stream, i)->message_count;
    }
    /* Only an SPM tells a receiver that it missed the start, and that may come after data. */
    const bool is_of_the_start = entry->lowest != NONE && position + loss->count <= entry->lowest;
    if (!problem && !is_of_the_start)
        problem = check_turn(book, entry, position);
    if (problem) {
        breach(book, stream, loss->sqn, problem);
        return 0;
    }
    entry->lowest = MIN(entry->lowest, position);
    if (!is_of_the_start)
        entry->next = position + (uint32_t)loss->count;
    return messages;
}

/* A receiver that joins in mid-message need say nothing about the rest of that message. */
static uint32_t start_of(const account *entry, const ledger_stream *stream, uint32_t latest)
{
    while (latest < stream->packets->len && packet_at(stream, latest)->message_count == 0)
        latest++;
    return MIN(entry->lowest, latest);
}

static bool is_delivered(const account *entry, const ledger_stream *stream, uint32_t position)
{
    return *taken_at(entry, position) == MAX(packet_at(stream, position)->message_count, 1);
}

bool ledger_is_owed(ledger_book *book, ledger_stream *stream, uint32_t *sqn)
{
    account *entry = account_of(book, stream);
    const uint32_t start = start_of(entry, stream, entry->latest_start);
    if (entry->scanned_from != start)
        entry->scanned_from = entry->scanned_to = start;
    while (entry->scanned_to < entry->heard && (*taken_at(entry, entry->scanned_to) == LOST ||
                                                is_delivered(entry, stream, entry->scanned_to)))
        entry->scanned_to++;
    *sqn = stream->first_sqn + entry->scanned_to;
    return entry->scanned_to < entry->heard;
}

bool ledger_is_incomplete(ledger_book *book, ledger_stream *stream, uint32_t *sqn)
{
    const account *entry = account_of(book, stream);
    uint32_t position =
        start_of(entry, stream, deserves_the_start(book, stream) ? 0 : entry->latest_start);
    while (position < stream->packets->len && (is_delivered(entry, stream, position) ||
                                               packet_at(stream, position)->message_count == 0))
        position++;
    *sqn = stream->first_sqn + position;
    return position < stream->packets->len;
}

bool ledger_went_unheard(ledger_book *book, ledger_stream *stream, uint32_t *sqn)
{
    if (account_of(book, stream)->is_met)
        return false;
    for (uint32_t number = 0; number < stream->messages_sent; number++) {
        *sqn = stream->first_sqn + message_at(stream, number)->first_packet;
        if (message_at(stream, number)->due > book->opened)
            return true;
    }
    return false;
}

bool ledger_has_all(ledger_book *book, ledger_stream *stream)
{
    const account *entry = account_of(book, stream);
    for (uint32_t position = 0; position < stream->packets->len; position++)
        if (!is_delivered(entry, stream, position))
            return false;
    return true;
}

uint64_t ledger_event(ledger_book *book, ledger_stream *stream, const struct pgm_event *event)
{
    account *entry = account_of(book, stream);
    uint32_t sqn = 0;
    if (event->type == PGM_EVENT_LOSS)
        return enter_loss(book, stream, event);
    if (event->type == PGM_EVENT_SOURCE_STARTED && stream->packets->len > 0) {
        if (event->code == 1 && event->sqn != stream->first_sqn)
            breach(book, stream, event->sqn, "announced as the first packet, which it is not");
        entry->latest_start = MIN(entry->latest_start, event->sqn - stream->first_sqn);
    }
    if (event->type == PGM_EVENT_SOURCE_ENDED) {
        entry->heard = stream->packets->len;
        entry->has_ended = true;
        if (ledger_is_owed(book, stream, &sqn))
            breach(book, stream, sqn, "neither delivered nor reported when its source ended");
    }
    return 0;
}
