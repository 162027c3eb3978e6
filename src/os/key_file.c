#include "os/key_file.h"

#include "base/log.h"
#include "config/paths.h"
#include "os/clock.h"

#include <errno.h>
#include <fcntl.h>
#include <glib.h>
#include <poll.h>
#include <pthread.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

enum { PIPE_PATIENCE_US = 10000000 };

/* All that is ever secret. */
typedef struct vault {
    pgm_keys keys;
    pgm_keys next;
    uint8_t text[2048];
} vault;

struct pgm_key_file {
    char *path;
    vault *vault;
    bool is_pipe;
    bool is_failing;
    pgm_key_parser parser; /* whose `problem` serves for every failure */
};

/* A pipe gives its text once, and every socket of the process, or of a child, may name it. */
typedef struct drained_pipe {
    struct drained_pipe *next;
    dev_t device;
    ino_t inode;
    struct timespec written;
    vault *vault;
} drained_pipe;

static pthread_mutex_t pipes_mutex = PTHREAD_MUTEX_INITIALIZER;
static drained_pipe *pipes;

static void lock_pipes(void)
{
    pthread_mutex_lock(&pipes_mutex);
}

static void unlock_pipes(void)
{
    pthread_mutex_unlock(&pipes_mutex);
}

static void watch_for_fork(void)
{
    pthread_atfork(lock_pipes, unlock_pipes, unlock_pipes);
}

static vault *new_vault(bool is_wiped_on_fork)
{
    static atomic_bool has_told;
    vault *self =
        mmap(NULL, sizeof *self, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (self == MAP_FAILED)
        return NULL;
    (void)madvise(self, sizeof *self, MADV_DONTDUMP);
    if (is_wiped_on_fork)
        (void)madvise(self, sizeof *self, MADV_WIPEONFORK);
    if (mlock(self, sizeof *self) != 0 && !atomic_exchange(&has_told, true))
        pgm_log(PGM_LOG_LEVEL_WARNING, PGM_LOG_ROLE_CONFIGURATION,
                "keys cannot be locked in memory (%s), so they may reach swap; raise ulimit -l",
                g_strerror(errno));
    return self;
}

static bool refuse(pgm_key_file *file, const char *why)
{
    g_strlcpy(file->parser.problem, why, sizeof file->parser.problem);
    return false;
}

/* A named pipe reads as empty until its writer comes, so poll() goes first. */
static bool await_input(int fd, uint64_t deadline)
{
    for (uint64_t now; (now = pgm_clock_read(CLOCK_MONOTONIC)) < deadline;) {
        struct pollfd input = { .fd = fd, .events = POLLIN };
        if (poll(&input, 1, (int)((deadline - now) / 1000 + 1)) > 0)
            return true;
    }
    return false;
}

static bool parse(pgm_key_file *file, int fd)
{
    vault *secrets = file->vault;
    const uint64_t deadline = pgm_clock_read(CLOCK_MONOTONIC) + PIPE_PATIENCE_US;
    pgm_key_parser_start(&file->parser, &secrets->next);
    for (;;) {
        if (file->is_pipe && !await_input(fd, deadline))
            return refuse(file, "it is a pipe, and nobody wrote to it and closed it within 10 s");
        const ssize_t length = read(fd, secrets->text, sizeof secrets->text);
        if (length == 0)
            return pgm_key_parser_end(&file->parser);
        if (length < 0 && errno != EINTR && !(file->is_pipe && errno == EAGAIN))
            return refuse(file, g_strerror(errno));
        if (length > 0 && !pgm_key_parser_feed(&file->parser, secrets->text, (size_t)length))
            return false;
    }
}

/* A byte at a time, so that no vector register keeps a key for a core dump to show. */
static bool copy_keys(pgm_keys *to, const pgm_keys *from)
{
    volatile uint8_t *bytes = (uint8_t *)to;
    uint8_t difference = 0;
    for (size_t i = 0; i < sizeof *to; i++) {
        const uint8_t byte = ((const uint8_t *)from)[i];
        difference |= bytes[i] ^ byte;
        bytes[i] = byte;
    }
    return difference != 0;
}

static bool read_pipe(pgm_key_file *file, int fd, struct stat *status)
{
    drained_pipe *known = pipes;
    while (known && (known->device != status->st_dev || known->inode != status->st_ino ||
                     memcmp(&known->written, &status->st_mtim, sizeof known->written) != 0))
        known = known->next;
    if (known) {
        copy_keys(&file->vault->next, &known->vault->keys);
        return true;
    }
    if (!parse(file, fd))
        return false;
    vault *copy = fstat(fd, status) == 0 ? new_vault(false) : NULL;
    if (!copy)
        return refuse(file, g_strerror(errno));
    copy_keys(&copy->keys, &file->vault->next);
    known = g_new(drained_pipe, 1);
    *known = (drained_pipe){ pipes, status->st_dev, status->st_ino, status->st_mtim, copy };
    pipes = known;
    return true;
}

/* Leaves the keys in the vault's `next`. */
static bool read_next(pgm_key_file *file, int fd, struct stat *status)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    if (fd < 0 || fstat(fd, status) != 0)
        return refuse(file, g_strerror(errno));
    if (S_ISREG(status->st_mode))
        return parse(file, fd);
    if (S_ISDIR(status->st_mode))
        return refuse(file, "it is a folder");
    if (!S_ISFIFO(status->st_mode))
        return refuse(file, "it is a device, not a file or a pipe");
    if (file->vault->keys.count > 0)
        return refuse(file, "it has become a pipe");
    file->is_pipe = true;
    pthread_once(&once, watch_for_fork);
    lock_pipes();
    const bool is_read = read_pipe(file, fd, status);
    unlock_pipes();
    return is_read;
}

