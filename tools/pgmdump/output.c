#include "output.h"

#include "capture.h"
#include "tool.h"

#include <endian.h>
#include <errno.h>
#include <stdio.h>
#include <time.h>

enum { BUFFER_SIZE = 64 * 1024, FIELD_ROOM = 256, MAX_DEPTH = 8 };

static struct {
    bool is_json;
    bool is_first; /* in its line, object or list */
    int error;
    unsigned depth;
    char separator[MAX_DEPTH];
    size_t used;
    char buffer[BUFFER_SIZE];
} out;

void output_use_json(bool json)
{
    out.is_json = json;
}

bool output_is_json(void)
{
    return out.is_json;
}

bool output_has_failed(void)
{
    return out.error != 0;
}

void output_flush(void)
{
    if (out.error == 0 &&
        (fwrite(out.buffer, 1, out.used, stdout) < out.used || fflush(stdout) != 0))
        out.error = errno;
    out.used = 0;
}

int output_finish(int status)
{
    output_flush();
    if (out.error == 0 || out.error == EPIPE || out.error == EINTR)
        return status;
    tool_error("cannot write to standard output: %s", g_strerror(out.error));
    return TOOL_FAILED;
}

static char *reserve(void)
{
    if (out.used > BUFFER_SIZE - FIELD_ROOM)
        output_flush();
    return out.buffer + out.used;
}

static void commit(const char *end)
{
    out.used = (size_t)(end - out.buffer);
}

static void put_char(char c)
{
    *reserve() = c;
    out.used++;
}

void output_text(const char *text)
{
    while (*text)
        put_char(*text++);
}

void output_printf(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    output_text(text);
}

void output_json(tool_json *document)
{
    g_autoptr(GString) line = g_string_new(NULL);
    tool_json_finish(document, line);
    output_text(line->str);
}

static char *write_word(char *at, const char *word)
{
    while (*word)
        *at++ = *word++;
    return at;
}

static char *write_digits(char *at, uint64_t value, int count)
{
    for (int i = count - 1; i >= 0; i--, value /= 10)
        at[i] = (char)('0' + value % 10);
    return at + count;
}

static char *write_number(char *at, uint64_t value)
{
    int count = 1;
    for (uint64_t limit = 10; count < 20 && value >= limit; limit *= 10)
        count++;
    return write_digits(at, value, count);
}

static char *write_dotted(char *at, const uint8_t *bytes, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        at = write_number(at, bytes[i]);
        *at++ = '.';
    }
    return at - 1;
}

/* inet_ntop() is slow, and a capture has few addresses. */
static const char *ipv6_text(const pgm_addr *address)
{
    static struct {
        pgm_addr address;
        struct label label;
    } cache[64];
    const size_t slot = (size_t)(address->bytes[0] ^ address->bytes[15]) % G_N_ELEMENTS(cache);
    if (!pgm_addr_same_host(&cache[slot].address, address)) {
        cache[slot].address = *address;
        pgm_addr_format(address, cache[slot].label.text, sizeof cache[slot].label.text);
    }
    return cache[slot].label.text;
}

static char *write_address(char *at, const pgm_addr *address)
{
    const bool has_port = address->port != 0;
    if (address->family != AF_INET6) {
        at = write_dotted(at, address->bytes, 4);
    } else {
        at = write_word(write_word(at, has_port ? "[" : ""), ipv6_text(address));
        at = write_word(at, has_port ? "]" : "");
    }
    return has_port ? write_number(write_word(at, ":"), address->port) : at;
}

static char *write_tsi(char *at, const pgm_tsi_t *tsi)
{
    at = write_dotted(at, tsi->gsi.identifier, sizeof tsi->gsi.identifier);
    return write_number(write_word(at, "."), be16toh(tsi->sport));
}

static char *write_time_of_day(char *at, int64_t time_ns)
{
    static time_t cached_second = -1;
    static char cached[16];
    time_ns = MAX(time_ns, 0);
    const time_t second = time_ns / NS_PER_SECOND;
    struct tm parts;
    if (second != cached_second && localtime_r(&second, &parts) &&
        strftime(cached, sizeof cached, "%H:%M:%S.", &parts) > 0)
        cached_second = second;
    return write_digits(write_word(at, cached), (uint64_t)(time_ns % NS_PER_SECOND / 1000), 6);
}

