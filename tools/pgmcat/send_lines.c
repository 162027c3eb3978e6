/* Sends each line as a message. Only the line feed is left out, so a CRLF file arrives as it was.
 */
#include "progress.h"
#include "sender.h"

#include <errno.h>
#include <inttypes.h>
#include <netinet/in.h>
#include <string.h>

enum { BATCH = 256, READ_SIZE = 64 << 10 };

struct lines {
    struct sender *sender;
    size_t longest;
    GByteArray *text; /* read and not yet sent */
    size_t scanned;   /* so much of it holds no line feed */
    uint64_t sent;
};

/* The lines before it are still owed their repairs, so the stream is not aborted. */
static void refuse_long_line(const struct lines *lines)
{
    complain("line %" PRIu64 " of %s is longer than max-message, which is %zu bytes; it and the "
             "lines after it were not sent",
             lines->sent + 1, lines->sender->input_name, lines->longest);
    lines->sender->has_bad_input = true;
}

/* Finds the lines that are whole from *start on, up to one that is too long, and moves past them.
 */
static size_t cut(struct lines *lines, size_t *start, bool is_at_end, struct pgm_iovec *messages)
{
    const GByteArray *text = lines->text;
    size_t count = 0;
    while (count < BATCH && *start < text->len) {
        const size_t from = MAX(*start, lines->scanned);
        const uint8_t *feed = memchr(text->data + from, '\n', text->len - from);
        const size_t end = feed != NULL ? (size_t)(feed - text->data) : text->len;
        if ((feed == NULL && !is_at_end) || end - *start > lines->longest)
            break;
        messages[count++] = (struct pgm_iovec){ text->data + *start, end - *start };
        *start = MIN(end + 1, text->len);
    }
    return count;
}

static unsigned send_whole_lines(struct lines *lines, bool is_at_end)
{
    struct sender *sender = lines->sender;
    const uint64_t position = sender->position;
    struct pgm_iovec messages[BATCH];
    size_t start = 0;
    for (size_t count; (count = cut(lines, &start, is_at_end, messages)) > 0;) {
        if (sender->request->receivers > 0)
            roll_note_more_data(&sender->roll);
        const unsigned reason = send_all(sender, messages, count);
        if (reason != NO_ABORT)
            return reason;
        lines->sent += count;
        sender->position = position + start;
    }
    g_byte_array_remove_range(lines->text, 0, (guint)start);
    lines->scanned = lines->text->len;
    if (lines->text->len > lines->longest)
        refuse_long_line(lines);
    return NO_ABORT;
}

/* Cut at each byte 0x0a, its characters would be torn in two. */
static bool is_utf16(const struct lines *lines)
{
    const uint8_t *start = lines->text->data;
    return lines->sent == 0 && lines->text->len >= 2 &&
           (memcmp(start, "\xff\xfe", 2) == 0 || memcmp(start, "\xfe\xff", 2) == 0);
}

static unsigned send_next(struct lines *lines, bool *is_at_end)
{
    struct sender *sender = lines->sender;
    const guint kept = lines->text->len;
    g_byte_array_set_size(lines->text, kept + READ_SIZE);
    const ssize_t length =
        read_some(sender, &(struct iovec){ lines->text->data + kept, READ_SIZE }, 1);
    if (length < 0)
        return explain_failed_read(sender);
    g_byte_array_set_size(lines->text, kept + (guint)length);
    *is_at_end = length == 0;
    if (is_utf16(lines)) {
        complain(
            "%s is UTF-16, which --lines cannot cut; convert it with: iconv -f UTF-16 -t UTF-8",
            sender->input_name);
        sender->has_bad_input = true;
        return NO_ABORT;
    }
    const unsigned reason = send_whole_lines(lines, *is_at_end);
    /* The next line may be long in coming, so this one does not wait in a batch or a bundle. */
    if (reason == NO_ABORT && length < READ_SIZE) {
        sender->is_in_call = true;
        (void)pgm_flush(sender->sock);
        sender->is_in_call = false;
    }
    return reason;
}

unsigned send_lines(struct sender *sender)
{
    int longest = 0;
    (void)pgm_getsockopt(sender->sock, IPPROTO_PGM, PGM_PDU, &longest,
                         &(socklen_t){ sizeof longest });
    g_autoptr(GByteArray) text = g_byte_array_new();
    struct lines lines = { .sender = sender, .longest = (size_t)longest, .text = text };
    unsigned reason = NO_ABORT;
    for (bool is_at_end = false; !is_at_end && reason == NO_ABORT && !sender->has_bad_input;)
        reason = send_next(&lines, &is_at_end);
    return reason;
}
