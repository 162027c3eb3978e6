// C++ with Asio: passes on the messages and losses of one endpoint, and never blocks the loop.
// While the sender is held up, the bridge reads no more, so the hold-up reaches the first source.
#include <pgm/pgmcast.hpp>

#include <asio/io_context.hpp>
#include <asio/posix/stream_descriptor.hpp>
#include <asio/post.hpp>
#include <asio/signal_set.hpp>
#include <csignal>
#include <iostream>

namespace
{

// Lends Asio a descriptor that the socket goes on owning.
class watch
{
  public:
    watch(asio::io_context &loop, int fd) : descriptor(loop, fd)
    {
    }
    ~watch()
    {
        descriptor.release();
    }
    template <class Handler> void when_ready(Handler then)
    {
        descriptor.async_wait(asio::posix::descriptor_base::wait_read,
                              [then](const std::error_code &code) {
                                  if (!code)
                                      then();
                              });
    }

  private:
    asio::posix::stream_descriptor descriptor;
};

class bridge
{
  public:
    bridge(asio::io_context &context, const char *from, const char *to)
        : loop(context), receiver(from), sender(to), input(loop, receiver.fd()),
          output(loop, sender.fd())
    {
    }

    // Deals with one batch, and then lets the loop's other work have a turn.
    void step()
    {
        const auto again = [this] { step(); };
        if (!held && !receive())
            return input.when_ready(again);
        if (!pass_on())
            return output.when_ready(again);
        held = {};
        asio::post(loop, again);
    }

  private:
    bool receive()
    {
        std::error_code code;
        held = receiver.try_receive(code);
        next = 0;
        if (held.news())
            std::cerr << pgmcast::to_string(*held.news()) << '\n';
        else if (code)
            throw pgmcast::error(code, std::string(pgmcast::last_error()));
        return static_cast<bool>(held);
    }

    // False if the sender is held up.
    bool pass_on()
    {
        while (sender.try_event()) // unread news would keep its descriptor readable
            continue;
        std::error_code code;
        if (held.news() && held.news()->type == PGM_EVENT_LOSS)
            sender.declare_gap(*held.news(), std::chrono::seconds(0), code);
        if (code && code != pgmcast::errc::timed_out)
            throw pgmcast::error(code, std::string(pgmcast::last_error()));
        while (next < held.size() && sender.try_send(held[next], held[next].topic()))
            next++;
        return !code && next == held.size();
    }

    asio::io_context &loop;
    pgmcast::receiver receiver;
    pgmcast::sender sender;
    watch input, output;
    pgmcast::batch held; // valid until the next receive call, so nothing is copied
    std::size_t next = 0;
};

} // namespace

int main(int argc, char **argv)
{
    if (argc < 2 || argc > 3 || argv[1][0] == '-') {
        std::cerr << "Usage: asio_bridge ENDPOINT [TO]    where TO is ipc://bridged unless given\n"
                     "  asio_bridge 'epgm://lo;239.192.0.1:7500' 'ipc://prices?flow=on'\n";
        return 2;
    }
    try {
        asio::io_context loop;
        asio::signal_set signals(loop, SIGINT, SIGTERM);
        signals.async_wait([&loop](const std::error_code &, int) { loop.stop(); });
        bridge link(loop, argv[1], argc > 2 ? argv[2] : "ipc://bridged");
        link.step();
        loop.run();
    } catch (const std::exception &error) {
        std::cerr << "asio_bridge: " << error.what() << '\n';
        return 1;
    }
    return 0;
}