/* Once for a file, although each of a thousand sockets may read it. */
static void warn_if_public(const pgm_key_file *file, const struct stat *status)
{
    static _Atomic uint64_t told_of;
    const uint64_t identity = (uint64_t)status->st_dev << 40 ^ status->st_ino;
    if (S_ISREG(status->st_mode) && status->st_mode & S_IROTH &&
        atomic_exchange(&told_of, identity) != identity)
        pgm_log_or_print(stderr, PGM_LOG_LEVEL_WARNING,
                         "every user of this host can read the key file %s; chmod o-r it",
                         file->path);
}

static pgm_key_news load(pgm_key_file *file)
{
    vault *secrets = file->vault;
    struct stat status = { 0 };
    const int fd = open(file->path, O_RDONLY | O_NONBLOCK | O_CLOEXEC | O_NOCTTY);
    pgm_key_news news = PGM_KEYS_UNREADABLE;
    if (read_next(file, fd, &status))
        news = copy_keys(&secrets->keys, &secrets->next) ? PGM_KEYS_CHANGED : PGM_KEYS_SAME;
    if (fd >= 0)
        close(fd);
    explicit_bzero(&secrets->next, sizeof secrets->next);
    explicit_bzero(secrets->text, sizeof secrets->text);
    if (news == PGM_KEYS_CHANGED)
        warn_if_public(file, &status);
    return news;
}

static bool looks_like_a_key(const char *path)
{
    return strspn(path, "0123456789abcdefABCDEF") >= PGM_KEY_SIZE;
}

pgm_key_file *pgm_key_file_open(const char *path, int domain, pgm_error_t **error)
{
    pgm_key_file *file = g_new0(pgm_key_file, 1);
    file->path = pgm_absolute_path(path);
    file->vault = new_vault(true);
    if (!file->vault)
        refuse(file, g_strerror(errno));
    else if (load(file) != PGM_KEYS_UNREADABLE)
        return file;

    /* libzmq takes PGM_ERROR_INVAL from a bind for a bug of its own. */
    const int code = domain == PGM_ERROR_DOMAIN_IF ? PGM_ERROR_INVAL : PGM_ERROR_FAILED;
    g_autofree char *shown = g_strescape(file->path, NULL);
    if (looks_like_a_key(path))
        pgm_set_error(error, domain, code,
                      "key-file takes the path of a file that holds the key, not the key itself");
    else
        pgm_set_error(error, domain, code, "cannot use the key file \"%s\": %s", shown,
                      file->parser.problem);
    pgm_key_file_close(file);
    return NULL;
}

void pgm_key_file_close(pgm_key_file *file)
{
    if (!file)
        return;
    if (file->vault) {
        explicit_bzero(file->vault, sizeof *file->vault);
        munmap(file->vault, sizeof *file->vault);
    }
    g_free(file->path);
    g_free(file);
}

const pgm_keys *pgm_key_file_keys(const pgm_key_file *file)
{
    return &file->vault->keys;
}

pgm_key_news pgm_key_file_review(pgm_key_file *file)
{
    if (file->is_pipe || file->vault->keys.count == 0)
        return PGM_KEYS_SAME;
    const pgm_key_news news = load(file);
    if (news == PGM_KEYS_UNREADABLE && !file->is_failing)
        pgm_log(PGM_LOG_LEVEL_WARNING, PGM_LOG_ROLE_CONFIGURATION,
                "the keys stay as they were, because the key file \"%s\" has gone bad: %s",
                file->path, file->parser.problem);
    else if (news == PGM_KEYS_CHANGED)
        pgm_log(PGM_LOG_LEVEL_NORMAL, PGM_LOG_ROLE_CONFIGURATION,
                "the key file \"%s\" has changed, and its %u key%s in force", file->path,
                file->vault->keys.count, file->vault->keys.count == 1 ? " is" : "s are");
    file->is_failing = news == PGM_KEYS_UNREADABLE;
    return news;
}
