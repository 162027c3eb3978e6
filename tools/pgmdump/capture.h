/* Frames from a capture file or an interface, through libpcap. */
#ifndef PGMDUMP_CAPTURE_H
#define PGMDUMP_CAPTURE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define NS_PER_SECOND INT64_C(1000000000)

/* Bytes of which a short snap length may have kept only the start. */
struct span {
    const uint8_t *bytes;
    size_t kept;
    size_t length;
};

/* `count` is at most span.length. */
static inline struct span span_skip(struct span span, size_t count)
{
    const size_t kept = count < span.kept ? count : span.kept;
    return (struct span){ span.bytes + kept, span.kept - kept, span.length - count };
}

static inline struct span span_limit(struct span span, size_t length)
{
    return (struct span){ span.bytes, span.kept < length ? span.kept : length, length };
}

/* Where a frame was taken, in a capture of several interfaces. */
struct point {
    uint64_t id;   /* 0 in a capture of one */
    bool is_vague; /* the capture does not tell all interfaces apart */
};

struct frame {
    uint64_t number; /* from 1, among the frames that pass the BPF filter */
    int64_t time_ns; /* since 1970 */
    int link_type;
    struct point point;
    struct span data; /* valid until the next frame */
};

struct capture;

/* Both exit with a message on failure. `filter` is a BPF expression, or NULL. */
struct capture *capture_open_file(const char *path, const char *filter);
struct capture *capture_open_live(const char *interface, const char *filter, bool promiscuous);

/* False at the end, on an error, or after a request to stop. */
bool capture_next(struct capture *capture, struct frame *frame);

/* With `report`, says what was cut off, damaged or dropped. Returns false if reading failed. */
bool capture_close(struct capture *capture, bool report);

#endif
