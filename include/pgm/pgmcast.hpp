// pgmcast for C++17: sockets that close themselves, and views of messages. It is all in this
// header.
//
//     pgmcast::sender sender("epgm://eth0;239.192.0.1:7500?rate=100Mbit");
//     sender.send("1.0842", "fx/eur");
//
//     pgmcast::receiver receiver("epgm://eth0;239.192.0.1:7500");
//     for (pgmcast::message message : receiver.receive())
//         std::cout << message.topic() << ' ' << message.text() << '\n';
//
// Errors: a call throws pgmcast::error, or sets the std::error_code that it is given last. Then
// last_error() names the cause. Without exceptions, the forms that would throw call std::terminate.
//
// Threads: receive from one thread at a time. Threads may share a sender if none of their calls has
// a timeout or is a try_send(). interrupt() may come from any thread, and so may what is const.
#ifndef PGM_PGMCAST_HPP
#define PGM_PGMCAST_HPP

#include <pgm/ext.h>

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <exception>
#include <iterator>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <system_error>
#include <type_traits>
#include <utility>
#include <vector>

namespace pgmcast
{

enum class errc {
    failed = 1,  // a bad argument or a failure
    bad_option,  // a mistake in the endpoint; equal to std::errc::invalid_argument
    timed_out,   // equal to std::errc::timed_out; the socket goes on working
    interrupted, // by interrupt(); equal to std::errc::operation_canceled
    lost         // messages were lost for good; receiving can go on
};

inline const std::error_category &category() noexcept
{
    static const struct : std::error_category {
        const char *name() const noexcept override
        {
            return "pgmcast";
        }
        std::string message(int code) const override
        {
            static const char *const texts[] = { "no error",
                                                 "the call failed",
                                                 "the endpoint or an option is wrong",
                                                 "the time ran out",
                                                 "the socket was interrupted",
                                                 "messages were lost" };
            return code >= 0 && code <= static_cast<int>(errc::lost) ? texts[code]
                                                                     : "unknown error";
        }
        std::error_condition default_error_condition(int code) const noexcept override
        {
            switch (static_cast<errc>(code)) {
            case errc::bad_option:
                return std::errc::invalid_argument;
            case errc::timed_out:
                return std::errc::timed_out;
            case errc::interrupted:
                return std::errc::operation_canceled;
            default:
                return { code, *this };
            }
        }
    } instance{};
    return instance;
}

inline std::error_code make_error_code(errc code) noexcept
{
    return { static_cast<int>(code), category() };
}

// The cause of this thread's latest errc::failed or errc::bad_option, until its next one.
inline std::string_view last_error() noexcept
{
    return pgm_last_error();
}

// A loss, or other news; see <pgm/event.h>.
using event = ::pgm_event;

inline std::string to_string(const event &news)
{
    char text[1024];
    return pgm_event_describe(&news, text, sizeof text);
}

inline std::string to_string(const pgm_tsi_t &source)
{
    return pgm_tsi_print(&source);
}

// what() is the library's own message.
class error : public std::system_error
{
  public:
    error(std::error_code code, const std::string &cause, std::size_t sent = 0)
        : std::system_error(code), cause_(cause), sent_(sent)
    {
    }
    const char *what() const noexcept override
    {
        return cause_.what();
    }
    // How many messages of a batch had been sent.
    std::size_t sent() const noexcept
    {
        return sent_;
    }

  private:
    std::runtime_error cause_; // a string whose copying cannot throw
    std::size_t sent_;
};

class loss_error : public error
{
  public:
    explicit loss_error(const event &loss)
        : error(make_error_code(errc::lost), to_string(loss)), loss_(loss)
    {
    }
    // The source, the range and the causes.
    const event &loss() const noexcept
    {
        return loss_;
    }

  private:
    event loss_;
};

// The longest that a call waits: any std::chrono duration, or by default what the endpoint says.
class timeout
{
  public:
    constexpr timeout() noexcept = default;

    template <class Rep, class Period>
    constexpr timeout(std::chrono::duration<Rep, Period> time) noexcept
        : us_(to_us(std::chrono::duration<double, std::micro>(time).count()))
    {
    }

