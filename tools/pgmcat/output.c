#include "output.h"

#include "progress.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

/* Leaves room for the suffix within NAME_MAX. */
enum { LONGEST_STEM = 230 };

enum { BRIEF_WRITE_US = 100000, FIRST_APPETITE = 4096 };

/* A new name outlasts a power cut only once its folder is synced, which not every one can be. */
static int commit(const char *partial, const char *target)
{
    if (rename(partial, target) != 0)
        return errno;
    g_autofree char *folder = g_path_get_dirname(target);
    const int fd = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (fd >= 0) {
        (void)fsync(fd);
        close(fd);
    }
    return 0;
}

/* The receiver gives up its privileges before it reads the network, and with them perhaps the
 * right to rename a file. This child keeps them, has no network socket, and takes one byte of
 * input. It also removes the partial file when the receiver dies. Exits with an errno. */
static G_GNUC_NORETURN void run_keeper(int channel, const char *partial, const char *target)
{
    static const int ignored[] = { SIGINT, SIGTERM, SIGHUP, SIGQUIT };
    for (size_t i = 0; i < G_N_ELEMENTS(ignored); i++)
        (void)signal(ignored[i], SIG_IGN);
    uint8_t fate = OUTPUT_DISCARD;
    if (read(channel, &fate, 1) != 1 || fate == OUTPUT_DISCARD)
        _exit(unlink(partial) == 0 || errno == ENOENT ? 0 : errno);
    _exit(fate == OUTPUT_COMMIT ? commit(partial, target) : 0);
}

static void start_keeper(struct output *output, const char *target)
{
    int channel[2] = { -1, -1 };
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, channel) != 0 ||
        (output->keeper = fork()) < 0) {
        const int error = errno;
        unlink(output->partial);
        tool_fail("cannot start a process: %s", g_strerror(error));
    }
    if (output->keeper == 0) {
        close(channel[0]);
        close(output->fd);
        run_keeper(channel[1], output->partial, target);
    }
    close(channel[1]);
    output->keeper_fd = channel[0];
}

/* Returns an errno. */
static int end_keeper(struct output *output, enum output_fate fate)
{
    const uint8_t order = (uint8_t)fate;
    int status = 0;
    (void)send(output->keeper_fd, &order, 1, MSG_NOSIGNAL);
    close(output->keeper_fd);
    while (waitpid(output->keeper, &status, 0) < 0)
        if (errno != EINTR)
            return errno;
    return WIFEXITED(status) ? WEXITSTATUS(status) : ECHILD;
}

static void open_partial(struct output *output, const char *target, const struct stat *existing)
{
    g_autofree char *folder = g_path_get_dirname(target);
    g_autofree char *stem = g_path_get_basename(target);
    output->partial = g_strdup_printf("%s/%.*s.partial-XXXXXX", folder, LONGEST_STEM, stem);
    output->fd =
        g_mkstemp_full(output->partial, O_WRONLY | O_CLOEXEC, existing != NULL ? 0600 : 0666);
    if (output->fd < 0)
        tool_fail("cannot create a file in %s: %s", folder, g_strerror(errno));
    start_keeper(output, target);
    if (existing == NULL)
        return;
    /* What the old file's group might do is not for another group. */
    mode_t mode = existing->st_mode & 0777;
    if (fchown(output->fd, existing->st_uid, existing->st_gid) != 0 &&
        fchown(output->fd, (uid_t)-1, existing->st_gid) != 0)
        mode &= ~(mode_t)S_IRWXG;
    (void)fchmod(output->fd, mode);
}

static bool is_standard_output(const struct stat *file)
{
    struct stat standard;
    return fstat(STDOUT_FILENO, &standard) == 0 && standard.st_dev == file->st_dev &&
           standard.st_ino == file->st_ino;
}

static void open_path(struct output *output, const char *path)
{
    struct stat file;
    if (stat(path, &file) != 0) {
        if (errno != ENOENT || *path == '\0' || g_str_has_suffix(path, "/"))
            tool_fail("cannot write '%s': %s", path, g_strerror(errno));
        if (lstat(path, &file) == 0)
            tool_fail("cannot write '%s': it is a link to a file that does not exist", path);
        open_partial(output, path, NULL);
    } else if (S_ISREG(file.st_mode) && !is_standard_output(&file)) {
        g_autofree char *target = realpath(path, NULL);
        if (target == NULL || access(target, W_OK) != 0)
            tool_fail("cannot write '%s': %s", path, g_strerror(errno));
        open_partial(output, target, &file);
    } else if (!is_standard_output(&file)) {
        output->fd = open(path, O_WRONLY | O_CLOEXEC | O_NOCTTY);
        if (output->fd < 0)
            tool_fail("cannot write '%s': %s", path, g_strerror(errno));
    }
}

