// The same loops in C and through the header, for test_cpp_header.py to count their instructions.
#include <pgm/pgmcast.hpp>

#include <array>
#include <cstdlib>
#include <unistd.h>

using namespace std::chrono_literals;

enum { CALLS = 10000, BATCH = pgmcast::receiver::default_batch_size };

static const std::string_view text = "1.0842";
static const std::string_view topic = "fx/eur";
static std::array<std::string_view, BATCH> texts;
static volatile std::size_t sink;

static void must(int status)
{
    if (status != PGM_IO_STATUS_NORMAL)
        std::abort();
}

#define LOOP(name, parameter, ...)                    \
    extern "C" [[gnu::noinline]] void name(parameter) \
    {                                                 \
        for (int i = 0; i < CALLS; i++) {             \
            __VA_ARGS__;                              \
        }                                             \
    }

static void send_in_c(pgm_sock_t *sock, const pgm_iovec *pieces, std::size_t count)
{
    pgm_send_info info{};
    info.topic = topic.data();
    info.topic_length = topic.size();
    std::size_t sent = 0;
    must(pgm_send_messages(sock, pieces, count, &info, sizeof info, &sent));
}

static pgm_iovec piece_of(std::string_view view)
{
    return { const_cast<char *>(view.data()), view.size() };
}

LOOP(c_send, pgm_sock_t *sock, must(pgm_send(sock, text.data(), text.size(), nullptr)))
LOOP(cpp_send, pgmcast::sender &sender, sender.send(text))

LOOP(c_topic, pgm_sock_t *sock, const pgm_iovec piece = piece_of(text); send_in_c(sock, &piece, 1))
LOOP(cpp_topic, pgmcast::sender &sender, sender.send(text, topic, 1s))

LOOP(c_batch, pgm_sock_t *sock, pgm_iovec pieces[BATCH];
     std::transform(texts.begin(), texts.end(), pieces, piece_of); send_in_c(sock, pieces, BATCH))
LOOP(cpp_batch, pgmcast::sender &sender, sender.send_batch(texts, topic))

LOOP(c_receive, pgm_sock_t *sock, static pgm_message messages[BATCH]; std::size_t count = 0;
     must(pgm_recv_batch(sock, messages, BATCH, 0, &count));
     for (std::size_t at = 0; at < count; at++) sink = messages[at].length)
LOOP(cpp_receive, pgmcast::receiver &receiver,
     for (pgmcast::message message
          : receiver.receive(1s)) sink = message.size())

int main() // NOLINT(bugprone-exception-escape): that fails the test, as it should
{
    const std::string endpoint = "ipc://cost-" + std::to_string(getpid()) + "?linger=0&service=off";
    std::error_code code;
    pgmcast::sender sender(endpoint, code);
    pgmcast::receiver receiver(endpoint, code);
    texts.fill(text);
    c_send(sender.native_handle());
    c_topic(sender.native_handle());
    c_batch(sender.native_handle());
    c_receive(receiver.native_handle());
    cpp_send(sender);
    cpp_topic(sender);
    cpp_batch(sender);
    cpp_receive(receiver);
    return code.value();
}