    static constexpr timeout never() noexcept
    {
        return std::chrono::hours::max();
    }

  private:
    friend class basic_socket;
    friend class sender;
    friend class receiver;
    static constexpr std::int64_t as_endpoint = -2, for_ever = -1;

    // Rounds up, so that a short wait stays a wait. The library takes no more than a year.
    static constexpr std::int64_t to_us(double us) noexcept
    {
        if (us > 365 * 24 * 3600e6)
            return for_ever;
        const std::int64_t whole = us > 0 ? static_cast<std::int64_t>(us) : 0;
        return whole + (static_cast<double>(whole) < us);
    }

    std::int64_t us_ = as_endpoint;
};

class message;

// A view of data to send: a C string without its NUL, or any contiguous range of plain values.
class bytes
{
    template <class Range>
    using element = std::remove_pointer_t<decltype(std::data(std::declval<const Range &>()))>;
    // A list of messages is for send_batch(). Here it would send their addresses.
    template <class Value>
    static constexpr bool is_plain =
        std::is_trivially_copyable_v<Value> && !std::is_pointer_v<Value> &&
        !std::is_same_v<Value, std::string_view> && !std::is_same_v<Value, pgm_iovec> &&
        !std::is_same_v<Value, bytes> && !std::is_same_v<Value, message>;

  public:
    constexpr bytes(const void *data, std::size_t size) noexcept
        : piece_{ const_cast<void *>(data), size }
    {
    }
    constexpr bytes(const char *text) noexcept : bytes(std::string_view(text))
    {
    }
    constexpr bytes(const pgm_iovec &piece) noexcept : piece_(piece)
    {
    }
    template <class Range, std::enable_if_t<is_plain<std::remove_cv_t<element<Range>>> &&
                                                !std::is_convertible_v<const Range &, const char *>,
                                            int> = 0>
    constexpr bytes(const Range &range) noexcept
        : bytes(std::data(range), std::size(range) * sizeof(element<Range>))
    {
    }

    // The bytes of one struct or number.
    template <class Value> static constexpr bytes of(const Value &value) noexcept
    {
        static_assert(is_plain<Value>, "only a plain value means the same in another process");
        return { std::addressof(value), sizeof value };
    }

  private:
    friend class sender;
    pgm_iovec piece_;
};

// What a source says of a message: "fx/eur", or { "fx/eur", position }. Later messages count on
// from a position.
struct label {
    std::string_view topic;
    std::uint64_t position = 0;

    constexpr label() noexcept = default;
    template <class Text,
              std::enable_if_t<std::is_convertible_v<const Text &, std::string_view>, int> = 0>
    constexpr label(const Text &name, std::uint64_t number = 0) noexcept
        : topic(name), position(number)
    {
    }
};

// A view of a received message. It and all that it gives are valid until the receiver's next
// receive call, or its end. It is a range of bytes, so a sender takes it as it is.
class message
{
  public:
    using time_point = std::chrono::time_point<std::chrono::system_clock, std::chrono::nanoseconds>;

    explicit message(const pgm_message &raw) noexcept : raw_(&raw)
    {
    }
    const std::byte *data() const noexcept
    {
        return static_cast<const std::byte *>(raw_->data);
    }
    std::size_t size() const noexcept
    {
        return raw_->length;
    }
    const std::byte *begin() const noexcept
    {
        return data();
    }
    const std::byte *end() const noexcept
    {
        return data() + size();
    }
    std::string_view text() const noexcept
    {
        return { static_cast<const char *>(raw_->data), size() };
    }
    const pgm_tsi_t &source() const noexcept
    {
        return raw_->tsi;
    }
    // Empty if it has none.
    std::string_view topic() const noexcept
    {
        const pgm_message_info all = info();
        return { all.topic, all.topic_length };
    }
    // 0 if its stream has no positions.
    std::uint64_t position() const noexcept
    {
        return info().position;
    }
    // With `send-timestamps=on` at the source.
    std::optional<time_point> sent_at() const noexcept
    {
        return since_1970(info().sent_ns);
    }
    // With `timestamps=on`.
    std::optional<time_point> arrived_at() const noexcept
    {
        return since_1970(raw_->arrival_ns);
    }
    // The topic, the position and more, for the price of one.
    pgm_message_info info() const noexcept
    {
        pgm_message_info all;
        pgm_get_message_info(raw_, &all, sizeof all);
        return all;
    }
    const pgm_message &native() const noexcept
    {
        return *raw_;
    }