void output_open(struct output *output, const char *path)
{
    *output = (struct output){ .fd = STDOUT_FILENO, .name = path ? path : "standard output" };
    (void)signal(SIGXFSZ, SIG_IGN);
    (void)signal(SIGCHLD, SIG_DFL);
    if (path != NULL)
        open_path(output, path);
    else if (fcntl(STDOUT_FILENO, F_GETFD) < 0)
        tool_fail("standard output is closed");
    output->is_terminal = isatty(output->fd);
    const int pipe_size = fcntl(output->fd, F_GETPIPE_SZ);
    output->pipe_size = (size_t)MAX(pipe_size, 0);
    output->appetite = FIRST_APPETITE;
}

size_t output_appetite(const struct output *output)
{
    int unread = 0;
    if (output->pipe_size == 0 || ioctl(output->fd, FIONREAD, &unread) != 0)
        return output->appetite;
    return output->pipe_size - MIN((size_t)unread, output->pipe_size);
}

static bool failed(const struct output *output)
{
    if (!tool_stopping())
        complain("cannot write to %s: %s", output->name, g_strerror(errno));
    return false;
}

static bool write_all(const struct output *output, struct iovec *pieces, size_t count)
{
    while (count > 0) {
        if (tool_stopping())
            return false;
        const ssize_t result = writev(output->fd, pieces, (int)count);
        if (result < 0 && errno == EAGAIN) {
            struct pollfd ready[] = { { output->fd, POLLOUT, 0 }, { tool_stop_fd(), POLLIN, 0 } };
            (void)poll(ready, G_N_ELEMENTS(ready), -1);
        } else if (result < 0 && errno != EINTR) {
            return failed(output);
        }
        size_t written = result > 0 ? (size_t)result : 0;
        for (; count > 0 && written >= pieces->iov_len; pieces++, count--)
            written -= pieces->iov_len;
        if (count > 0)
            *pieces =
                (struct iovec){ (char *)pieces->iov_base + written, pieces->iov_len - written };
    }
    return true;
}

/* Whoever can send to the group must not be able to steer the terminal. */
static bool write_as_text(const struct output *output, const struct iovec *pieces, size_t count)
{
    g_autoptr(GString) bytes = g_string_new(NULL);
    g_autoptr(GString) text = g_string_new(NULL);
    for (size_t i = 0; i < count; i++)
        g_string_append_len(bytes, pieces[i].iov_base, (gssize)pieces[i].iov_len);
    for (size_t start = 0, end = 0; end <= bytes->len; end++) {
        if (end < bytes->len && bytes->str[end] != '\n' && bytes->str[end] != '\t')
            continue;
        g_autofree char *safe = tool_printable(bytes->str + start, (gssize)(end - start));
        g_string_append(text, safe);
        if (end < bytes->len)
            g_string_append_c(text, bytes->str[end]);
        start = end + 1;
    }
    return write_all(output, &(struct iovec){ text->str, text->len }, 1);
}

bool output_write(struct output *output, struct iovec *pieces, size_t count)
{
    size_t length = 0;
    for (size_t i = 0; i < count; i++)
        length += pieces[i].iov_len;
    const int64_t began = g_get_monotonic_time();
    const bool is_written = output->is_terminal ? write_as_text(output, pieces, count)
                                                : write_all(output, pieces, count);
    const int64_t took = g_get_monotonic_time() - began;
    output->appetite = took > BRIEF_WRITE_US ? (size_t)((int64_t)length * BRIEF_WRITE_US / took)
                                             : MAX(output->appetite, length + length / 4);
    return is_written;
}

bool output_skip(struct output *output, uint64_t length)
{
    if (output->partial == NULL)
        return true;
    const off_t end = lseek(output->fd, (off_t)length, SEEK_CUR);
    return (end >= 0 && ftruncate(output->fd, end) == 0) || failed(output);
}

bool output_close(struct output *output, enum output_fate fate)
{
    /* Some file systems report a full disk only now. Pipes and terminals cannot be synced. */
    bool stored = fate != OUTPUT_COMMIT || fsync(output->fd) == 0 || errno == EINVAL ||
                  errno == EROFS || failed(output);
    if (output->partial == NULL)
        return stored;
    if (close(output->fd) != 0 && stored)
        stored = failed(output);

    const int error = end_keeper(output, stored ? fate : OUTPUT_DISCARD);
    if (error != 0 && stored && fate == OUTPUT_COMMIT)
        complain("cannot name the file %s: %s; the whole stream is in %s", output->name,
                 g_strerror(error), output->partial);
    else if (error != 0)
        complain("cannot remove %s: %s", output->partial, g_strerror(error));
    else if (stored && fate == OUTPUT_KEEP_PARTIAL)
        complain("what arrived is in %s", output->partial);
    g_clear_pointer(&output->partial, g_free);
    return stored && error == 0;
}
