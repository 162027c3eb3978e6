// C++: a sender that closes itself, and a batch of price ticks sent in one call.
#include <pgm/pgmcast.hpp>

#include <array>
#include <iostream>
#include <string>
#include <vector>

static std::vector<std::string> make_ticks(std::size_t count)
{
    const std::array<std::string, 3> symbols{ "TIN", "ZINC", "LEAD" };
    std::vector<std::string> ticks;
    ticks.reserve(count);
    for (std::size_t i = 0; i < count; i++)
        ticks.push_back(symbols[i % symbols.size()] + " " + std::to_string(1000 + i));
    return ticks;
}

int main(int argc, char **argv)
{
    if (argc != 2 || argv[1][0] == '-') {
        std::cerr << "Usage: cpp_ticker ENDPOINT\n"
                     "  cpp_ticker 'epgm://lo;239.192.0.1:7500?bundle=on'\n";
        return 2;
    }
    try {
        pgmcast::sender sender(argv[1]);
        pgm_drop_superuser();
        sender.send_batch(make_ticks(100), "metals");
        sender.finish();
        std::cout << sender.stats().messages_sent << " ticks sent\n";
    } catch (const std::exception &error) {
        std::cerr << "cpp_ticker: " << error.what() << '\n';
        return 1;
    }
    return 0;
}