  private:
    static std::optional<time_point> since_1970(std::uint64_t ns) noexcept
    {
        if (ns == 0)
            return std::nullopt;
        return time_point(std::chrono::nanoseconds(static_cast<std::int64_t>(ns)));
    }

    const pgm_message *raw_;
};

// What one receive call gave: messages, or else news. It is valid for as long as a message is.
class batch
{
  public:
    class iterator
    {
      public:
        using iterator_category = std::input_iterator_tag;
        using iterator_concept = std::forward_iterator_tag;
        using value_type = message;
        using difference_type = std::ptrdiff_t;
        using pointer = void;
        using reference = message;

        explicit iterator(const pgm_message *at = nullptr) noexcept : at_(at)
        {
        }
        message operator*() const noexcept
        {
            return message(*at_);
        }
        iterator &operator++() noexcept
        {
            ++at_;
            return *this;
        }
        iterator operator++(int) noexcept
        {
            return iterator(at_++);
        }
        bool operator==(iterator other) const noexcept
        {
            return at_ == other.at_;
        }
        bool operator!=(iterator other) const noexcept
        {
            return at_ != other.at_;
        }

      private:
        const pgm_message *at_;
    };

    iterator begin() const noexcept
    {
        return iterator(first_);
    }
    iterator end() const noexcept
    {
        return iterator(first_ + size_);
    }
    std::size_t size() const noexcept
    {
        return size_;
    }
    bool empty() const noexcept
    {
        return size_ == 0;
    }
    message operator[](std::size_t index) const noexcept
    {
        return message(first_[index]);
    }
    // The loss behind errc::lost, or with `events=on` other news; else null.
    const event *news() const noexcept
    {
        return news_;
    }
    // Whether it has messages or news, as in: while (auto got = receiver.try_receive()).
    explicit operator bool() const noexcept
    {
        return size_ > 0 || news_;
    }

  private:
    friend class receiver;
    const pgm_message *first_ = nullptr;
    std::size_t size_ = 0;
    const event *news_ = nullptr;
};

// What a sender and a receiver share. One that is closed or moved from fails every call.
class basic_socket
{
  public:
    bool is_open() const noexcept
    {
        return sock_ != nullptr;
    }
    // For the calls of <pgm/ext.h>. Do not close it, or change how long its calls wait.
    pgm_sock_t *native_handle() const noexcept
    {
        return sock_;
    }
    // To poll for input, as pgm_fd() gives it. The socket owns it.
    int fd() const noexcept
    {
        return pgm_fd(sock_);
    }
    // Ends waiting and later calls with errc::interrupted. Safe in a signal handler.
    void interrupt() const noexcept
    {
        pgm_interrupt(sock_);
    }
    pgm_socket_stats stats() const noexcept
    {
        pgm_socket_stats all{};
        pgm_get_stats(sock_, &all, sizeof all);
        return all;
    }

  protected:
    basic_socket() noexcept = default;
    basic_socket(basic_socket &&other) noexcept
    {
        take(other);
    }
    ~basic_socket() = default;

    void take(basic_socket &other) noexcept
    {
        sock_ = std::exchange(other.sock_, nullptr);
        own_us_ = other.own_us_;
        present_ = other.present_;
    }

    errc open(const std::string &endpoint, int role, int timeout_option) noexcept
    {
        pgm_error_t *failure = nullptr;
        sock_ = pgm_open(endpoint.c_str(), role, &failure);
        const bool is_mistake = failure && failure->code == PGM_ERROR_INVAL;
        pgm_error_free(failure);
        if (!sock_)
            return is_mistake ? errc::bad_option : errc::failed;
        const std::int64_t limit = option(timeout_option);
        own_us_ = option(PGM_SO_NONBLOCK) ? 0 : limit ? limit : timeout::for_ever;
        return errc{};
    }

