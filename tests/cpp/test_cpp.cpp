// <pgm/pgmcast.hpp>, on real sockets in shared memory and on loopback.
#include <pgm/pgmcast.hpp>

#include <array>
#include <csetjmp>
#include <cstdarg>
#include <cstring>
#include <filesystem>
#include <list>
#include <poll.h>
#include <thread>
#include <unistd.h>

extern "C" {
#include <cmocka.h>
}
#undef fail

using namespace std::chrono_literals;
using pgmcast::errc;
using texts = std::vector<std::string>;

namespace
{

template <class Socket> constexpr bool only_moves()
{
    return std::is_nothrow_move_constructible_v<Socket> &&
           std::is_nothrow_move_assignable_v<Socket> && !std::is_copy_constructible_v<Socket> &&
           !std::is_copy_assignable_v<Socket>;
}
static_assert(only_moves<pgmcast::sender>() && only_moves<pgmcast::receiver>());
static_assert(std::is_trivially_copyable_v<pgmcast::message>);
static_assert(std::is_nothrow_copy_constructible_v<pgmcast::loss_error>);
template <class... Values>
constexpr bool none_is_data = (!std::is_convertible_v<std::vector<Values>, pgmcast::bytes> && ...);
static_assert(none_is_data<std::string, std::string_view, const char *, pgm_iovec, pgmcast::bytes,
                           pgmcast::message>,
              "that would send pointers");
static_assert(!none_is_data<double>);
static_assert(!std::is_convertible_v<int, pgmcast::timeout>, "a time needs its unit");

const std::string full(1000, 'x');

std::string new_endpoint()
{
    static int made;
    return "ipc://cpp-" + std::to_string(getpid()) + "-" + std::to_string(made++) +
           "?linger=0&timeout=30s&";
}

struct pair {
    explicit pair(const char *receiving = "", const char *sending = "")
        : receiver(endpoint + receiving), sender(endpoint + sending)
    {
    }
    std::string endpoint = new_endpoint();
    pgmcast::receiver receiver;
    pgmcast::sender sender;
};

template <class Describe> texts take(pgmcast::receiver &receiver, std::size_t count, Describe each)
{
    texts all;
    while (all.size() < count) {
        for (pgmcast::message message : receiver.receive())
            all.emplace_back(each(message));
    }
    return all;
}

texts take(pgmcast::receiver &receiver, std::size_t count)
{
    return take(receiver, count, [](pgmcast::message message) { return message.text(); });
}

template <class Error = pgmcast::error, class Call> Error thrown_by(Call call)
{
    try {
        call();
    } catch (const Error &error) {
        return error;
    }
    throw std::logic_error("nothing was thrown");
}

bool has(std::string_view text, const char *part)
{
    return text.find(part) != std::string_view::npos;
}

bool becomes_readable(int fd)
{
    pollfd polled{ fd, POLLIN, 0 };
    return poll(&polled, 1, 30000) == 1;
}

pgmcast::event ending_of(pgmcast::receiver &receiver, texts &messages)
{
    for (;;) {
        const pgmcast::batch got = receiver.receive();
        for (pgmcast::message message : got)
            messages.emplace_back(message.text());
        if (got.news() && got.news()->type != PGM_EVENT_SOURCE_STARTED)
            return *got.news();
    }
}

void any_contiguous_data_is_a_message(void **)
{
    pair both;
    const struct {
        char first, second;
    } plain{ 'p', 'q' };
    const unsigned char raw[] = { 'r', 0, 'w' };
    both.sender.send("literal");
    both.sender.send(std::string("a\0b", 3));
    both.sender.send(std::vector<std::uint16_t>{ 0x6161, 0x6262 });
    both.sender.send(std::array{ std::byte{ 'z' } });
    both.sender.send(raw);
    both.sender.send({ "pointer", 5 });
    both.sender.send(pgmcast::bytes::of(plain));
    both.sender.send("");
    assert_true(take(both.receiver, 8) == (texts{ "literal", std::string("a\0b", 3), "aabb", "z",
                                                  std::string("r\0w", 3), "point", "pq", "" }));
}

void a_batch_of_any_length_keeps_its_topic_and_positions(void **)
{
    pair both("topics=fx/");
    texts expected;
    std::list<std::string> messages;
    for (int i = 0; i < 700; i++) {
        messages.push_back(std::to_string(i));
        expected.push_back("fx/eur " + std::to_string(i + 6) + " " + messages.back());
    }
    both.sender.send("unwanted", { "metals", 5 });
    both.sender.send_batch(messages, { std::string("fx/eur"), 6 }, 30s);
    assert_true(expected == take(both.receiver, 700, [](pgmcast::message message) {
                    return std::string(message.topic()) + " " + std::to_string(message.position()) +
                           " " + std::string(message.text());
                }));
    both.receiver.set_topics({ "metals" });
    both.sender.send("unwanted", "fx/eur");
    both.sender.send("tin", "metals");
    assert_true(take(both.receiver, 1) == texts{ "tin" });
}

void a_batch_is_a_view_that_outlasts_a_move_and_can_be_sent_on(void **)
{
    pair first("", "send-timestamps=on");
    pair second;
    first.sender.send("one");
    const pgmcast::batch got = first.receiver.receive();
    pgmcast::receiver moved(std::move(first.receiver));
    second.sender.send_batch(got);
    assert_true(take(second.receiver, 1) == texts{ "one" });
    assert_true(got[0].sent_at().value_or(pgmcast::message::time_point::max()) <=
                std::chrono::system_clock::now());
    assert_string_equal(pgmcast::to_string(got[0].source()).c_str(),
                        pgmcast::to_string(moved.sources().at(0).tsi).c_str());
    assert_int_equal(moved.totals().messages_delivered, 1);

    std::error_code code;
    assert_false(first.receiver.is_open() || first.receiver.receive(code));
    assert_true(code == errc::failed);
}

void a_loss_is_thrown_or_set_and_receiving_goes_on(void **)
{
    pair both("max-message=100", "bundle=off");
    both.sender.send_batch(texts{ "a", full, "b", full, "c" }, { "", 1 });
    assert_true(take(both.receiver, 1) == texts{ "a" });
    const auto thrown = thrown_by<pgmcast::loss_error>([&] { both.receiver.receive(); });
    assert_true(thrown.code() == errc::lost && has(thrown.what(), "over max-message"));
    assert_int_equal(thrown.loss().position, 2);
    assert_true(take(both.receiver, 1) == texts{ "b" });

    std::error_code code;
    const pgmcast::batch got = both.receiver.receive(code);
    assert_true(code == errc::lost && got.empty());
    assert_int_equal(got.news()->causes, PGM_LOSS_TOO_LARGE);
    assert_true(both.receiver.receive(code)[0].text() == "c" && !code);
}

void a_timeout_holds_for_its_own_call_only(void **)
{
    for (const char *options : { "timeout=40ms", "nonblock=on" }) {
        pgmcast::receiver receiver(new_endpoint() + options);
        const auto lasts = [&](pgmcast::timeout limit, std::chrono::milliseconds least) {
            std::error_code code;
            const auto start = std::chrono::steady_clock::now();
            return !receiver.receive(limit, code) && code == std::errc::timed_out &&
                   std::chrono::steady_clock::now() - start >= least;
        };
        assert_true(lasts(0.06s, 59ms) && lasts(1ns, 0ms) && lasts(-1h, 0ms));
        assert_true(lasts({}, has(options, "40ms") ? 39ms : 0ms));
        assert_true(thrown_by([&] { receiver.receive(0s); }).code() == errc::timed_out);
        assert_true(!receiver.try_receive());
    }
}

void a_sender_that_is_held_up_says_how_far_it_got(void **)
{
    pair both("", "rate=1kbit");
    const texts many(600, full);
    const auto thrown = thrown_by([&] { both.sender.send_batch(many, {}, 5ms); });
    assert_true(thrown.code() == errc::timed_out);
    assert_in_range(thrown.sent(), 1, 100);
    assert_false(both.sender.try_send(full));
    std::error_code code;
    assert_false(both.sender.try_send(full, code) || code);
    assert_false(both.sender.try_send(full, std::string(PGM_MAX_TOPIC + 1, 't'), code));
    assert_true(code == errc::failed);
    pgmcast::event of_no_message{};
    of_no_message.code = 1;
    both.sender.declare_gap(of_no_message);
    assert_int_equal(both.sender.send_batch(many, {}, 0s, code), 0);
    both.sender.send(full, 1ms, code);
    assert_true(code == std::errc::timed_out);
    assert_int_equal(both.sender.stats().messages_sent, thrown.sent());
}

void the_descriptor_says_when_to_try_again(void **)
{
    pair both("flow=on", "rate=1Mbit");
    const int fd = both.sender.fd();
    while (both.sender.try_send(full))
        continue;
    do
        assert_true(becomes_readable(fd));
    while (!both.sender.try_send(full));
    both.sender.send(full); // waits again
    assert_true(becomes_readable(both.receiver.fd()));
    assert_true(both.receiver.lag().messages > 0);
    both.receiver.skip_backlog();
    const auto thrown = thrown_by<pgmcast::loss_error>([&] { both.receiver.receive(); });
    assert_int_equal(thrown.loss().causes, PGM_LOSS_SKIPPED);
}

void a_sender_hears_of_its_receivers(void **)
{
    pair both("flow=on", "flow=on&events=on");
    both.sender.send("hello");
    take(both.receiver, 1);
    assert_true(becomes_readable(both.sender.fd()));
    assert_int_equal(both.sender.try_event().value_or(pgmcast::event{}).type,
                     PGM_EVENT_RECEIVER_JOINED);
    assert_int_equal(both.sender.receivers().size(), 1);
    both.sender.abort();
}

void another_thread_interrupts_an_endless_wait(void **)
{
    pgmcast::receiver receiver(new_endpoint() + "nonblock=on");
    std::error_code code;
    std::thread reader([&] { receiver.receive(std::chrono::hours::max(), code); });
    receiver.interrupt();
    reader.join();
    assert_true(code == errc::interrupted && code == std::errc::operation_canceled);
}

void errors_carry_the_librarys_message(void **)
{
    const auto thrown = thrown_by([] { pgmcast::sender("ipc://cpp?raet=1Mbit").flush(); });
    assert_true(thrown.code() == std::errc::invalid_argument);
    assert_string_equal(thrown.what(), "unknown option \"raet\": did you mean rate?");
    std::error_code code;
    assert_false(pgmcast::receiver("ipc://cpp?ttl=300", code).is_open());
    assert_true(code == errc::bad_option && has(pgmcast::last_error(), "0 to 255"));

    pair both("", "max-message=10");
    assert_true(has(thrown_by([&] { both.sender.send(full); }).what(), "max-message"));
    both.sender.finish(code);
    assert_true(!code);
    both.sender.send("late", code);
    assert_true(code == errc::failed && has(pgmcast::last_error(), "has ended"));
}

void a_stream_ends_with_its_sender_and_is_aborted_by_an_exception(void **)
{
    const std::string endpoint = new_endpoint() + "events=on&bundle-delay=60s";
    pgmcast::receiver receiver(endpoint);
    texts got;
    pgmcast::sender replaced(endpoint);
    replaced.send("whole");
    replaced = pgmcast::sender();
    assert_int_equal(ending_of(receiver, got).type, PGM_EVENT_SOURCE_ENDED);
    thrown_by<std::range_error>([&] {
        pgmcast::sender sender(endpoint);
        sender.send("half");
        throw std::range_error("the rest is missing");
    });
    assert_int_equal(ending_of(receiver, got).type, PGM_EVENT_SOURCE_ABORTED);
    assert_true(got == (texts{ "whole", "half" }));
}

void a_cursor_passes_only_what_the_program_has_finished_with(void **)
{
    std::string folder = std::filesystem::temp_directory_path() / "pgmcast-XXXXXX";
    assert_non_null(mkdtemp(folder.data()));
    const std::string endpoint =
        "epgm://lo;239.192.77.1:" + std::to_string(20000 + getpid() % 10000) +
        "?linger=0&timeout=30s&journal=" + folder + "/journal&cursor=" + folder + "/cursor";
    {
        pgmcast::sender sender(endpoint);
        sender.send_batch(texts(10, "x"));
        const auto first_position = [&](auto then) {
            pgmcast::receiver receiver(endpoint, 1);
            const pgmcast::message first = receiver.receive()[0];
            const std::uint64_t position = first.position();
            then(receiver, first);
            return position;
        };
        assert_int_equal(first_position([](auto &, auto) {}), 1);
        assert_int_equal(first_position([](auto &receiver, auto) { receiver.receive(); }), 1);
        assert_int_equal(first_position([](auto &receiver, auto it) { receiver.save_cursor(it); }),
                         2);
        assert_int_equal(first_position([](auto &receiver, auto) { receiver.save_cursor(); }), 3);
        assert_int_equal(first_position([](auto &, auto) {}), 4);
    }
    std::filesystem::remove_all(folder);
}

} // namespace

int main()
{
    const CMUnitTest tests[] = {
        cmocka_unit_test(any_contiguous_data_is_a_message),
        cmocka_unit_test(a_batch_of_any_length_keeps_its_topic_and_positions),
        cmocka_unit_test(a_batch_is_a_view_that_outlasts_a_move_and_can_be_sent_on),
        cmocka_unit_test(a_loss_is_thrown_or_set_and_receiving_goes_on),
        cmocka_unit_test(a_timeout_holds_for_its_own_call_only),
        cmocka_unit_test(a_sender_that_is_held_up_says_how_far_it_got),
        cmocka_unit_test(the_descriptor_says_when_to_try_again),
        cmocka_unit_test(a_sender_hears_of_its_receivers),
        cmocka_unit_test(another_thread_interrupts_an_endless_wait),
        cmocka_unit_test(errors_carry_the_librarys_message),
        cmocka_unit_test(a_stream_ends_with_its_sender_and_is_aborted_by_an_exception),
        cmocka_unit_test(a_cursor_passes_only_what_the_program_has_finished_with),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
