#include "numbered.h"

static GPtrArray *readers;

static uint64_t draw(uint64_t number)
{
    return sim_random(&number);
}

/* Topics come in short runs, so that neighbours in a bundle both share them and differ. */
char numbered_letter(uint64_t number)
{
    return "abc"[draw(number / 3) % 4];
}

static size_t write_topic(const numbered_feed *feed, uint64_t number, char *topic)
{
    const uint64_t random = draw(number / 3) >> 8;
    const size_t length = 2 + random % (random >> 8 & 15 ? 12 : PGM_MAX_TOPIC - 1);
    if (!feed->has_topics || !numbered_letter(number))
        return 0;
    memset(topic, (int)(random >> 16), length);
    topic[0] = numbered_letter(number);
    topic[1] = '/';
    return length;
}

static struct pgm_iovec make_message(const numbered_feed *feed, uint64_t number)
{
    static uint8_t bytes[1 << 20];
    const size_t length = sizeof number + draw(~number) % (feed->longest - sizeof number + 1);
    memset(bytes, (int)number, length);
    memcpy(bytes, &number, sizeof number);
    return (struct pgm_iovec){ bytes, length };
}

int numbered_send(numbered_feed *feed, pgm_sock_t *source)
{
    const uint64_t number = feed->sent + 1;
    char topic[PGM_MAX_TOPIC];
    struct pgm_iovec message = make_message(feed, number);
    g_autoptr(GBytes) copy = g_bytes_new(message.iov_base, message.iov_len);
    message.iov_base = (void *)g_bytes_get_data(copy, NULL);
    const struct pgm_send_info info = { .topic = topic,
                                        .topic_length = write_topic(feed, number, topic),
                                        .position = feed->has_positions ? number : 0,
                                        .stream = feed->stream };
    size_t sent;
    const int status = pgm_send_messages(source, &message, 1, &info, sizeof info, &sent);
    feed->sent += sent;
    return status;
}

void numbered_run(numbered_feed *feed, sim_world *world, pgm_sock_t *source, unsigned count,
                  uint64_t interval)
{
    for (const uint64_t end = feed->sent + count; feed->sent < end; sim_run_for(world, interval))
        assert_int_not_equal(numbered_send(feed, source), PGM_IO_STATUS_ERROR);
}

static void settle(numbered_reader *reader, uint64_t number, enum fate fate)
{
    assert_between(number, 1, MOST_NUMBERED - 1);
    assert_exactly(reader->fates[number], UNSEEN);
    assert_true(reader->is_unordered || number > reader->latest);
    reader->fates[number] = (uint8_t)fate;
    reader->latest = number;
}

static void check_message(numbered_reader *reader, const struct pgm_message *message)
{
    const numbered_feed *feed = reader->feed;
    struct pgm_message_info info;
    char topic[PGM_MAX_TOPIC];
    uint64_t number;
    memcpy(&number, message->data, sizeof number);
    const struct pgm_iovec expected = make_message(feed, number);
    assert_int_equal(message->length, expected.iov_len);
    assert_true(memcmp(message->data, expected.iov_base, expected.iov_len) == 0);
    assert_true(pgm_get_message_info(message, &info, sizeof info));
    assert_int_equal(info.topic_length, write_topic(feed, number, topic));
    assert_true(info.topic_length ? memcmp(info.topic, topic, info.topic_length) == 0
                                  : info.topic == NULL);
    assert_int_equal(info.position, feed->has_positions ? number : 0);
    assert_int_equal(info.stream, feed->stream);
    settle(reader, number, DELIVERED);
    reader->delivered++;
    reader->source = message->tsi;
}

static void note_event(numbered_reader *reader)
{
    struct pgm_event *event = &reader->last_event;
    assert_true(pgm_last_event(reader->sock, event));
    reader->events[event->type]++;
    if (event->type != PGM_EVENT_LOSS)
        return;
    reader->loss = *event;
    reader->lost += event->messages;
    reader->inexact_reports += !event->code;
    for (uint64_t number = event->position; number && number < event->end_position; number++)
        settle(reader, number, REPORTED);
}

static bool read_some(void *data)
{
    numbered_reader *reader = data;
    struct pgm_message messages[7];
    size_t count = 0;
    const int status =
        pgm_recv_batch(reader->sock, messages, G_N_ELEMENTS(messages), MSG_DONTWAIT, &count);
    for (size_t i = 0; i < count; i++)
        check_message(reader, &messages[i]);
    const bool is_event = status == PGM_IO_STATUS_RESET || status == PGM_IO_STATUS_EVENT;
    if (is_event)
        note_event(reader);
    return is_event || count > 0;
}

numbered_reader *numbered_listen(const numbered_feed *feed, sim_host *host, const char *options)
{
    numbered_reader *reader = g_new0(numbered_reader, 1);
    if (!readers)
        readers = g_ptr_array_new_with_free_func(g_free);
    g_ptr_array_add(readers, reader);
    reader->feed = feed;
    reader->is_unordered = strstr(options, "order=arrival") != NULL;
    reader->sock = must_open(host, options, PGM_RECEIVER);
    reader->watch = sim_add_watch(host->world, reader->sock, SIM_FD(RESULT), read_some, reader);
    return reader;
}

void numbered_check(const numbered_reader *reader, const char *letters)
{
    for (uint64_t number = 1; number <= reader->feed->sent; number++) {
        const char letter = numbered_letter(number);
        const bool is_wanted = !letters || (letter && strchr(letters, letter));
        if (reader->fates[number] == (is_wanted ? UNSEEN : DELIVERED))
            fail_msg("message %" G_GUINT64_FORMAT " %s", number,
                     is_wanted ? "was neither delivered nor reported" : "was not wanted");
    }
}

int end_numbered_test(void **state)
{
    const int result = end_simulation(state);
    g_clear_pointer(&readers, g_ptr_array_unref);
    return result;
}