    // The library is told only when a call's timeout is not that of the call before.
    void use(timeout limit, int timeout_option) noexcept
    {
        if (limit.us_ == present_.us_)
            return;
        const std::int64_t us = limit.us_ == timeout::as_endpoint ? own_us_ : limit.us_;
        set_option(PGM_SO_NONBLOCK, us == 0); // which PGM_OPTIONS may overrule
        set_option(timeout_option, us == timeout::for_ever ? 0 : std::max<std::int64_t>(us, 1));
        present_ = limit;
    }

    static constexpr errc outcome(int status) noexcept
    {
        if (__builtin_expect(status == PGM_IO_STATUS_NORMAL, true))
            return errc{};
        switch (status) {
        case PGM_IO_STATUS_EVENT:
            return errc{};
        case PGM_IO_STATUS_RESET:
            return errc::lost;
        case PGM_IO_STATUS_EOF:
            return errc::interrupted;
        case PGM_IO_STATUS_ERROR:
            return errc::failed;
        default:
            return errc::timed_out;
        }
    }

    static constexpr errc outcome(bool went_well) noexcept
    {
        return went_well ? errc{} : errc::failed;
    }

    static void report(errc result, std::error_code &code) noexcept
    {
        if (result != errc{})
            code = make_error_code(result);
        else if (code)
            code.clear();
    }

    template <class Error> [[noreturn]] static void raise([[maybe_unused]] Error &&failure)
    {
#ifdef __cpp_exceptions
        throw std::forward<Error>(failure);
#else
        std::terminate();
#endif
    }

    [[noreturn, gnu::cold, gnu::noinline]] static void fail(errc result, std::size_t sent)
    {
        const std::error_code code = make_error_code(result);
        const bool has_cause = result == errc::failed || result == errc::bad_option;
        raise(error(code, has_cause ? pgm_last_error() : code.message(), sent));
    }

    static void check(errc result, std::size_t sent = 0)
    {
        if (result != errc{})
            fail(result, sent);
    }

    template <class Record>
    std::vector<Record> list(std::size_t (*copy)(pgm_sock_t *, Record *, std::size_t,
                                                 std::size_t)) const
    {
        std::vector<Record> all(copy(sock_, nullptr, 0, sizeof(Record)));
        all.resize(std::min(all.size(), copy(sock_, all.data(), all.size(), sizeof(Record))));
        return all;
    }

    pgm_sock_t *sock_ = nullptr;

  private:
    std::int64_t option(int number) const noexcept
    {
        std::int64_t value = 0;
        socklen_t length = sizeof value;
        pgm_getsockopt(sock_, IPPROTO_PGM, number, &value, &length);
        return value;
    }

    void set_option(int number, std::int64_t value) noexcept
    {
        pgm_setsockopt(sock_, IPPROTO_PGM, number, &value, sizeof value);
    }

    std::int64_t own_us_ = timeout::for_ever;
    timeout present_;
};

// The source of one stream. Its destructor ends the stream and waits to serve the last repairs; but
// if an exception is what destroys it, it aborts the stream, which so cannot pass for complete.
class sender : public basic_socket
{
  public:
    sender() noexcept = default;
    explicit sender(const std::string &endpoint)
    {
        check(open(endpoint, PGM_SENDER, PGM_SO_SEND_TIMEOUT));
    }
    sender(const std::string &endpoint, std::error_code &code) noexcept
    {
        report(open(endpoint, PGM_SENDER, PGM_SO_SEND_TIMEOUT), code);
    }
    sender(sender &&other) noexcept : basic_socket(std::move(other))
    {
    }
    sender &operator=(sender &&other) noexcept
    {
        if (this != &other) {
            release();
            take(other);
        }
        return *this;
    }
    ~sender()
    {
        if (sock_ && std::uncaught_exceptions() > exceptions_at_start_)
            give_up(0);
        release();
    }

