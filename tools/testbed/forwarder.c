/* A long cable or a router between two TAP devices, for kernels without netem or multicast routing.
 * It makes the devices, prints "ready", and runs until it is killed. */
#include "router.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/if_tun.h>
#include <net/if.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <unistd.h>

enum { MOST_FRAMES_HELD = 100000, FRAMES_A_TURN = 64, LARGEST_FRAME = 65600 };

typedef struct held_frame {
    gint64 due;
    gsize length;
    guint8 bytes[];
} held_frame;

typedef struct side {
    int fd;
    GQueue leaving;
    GHashTable *interests;
} side;

static double delay_ms;
static gboolean is_routed;

static int open_tap(const char *name)
{
    struct ifreq request = { .ifr_flags = IFF_TAP | IFF_NO_PI };
    g_strlcpy(request.ifr_name, name, sizeof request.ifr_name);
    const int fd = open("/dev/net/tun", O_RDWR | O_NONBLOCK | O_CLOEXEC);
    if (fd >= 0 && ioctl(fd, TUNSETIFF, &request) == 0)
        return fd;
    g_printerr("testbed-forwarder: cannot make %s with /dev/net/tun: %s\n", name,
               g_strerror(errno));
    return -1;
}

static void take_frames(side *from, side *to)
{
    static guint8 bytes[LARGEST_FRAME];
    for (int i = 0; i < FRAMES_A_TURN; i++) {
        const ssize_t length = read(from->fd, bytes, sizeof bytes);
        if (length <= 0)
            return;
        if (to->leaving.length >= MOST_FRAMES_HELD ||
            (is_routed && !route_frame(bytes, (gsize)length, from->interests, to->interests)))
            continue;
        held_frame *frame = g_malloc(sizeof *frame + (gsize)length);
        frame->due = g_get_monotonic_time() + (gint64)(delay_ms * 1000);
        frame->length = (gsize)length;
        memcpy(frame->bytes, bytes, frame->length);
        g_queue_push_tail(&to->leaving, frame);
    }
}

/* Returns the microseconds until the next frame is due. */
static gint64 release_frames(side *to)
{
    const gint64 now = g_get_monotonic_time();
    const held_frame *frame = NULL;
    while ((frame = g_queue_peek_head(&to->leaving)) && frame->due <= now) {
        if (write(to->fd, frame->bytes, frame->length) < 0 && errno != EIO) /* EIO: link is down */
            g_printerr("testbed-forwarder: lost a frame: %s\n", g_strerror(errno));
        g_free(g_queue_pop_head(&to->leaving));
    }
    return frame ? MAX(frame->due - g_get_monotonic_time(), 0) : G_MAXINT32;
}

static G_GNUC_NORETURN void forward(side sides[2])
{
    struct pollfd polled[] = { { sides[0].fd, POLLIN, 0 }, { sides[1].fd, POLLIN, 0 } };
    prctl(PR_SET_TIMERSLACK, 1);
    for (;;) {
        const gint64 first = release_frames(&sides[0]);
        const gint64 second = release_frames(&sides[1]);
        const gint64 span = MIN(first, second);
        const struct timespec timeout = { span / G_USEC_PER_SEC, span % G_USEC_PER_SEC * 1000 };
        ppoll(polled, 2, &timeout, NULL);
        for (int i = 0; i < 2; i++)
            if (polled[i].revents)
                take_frames(&sides[i], &sides[1 - i]);
    }
}

int main(int argc, char **argv)
{
    const GOptionEntry entries[] = {
        { "delay", 0, 0, G_OPTION_ARG_DOUBLE, &delay_ms, "Hold each frame this long", "MS" },
        { "routed", 0, 0, G_OPTION_ARG_NONE, &is_routed, "Be a multicast router", NULL },
        { 0 },
    };
    g_autoptr(GOptionContext) context = g_option_context_new("TAP TAP");
    g_autoptr(GError) error = NULL;
    g_option_context_add_main_entries(context, entries, NULL);
    if (!g_option_context_parse(context, &argc, &argv, &error) || argc != 3) {
        g_printerr("testbed-forwarder: %s\n", error ? error->message : "name two devices");
        return 2;
    }
    static side sides[2];
    for (int i = 0; i < 2; i++) {
        sides[i] = (side){ open_tap(argv[i + 1]), G_QUEUE_INIT, interests_new() };
        if (sides[i].fd < 0)
            return 1;
    }
    g_print("ready\n");
    forward(sides);
}
