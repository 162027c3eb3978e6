#include "input.h"

#include "output.h"
#include "tool.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdio_ext.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

enum { CHUNK = 128 * 1024, MAGIC_SIZE = 4, GZIP_ONLY = 16 };

struct input {
    int fd;
    bool may_block;
    bool is_gzip;
    z_stream zlib; /* next_in and avail_in are the unread part of `raw`, gzip or not */
    uint8_t raw[CHUNK];
    char stream_buffer[CHUNK];
};

static ssize_t read_some(const struct input *input, void *to, size_t size)
{
    struct pollfd ready[] = { { input->fd, POLLIN, 0 }, { tool_stop_fd(), POLLIN, 0 } };
    if (input->may_block && poll(ready, 1, 0) == 0) {
        output_flush();
        while (poll(ready, 2, -1) < 0 && errno == EINTR)
            continue;
    }
    return tool_stopping() ? 0 : read(input->fd, to, size);
}

static ssize_t read_gzip(struct input *input, char *to, size_t size)
{
    z_stream *zlib = &input->zlib;
    const uInt room = (uInt)MIN(size, CHUNK);
    zlib->next_out = (Bytef *)to;
    zlib->avail_out = room;
    for (;;) {
        const int status = inflate(zlib, Z_NO_FLUSH);
        if (status == Z_STREAM_END)
            inflateReset(zlib); /* files joined with cat have several members */
        if (zlib->avail_out < room)
            return (ssize_t)(room - zlib->avail_out);
        if (status != Z_OK && status != Z_STREAM_END && status != Z_BUF_ERROR) {
            errno = EBADMSG;
            return -1;
        }
        if (zlib->avail_in == 0) {
            const ssize_t got = read_some(input, input->raw, sizeof input->raw);
            if (got <= 0)
                return got;
            zlib->next_in = input->raw;
            zlib->avail_in = (uInt)got;
        }
    }
}

static ssize_t read_input(void *cookie, char *to, size_t size)
{
    struct input *input = cookie;
    if (input->is_gzip)
        return read_gzip(input, to, size);
    if (input->zlib.avail_in == 0)
        return read_some(input, to, size);
    const uInt count = (uInt)MIN(size, input->zlib.avail_in);
    memcpy(to, input->zlib.next_in, count);
    input->zlib.next_in += count;
    input->zlib.avail_in -= count;
    return count;
}

static int close_input(void *cookie)
{
    struct input *input = cookie;
    if (input->is_gzip)
        inflateEnd(&input->zlib);
    close(input->fd);
    g_free(input);
    return 0;
}

static void refuse_other_compression(const char *path, const uint8_t *magic)
{
    static const struct {
        const char *magic, *program;
    } kinds[] = {
        { "\x28\xb5\x2f\xfd", "zstdcat" }, { "\xfd\x37zX", "xzcat" },    { "BZh", "bzcat" },
        { "\x04\x22\x4d\x18", "lz4cat" },  { "PK\x03\x04", "unzip -p" },
    };
    for (size_t i = 0; i < G_N_ELEMENTS(kinds); i++)
        if (memcmp(magic, kinds[i].magic, strlen(kinds[i].magic)) == 0)
            tool_fail("%s is compressed, but not with gzip; use: %s FILE | pgmdump -r -", path,
                      kinds[i].program);
}

static void read_magic(struct input *input, const char *path)
{
    input->zlib.next_in = input->raw;
    while (input->zlib.avail_in < MAGIC_SIZE) {
        const uInt have = input->zlib.avail_in;
        const ssize_t got = read_some(input, input->raw + have, MAGIC_SIZE - have);
        if (got < 0)
            tool_fail("cannot read %s: %s", path, g_strerror(errno));
        if (got == 0) {
            tool_end_by_signal();
            tool_fail("%s is %s", path, have == 0 ? "empty" : "not a pcap or pcapng capture");
        }
        input->zlib.avail_in += (uInt)got;
    }
}

FILE *input_open(const char *path)
{
    const bool is_stdin = strcmp(path, "-") == 0;
    if (is_stdin && isatty(STDIN_FILENO))
        tool_usage_error("standard input is a terminal; pipe a capture in, or name a file");
    const int fd = is_stdin ? STDIN_FILENO : open(path, O_RDONLY | O_CLOEXEC);
    struct stat status;
    if (fd < 0 || fstat(fd, &status) != 0)
        tool_fail("cannot open %s: %s", path, g_strerror(errno));

    struct input *input = g_new0(struct input, 1);
    input->fd = fd;
    input->may_block = !S_ISREG(status.st_mode);
    read_magic(input, is_stdin ? "standard input" : path);
    refuse_other_compression(path, input->raw);
    input->is_gzip = input->raw[0] == 0x1f && input->raw[1] == 0x8b;

    const cookie_io_functions_t functions = { .read = read_input, .close = close_input };
    FILE *stream = fopencookie(input, "r", functions);
    if (!stream || (input->is_gzip && inflateInit2(&input->zlib, MAX_WBITS + GZIP_ONLY) != Z_OK))
        tool_fail("cannot read %s: out of memory", path);
    (void)setvbuf(stream, input->stream_buffer, _IOFBF, sizeof input->stream_buffer);
    __fsetlocking(stream, FSETLOCKING_BYCALLER);
    return stream;
}