    // Sends a copy of one message, waiting while the rate or receivers hold it back. After
    // errc::timed_out, nothing of it has been sent.
    void send(bytes data, label about = {}, timeout limit = {})
    {
        check(offer(data, about, limit));
    }
    void send(bytes data, timeout limit)
    {
        send(data, {}, limit);
    }
    void send(bytes data, label about, timeout limit, std::error_code &code) noexcept
    {
        report(offer(data, about, limit), code);
    }
    void send(bytes data, label about, std::error_code &code) noexcept
    {
        send(data, about, {}, code);
    }
    void send(bytes data, timeout limit, std::error_code &code) noexcept
    {
        send(data, {}, limit, code);
    }
    void send(bytes data, std::error_code &code) noexcept
    {
        send(data, {}, {}, code);
    }

    // False if it would have to wait. fd() then becomes readable when it can go on.
    [[nodiscard]] bool try_send(bytes data, label about = {})
    {
        const errc result = offer(data, about, std::chrono::seconds(0));
        check(result == errc::timed_out ? errc{} : result);
        return result == errc{};
    }
    [[nodiscard]] bool try_send(bytes data, label about, std::error_code &code) noexcept
    {
        const errc result = offer(data, about, std::chrono::seconds(0));
        report(result == errc::timed_out ? errc{} : result, code);
        return result == errc{};
    }
    [[nodiscard]] bool try_send(bytes data, std::error_code &code) noexcept
    {
        return try_send(data, {}, code);
    }

    // Sends each element of a range, which is anything that send() takes. `limit` is for all of
    // them. After a failure, the error's sent() or the result says how many have left.
    template <class Range>
    void send_batch(const Range &messages, label about = {}, timeout limit = {})
    {
        std::size_t sent = 0;
        const errc result = offer_all(messages, about, limit, sent);
        check(result, sent);
    }
    template <class Range>
    std::size_t send_batch(const Range &messages, label about, timeout limit, std::error_code &code)
    {
        std::size_t sent = 0;
        report(offer_all(messages, about, limit, sent), code);
        return sent;
    }
    template <class Range> std::size_t send_batch(const Range &messages, std::error_code &code)
    {
        return send_batch(messages, {}, {}, code);
    }

    // Tells receivers that messages are missing here, as when passing on a loss. Waits as send().
    void declare_gap(const event &loss, timeout limit = {})
    {
        check(offer_gap(loss, limit));
    }
    void declare_gap(const event &loss, timeout limit, std::error_code &code) noexcept
    {
        report(offer_gap(loss, limit), code);
    }

    // Hands the kernel all that is held back to fill a batch or a bundle.
    void flush(timeout limit = {})
    {
        check(drain(limit));
    }
    void flush(timeout limit, std::error_code &code) noexcept
    {
        report(drain(limit), code);
    }

    // Ends the stream as the destructor would, but fails if data stayed unsent or a receiver is
    // known to lack some. The statistics stay. interrupt() cuts the wait short.
    void finish()
    {
        check(outcome(pgm_finish(sock_)));
    }
    void finish(std::error_code &code) noexcept
    {
        report(outcome(pgm_finish(sock_)), code);
    }

    // Ends the stream as failed, with no more repairs. Receivers get `reason`, 0 to 63.
    void abort(unsigned reason = 0)
    {
        check(give_up(reason));
    }
    void abort(unsigned reason, std::error_code &code) noexcept
    {
        report(give_up(reason), code);
    }

    // With `events=on`, the next news of a receiver or a link. Never waits; fd() shows it.
    std::optional<event> try_event() noexcept
    {
        pgm_message none;
        std::size_t count = 0;
        event news;
        if (pgm_recv_batch(sock_, &none, 1, MSG_DONTWAIT, &count) == PGM_IO_STATUS_EVENT &&
            pgm_last_event(sock_, &news))
            return news;
        return std::nullopt;
    }

    std::vector<pgm_receiver_stats> receivers() const
    {
        return list(pgm_get_receivers);
    }

  private:
    void release() noexcept
    {
        if (sock_)
            pgm_close(std::exchange(sock_, nullptr), true);
    }

    errc drain(timeout limit) noexcept
    {
        use(limit, PGM_SO_SEND_TIMEOUT);
        return outcome(pgm_flush(sock_));
    }

