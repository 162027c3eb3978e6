// C++: a socket that closes itself, and a batch of price ticks sent in one call.
#include <pgm/ext.h>

#include <array>
#include <iostream>
#include <memory>
#include <stdexcept>
#include <string>
#include <vector>

namespace
{

class Source
{
  public:
    explicit Source(const char *endpoint) : sock(pgm_open(endpoint, PGM_SENDER, nullptr))
    {
        if (!sock)
            throw std::runtime_error(pgm_last_error());
    }

    // Returns how many were sent, which on a blocking socket is all of them.
    std::size_t send(std::vector<std::string> &messages)
    {
        std::vector<pgm_iovec> views;
        views.reserve(messages.size());
        for (auto &message : messages)
            views.push_back({ message.data(), message.size() });
        std::size_t sent = 0;
        if (pgm_send_batch(sock.get(), views.data(), views.size(), &sent) == PGM_IO_STATUS_ERROR)
            throw std::runtime_error(pgm_last_error());
        return sent;
    }

  private:
    struct Close {
        void operator()(pgm_sock_t *open) const
        {
            pgm_close(open, true);
        }
    };
    std::unique_ptr<pgm_sock_t, Close> sock;
};

std::vector<std::string> make_ticks(std::size_t count)
{
    const std::array<std::string, 3> symbols{ "TIN", "ZINC", "LEAD" };
    std::vector<std::string> ticks;
    ticks.reserve(count);
    for (std::size_t i = 0; i < count; i++)
        ticks.push_back(symbols[i % symbols.size()] + " " + std::to_string(1000 + i));
    return ticks;
}

} // namespace

int main(int argc, char **argv)
{
    if (argc != 2 || argv[1][0] == '-') {
        std::cerr << "Usage: cpp_ticker ENDPOINT\n"
                     "  cpp_ticker 'epgm://lo;239.192.0.1:7500?bundle=on'\n";
        return 2;
    }
    try {
        Source source(argv[1]);
        pgm_drop_superuser();
        auto ticks = make_ticks(100);
        std::cout << source.send(ticks) << " ticks sent\n";
    } catch (const std::exception &error) {
        std::cerr << "cpp_ticker: " << error.what() << '\n';
        return 1;
    }
    return 0;
}
