/* Finding statistics files through /proc. Each look starts afresh, so a socket is gone from the
 * very next one after its process dies. */
#include "reader.h"
#include "tool.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    PATH_SIZE = 64,
    MOST_MAPPED = 16384 /* two looks must fit the kernel's 65,530 mappings */
};

typedef struct scan {
    host_view *host;
    size_t records_left;
} scan;

static bool parse_number(const char *text, int *number)
{
    gint64 value = 0;
    bool valid = g_ascii_string_to_signed(text, 10, 0, G_MAXINT, &value, NULL);

    *number = (int)value;
    return valid;
}

static bool links_to_statistics(const char *path)
{
    static const char expected[] = "/memfd:" PGM_STATS_FILE_NAME " (deleted)";
    char target[sizeof expected];

    return readlink(path, target, sizeof target) == sizeof expected - 1 &&
           memcmp(target, expected, sizeof expected - 1) == 0;
}

/* Opening a device or a FIFO has effects, and the process could put one in that place at any
 * time. So the file is pinned and looked at before it is opened. */
static int open_statistics(const char *path)
{
    char pinned_path[PATH_SIZE];
    struct stat status;
    int pinned = open(path, O_PATH | O_CLOEXEC);
    int fd = -1;

    if (pinned < 0)
        return -1;
    g_snprintf(pinned_path, sizeof pinned_path, "/proc/self/fd/%d", pinned);
    errno = 0;
    if (links_to_statistics(pinned_path) && fstat(pinned, &status) == 0 && S_ISREG(status.st_mode))
        fd = open(pinned_path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    int reason = errno;
    close(pinned);
    errno = reason;
    return fd;
}

static bool is_owned_by(int fd, pid_t pid)
{
    struct flock lock = {
        .l_type = F_RDLCK, .l_whence = SEEK_SET, .l_start = PGM_STATS_LOCK_BYTE, .l_len = 1
    };
    return fcntl(fd, F_GETLK, &lock) == 0 && lock.l_type != F_UNLCK && lock.l_pid == pid;
}

static void describe_process(socket_view *socket)
{
    char path[PATH_SIZE];
    g_autofree char *line = NULL;
    struct stat network;

    g_snprintf(path, sizeof path, "/proc/%d/ns/net", socket->pid);
    if (stat(path, &network) == 0)
        socket->network = network.st_ino;

    /* "pid (name) state ...", where the name may hold anything. */
    g_snprintf(path, sizeof path, "/proc/%d/stat", socket->pid);
    const char *name = g_file_get_contents(path, &line, NULL, NULL) ? strchr(line, '(') : NULL;
    const char *end = name ? strrchr(name, ')') : NULL;
    socket->program = end ? tool_printable(name + 1, end - name - 1) : g_strdup("?");
    socket->is_stopped = end && g_str_has_prefix(end, ") T");
}

static void note_hidden(scan *state, pid_t pid, unsigned count)
{
    state->host->hidden += count;
    if (count > 0)
        g_hash_table_add(state->host->hiding, GINT_TO_POINTER(pid));
}

/* Returns whether the descriptor is statistics that the process owns, or may own. */
static bool read_descriptor(scan *state, pid_t pid, int number)
{
    char path[PATH_SIZE];
    socket_view *socket = NULL;

    g_snprintf(path, sizeof path, "/proc/%d/fd/%d", pid, number);
    if (!links_to_statistics(path))
        return false;
    int fd = open_statistics(path);
    if (fd < 0) {
        bool refused = errno == EACCES;
        note_hidden(state, pid, refused);
        return refused;
    }
    bool owned = is_owned_by(fd, pid);
    read_result result = owned ? socket_view_read(fd, &state->records_left, &socket) : READ_NOTHING;
    close(fd);

    state->host->unknown += result == READ_UNKNOWN_VERSION;
    if (result == READ_OK) {
        socket->pid = pid;
        socket->fd = number;
        describe_process(socket);
        if (state->host->sockets->len >= MOST_MAPPED)
            socket_view_unmap(socket);
        g_ptr_array_add(state->host->sockets, socket);
    }
    return owned;
}

static bool may_inspect(pid_t pid)
{
    char path[PATH_SIZE];
    char target[1];

    g_snprintf(path, sizeof path, "/proc/%d/cwd", pid);
    return readlink(path, target, sizeof target) >= 0 || (errno != EACCES && errno != EPERM);
}

/* `expected` is how many sockets the process has, or 0 if that is not known. */
static void read_process(scan *state, pid_t pid, unsigned expected)
{
    char path[PATH_SIZE];
    const char *name = NULL;
    unsigned found = 0;
    int number = 0;

    if (!may_inspect(pid)) {
        note_hidden(state, pid, expected);
        return;
    }
    g_snprintf(path, sizeof path, "/proc/%d/fd", pid);
    g_autoptr(GDir) descriptors = g_dir_open(path, 0, NULL);
    while (descriptors && (!expected || found < expected) && (name = g_dir_read_name(descriptors)))
        if (parse_number(name, &number))
            found += read_descriptor(state, pid, number);
}

/* Counts each process's locks, from "1: POSIX ADVISORY WRITE pid device:inode first last". */
static GHashTable *count_sockets_by_process(const char *locks)
{
    GHashTable *counts = g_hash_table_new(NULL, NULL);
    g_autofree char *pattern = g_strdup_printf("^\\d+: POSIX +\\w+ +WRITE +(\\d+) \\S+ %d %d$",
                                               PGM_STATS_LOCK_BYTE, PGM_STATS_LOCK_BYTE);
    g_autoptr(GRegex) regex = g_regex_new(pattern, G_REGEX_MULTILINE | G_REGEX_RAW, 0, NULL);
    g_autoptr(GMatchInfo) match = NULL;
    int pid = 0;

    for (g_regex_match(regex, locks, 0, &match); g_match_info_matches(match);
         g_match_info_next(match, NULL)) {
        g_autofree char *owner = g_match_info_fetch(match, 1);
        if (!parse_number(owner, &pid))
            continue;
        guint count = GPOINTER_TO_UINT(g_hash_table_lookup(counts, GINT_TO_POINTER(pid)));
        g_hash_table_insert(counts, GINT_TO_POINTER(pid), GUINT_TO_POINTER(count + 1));
    }
    return counts;
}

static void read_lock_holders(scan *state, const char *locks)
{
    g_autoptr(GHashTable) counts = count_sockets_by_process(locks);
    GHashTableIter each;
    gpointer pid = NULL;
    gpointer count = NULL;

    g_hash_table_iter_init(&each, counts);
    while (g_hash_table_iter_next(&each, &pid, &count))
        read_process(state, GPOINTER_TO_INT(pid), GPOINTER_TO_UINT(count));
}

/* Some containers hide /proc/locks. */
static void read_all_processes(scan *state)
{
    g_autoptr(GDir) processes = g_dir_open("/proc", 0, NULL);
    const char *name = NULL;
    int pid = 0;

    while (processes && (name = g_dir_read_name(processes)))
        if (parse_number(name, &pid))
            read_process(state, pid, 0);
}

host_view *host_view_scan(void)
{
    scan state = { host_view_new(), RECORDS_A_HOST };
    g_autofree char *locks = NULL;
    bool has_locks = g_file_test("/proc/locks", G_FILE_TEST_IS_REGULAR) &&
                     g_file_get_contents("/proc/locks", &locks, NULL, NULL);

    g_autofree char *rmem_max = NULL;
    if (g_file_get_contents("/proc/sys/net/core/rmem_max", &rmem_max, NULL, NULL))
        state.host->rmem_max = g_ascii_strtoull(rmem_max, NULL, 10);

    /* After /proc/locks, which can take the kernel tens of milliseconds. */
    state.host->time_us = g_get_real_time();
    state.host->uptime_us = g_get_monotonic_time();
    if (has_locks)
        read_lock_holders(&state, locks);
    else
        read_all_processes(&state);
    return state.host;
}

host_view *host_view_new(void)
{
    host_view *view = g_new0(host_view, 1);

    view->sockets = g_ptr_array_new_with_free_func(socket_view_free);
    view->ended = g_ptr_array_new_with_free_func(socket_view_free);
    view->hiding = g_hash_table_new(NULL, NULL);
    view->references = 1;
    return view;
}

host_view *host_view_ref(host_view *view)
{
    view->references++;
    return view;
}

void host_view_unref(host_view *view)
{
    if (!view || --view->references > 0)
        return;
    g_ptr_array_unref(view->sockets);
    g_ptr_array_unref(view->ended);
    g_hash_table_unref(view->hiding);
    g_free(view->history);
    g_free(view);
}