    errc offer_gap(const event &loss, timeout limit) noexcept
    {
        if (loss.messages == 0 && loss.code != 0) // the lost packets are known to have held none
            return errc{};
        use(limit, PGM_SO_SEND_TIMEOUT);
        return outcome(pgm_declare_gap(sock_, loss.messages, loss.code != 0, loss.causes));
    }

    errc give_up(unsigned reason) noexcept
    {
        drain(std::chrono::seconds(0));
        return outcome(pgm_abort(sock_, reason));
    }

    errc offer_pieces(const pgm_iovec *pieces, std::size_t count, label about,
                      std::size_t &sent) noexcept
    {
        pgm_send_info info{};
        info.topic = about.topic.data();
        info.topic_length = about.topic.size();
        info.position = about.position ? about.position + sent : 0;
        std::size_t taken = 0;
        const int status = pgm_send_messages(sock_, pieces, count, &info, sizeof info, &taken);
        sent += taken;
        return outcome(status);
    }

    errc offer(bytes data, label about, timeout limit) noexcept
    {
        use(limit, PGM_SO_SEND_TIMEOUT);
        if (about.topic.empty() && about.position == 0)
            return outcome(pgm_send(sock_, data.piece_.iov_base, data.piece_.iov_len, nullptr));
        std::size_t sent = 0;
        return offer_pieces(&data.piece_, 1, about, sent);
    }

    template <class Iterator, class End, std::size_t Room>
    static std::size_t gather(Iterator &at, const End &end, pgm_iovec (&pieces)[Room])
    {
        pgm_iovec *next = pieces;
        do
            *next++ = bytes(*at).piece_;
        while (++at != end && next != pieces + Room);
        return static_cast<std::size_t>(next - pieces);
    }

    template <class Range>
    errc offer_all(const Range &messages, label about, timeout limit, std::size_t &sent)
    {
        using element = decltype(*std::begin(messages));
        static_assert(std::is_lvalue_reference_v<element> || std::is_same_v<element, message> ||
                          std::is_same_v<element, std::string_view> ||
                          std::is_same_v<element, bytes>,
                      "the range must hold its messages, or give views of them");
        using clock = std::chrono::steady_clock;
        const bool is_timed = limit.us_ > 0;
        const auto deadline =
            is_timed ? clock::now() + std::chrono::microseconds(limit.us_) : clock::time_point();
        pgm_iovec pieces[256];
        auto at = std::begin(messages);
        for (const auto end = std::end(messages); at != end;) {
            const std::size_t count = gather(at, end, pieces);
            use(is_timed && sent > 0 ? timeout(deadline - clock::now()) : limit,
                PGM_SO_SEND_TIMEOUT);
            if (const errc result = offer_pieces(pieces, count, about, sent); result != errc{})
                return result;
        }
        return errc{};
    }

    int exceptions_at_start_ = std::uncaught_exceptions();
};

// A receiver of every source on an endpoint. It reads nothing ahead, so with `cursor` a receive
// call says that the program has finished with the whole batch before.
class receiver : public basic_socket
{
  public:
    static constexpr std::size_t default_batch_size = 64;

    receiver() noexcept = default;
    explicit receiver(const std::string &endpoint, std::size_t batch_size = default_batch_size)
        : messages_(batch_size), news_(std::make_unique<event>())
    {
        check(open(endpoint, PGM_RECEIVER, PGM_SO_TIMEOUT));
    }
    receiver(const std::string &endpoint, std::size_t batch_size, std::error_code &code)
        : messages_(batch_size), news_(std::make_unique<event>())
    {
        report(open(endpoint, PGM_RECEIVER, PGM_SO_TIMEOUT), code);
    }
    receiver(const std::string &endpoint, std::error_code &code)
        : receiver(endpoint, default_batch_size, code)
    {
    }
    receiver(receiver &&other) noexcept = default;
    receiver &operator=(receiver &&other) noexcept
    {
        if (this != &other) {
            release();
            take(other);
            messages_ = std::move(other.messages_);
            news_ = std::move(other.news_);
        }
        return *this;
    }
    ~receiver()
    {
        release();
    }