struct label address_label(const pgm_addr *address)
{
    struct label label;
    *write_address(label.text, address) = '\0';
    return label;
}

struct label tsi_label(const pgm_tsi_t *tsi)
{
    struct label label;
    *write_tsi(label.text, tsi) = '\0';
    return label;
}

struct label time_label(int64_t time_ns)
{
    struct label label;
    *write_time_of_day(label.text, time_ns) = '\0';
    return label;
}

void add_json_time(tool_json *json, const char *key, int64_t time_ns)
{
    tool_json_fixed(json, key, (uint64_t)MAX(time_ns, 0), 9);
}

void add_json_real(tool_json *json, const char *key, double value)
{
    tool_json_real(json, key, value, "%.12g");
}

static char *write_quote(char *at)
{
    *at = '"';
    return at + out.is_json;
}

/* Returns where the value goes. */
static char *begin_field(const char *key)
{
    char *at = reserve();
    if (!out.is_first)
        *at++ = out.separator[out.depth];
    out.is_first = false;
    if (key) {
        at = write_quote(write_word(write_quote(at), key));
        *at++ = out.is_json ? ':' : '=';
    }
    return at;
}

static void enter(char *at, const char *opening, char separator)
{
    commit(write_word(at, opening));
    out.separator[++out.depth] = separator;
    out.is_first = true;
}

static void leave(const char *closing)
{
    output_text(closing);
    out.depth--;
    out.is_first = false;
}

void output_begin_line(void)
{
    enter(reserve(), out.is_json ? "{" : "", out.is_json ? ',' : ' ');
}

void output_end_line(void)
{
    leave(out.is_json ? "}\n" : "\n");
}

void output_begin_object(const char *key)
{
    enter(begin_field(key), out.is_json ? "{" : "(", out.is_json ? ',' : ' ');
}

void output_end_object(void)
{
    leave(out.is_json ? "}" : ")");
}

void output_begin_list(const char *key)
{
    enter(begin_field(key), out.is_json ? "[" : "", ',');
}

void output_end_list(void)
{
    leave(out.is_json ? "]" : "");
}

void output_number(const char *key, uint64_t value)
{
    commit(write_number(begin_field(key), value));
}

void output_real(const char *key, double value)
{
    commit(begin_field(key));
    output_printf("%.12g", value);
}

void output_word(const char *key, const char *word)
{
    commit(write_quote(write_word(write_quote(begin_field(key)), word)));
}

void output_escaped(const char *key, const uint8_t *bytes, size_t length)
{
    commit(write_quote(begin_field(key)));
    for (size_t i = 0; i < length; i++) {
        if (g_ascii_isalnum(bytes[i]) || (bytes[i] && strchr("-._/:+@", bytes[i])))
            put_char((char)bytes[i]);
        else
            output_printf("%%%02X", bytes[i]);
    }
    commit(write_quote(reserve()));
}

void output_hex(const char *key, const uint8_t *bytes, size_t length)
{
    static const char digits[] = "0123456789abcdef";
    commit(write_quote(begin_field(key)));
    for (size_t i = 0; i < length; i++) {
        put_char(digits[bytes[i] >> 4]);
        put_char(digits[bytes[i] & 0x0f]);
    }
    commit(write_quote(reserve()));
}

void output_address(const char *key, const pgm_addr *address)
{
    commit(write_quote(write_address(write_quote(begin_field(key)), address)));
}

void output_tsi(const char *key, const pgm_tsi_t *tsi)
{
    commit(write_quote(write_tsi(write_quote(begin_field(key)), tsi)));
}

void output_flag(const char *key, bool is_set)
{
    if (out.is_json)
        commit(write_word(begin_field(key), is_set ? "true" : "false"));
    else if (is_set)
        output_word(NULL, key);
}

void output_time(const char *key, int64_t time_ns)
{
    char *at = begin_field(key);
    if (out.is_json) {
        const uint64_t time = (uint64_t)MAX(time_ns, 0);
        at = write_word(write_number(at, time / NS_PER_SECOND), ".");
        commit(write_digits(at, time % NS_PER_SECOND, 9));
    } else {
        commit(write_time_of_day(at, time_ns));
    }
}