    // Waits for at least one message, or with `events=on` for news. A loss throws loss_error, and
    // the next call goes on behind it.
    batch receive(timeout limit = {})
    {
        batch got;
        const errc result = fetch(limit, got);
        if (result != errc{})
            fail_to_receive(result);
        return got;
    }
    batch receive(timeout limit, std::error_code &code) noexcept
    {
        batch got;
        report(fetch(limit, got), code);
        return got;
    }
    batch receive(std::error_code &code) noexcept
    {
        return receive({}, code);
    }

    // For an event loop: never waits, and gives a batch that is false if there is nothing.
    batch try_receive()
    {
        batch got;
        const errc result = fetch(std::chrono::seconds(0), got);
        if (result != errc{} && result != errc::timed_out)
            fail_to_receive(result);
        return got;
    }
    batch try_receive(std::error_code &code) noexcept
    {
        batch got;
        const errc result = fetch(std::chrono::seconds(0), got);
        report(result == errc::timed_out ? errc{} : result, code);
        return got;
    }

    // From now on, gives only the messages whose topic starts with one of these.
    void set_topics(const std::vector<std::string> &prefixes)
    {
        check(choose_topics(prefixes));
    }
    void set_topics(const std::vector<std::string> &prefixes, std::error_code &code)
    {
        report(choose_topics(prefixes), code);
    }

    // Moves the `cursor` past the latest batch, or only past its message `last`. The next receive
    // call would do the first, but the destructor does not. Waits for the disk.
    void save_cursor(std::optional<message> last = std::nullopt)
    {
        check(outcome(pgm_save_cursor(sock_, last ? &last->native() : nullptr)));
    }
    void save_cursor(std::optional<message> last, std::error_code &code) noexcept
    {
        report(outcome(pgm_save_cursor(sock_, last ? &last->native() : nullptr)), code);
    }

    // How far the program is behind all sources together.
    pgm_lag lag() const noexcept
    {
        pgm_lag behind{};
        pgm_get_lag(sock_, nullptr, &behind, sizeof behind);
        return behind;
    }

    // Drops every unread message. Receive calls then report them as lost.
    void skip_backlog() noexcept
    {
        pgm_skip_backlog(sock_, nullptr);
    }

    std::vector<pgm_source_stats> sources() const
    {
        return list(pgm_get_sources);
    }

    // The sum over all sources ever heard.
    pgm_source_stats totals() const noexcept
    {
        pgm_source_stats all{};
        pgm_get_source_totals(sock_, &all, sizeof all);
        return all;
    }

  private:
    void release() noexcept
    {
        if (sock_)
            pgm_close(std::exchange(sock_, nullptr), false);
    }

    errc fetch(timeout limit, batch &got) noexcept
    {
        if (limit.us_ != 0)
            use(limit, PGM_SO_TIMEOUT);
        got.first_ = messages_.data();
        const int status = pgm_recv_batch(sock_, messages_.data(), messages_.size(),
                                          limit.us_ == 0 ? MSG_DONTWAIT : 0, &got.size_);
        if (status == PGM_IO_STATUS_NORMAL)
            return errc{};
        if ((status == PGM_IO_STATUS_RESET || status == PGM_IO_STATUS_EVENT) &&
            pgm_last_event(sock_, news_.get()))
            got.news_ = news_.get();
        return outcome(status);
    }

    [[noreturn, gnu::cold, gnu::noinline]] void fail_to_receive(errc result) const
    {
        if (result == errc::lost)
            raise(loss_error(*news_));
        fail(result, 0);
    }

    errc choose_topics(const std::vector<std::string> &prefixes)
    {
        std::vector<pgm_iovec> pieces;
        pieces.reserve(prefixes.size());
        for (const std::string &prefix : prefixes)
            pieces.push_back({ const_cast<char *>(prefix.data()), prefix.size() });
        return outcome(pgm_set_topics(sock_, pieces.data(), pieces.size()));
    }

    // Both lie on the heap, so that a batch outlasts a move of its receiver.
    std::vector<pgm_message> messages_;
    std::unique_ptr<event> news_;
};

} // namespace pgmcast

template <> struct std::is_error_code_enum<pgmcast::errc> : std::true_type {
};

#endif
