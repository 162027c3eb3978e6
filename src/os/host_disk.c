#include "base/hash_index.h"
#include "os/clock.h"
#include "os/disk.h"
#include "os/system.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <glib.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

static int result_of(int returned)
{
    return returned < 0 ? -errno : returned;
}

static int open_file(pgm_disk *self, const char *path, pgm_file_mode mode)
{
    (void)self;
    /* Without O_NONBLOCK, a pipe in a file's place would hold the caller for ever. */
    const int access = mode == PGM_FILE_WRITE ? O_RDWR | O_CREAT : O_RDONLY;
    return result_of(open(path, access | O_CLOEXEC | O_NONBLOCK | O_NOCTTY, 0666));
}

static void close_file(pgm_disk *self, int file)
{
    (void)self;
    close(file);
}

static int64_t read_file(pgm_disk *self, int file, void *bytes, size_t length, uint64_t offset)
{
    (void)self;
    size_t done = 0;
    while (done < length) {
        const ssize_t step =
            pread(file, (char *)bytes + done, length - done, (off_t)(offset + done));
        if (step == 0)
            break;
        if (step < 0 && errno != EINTR)
            return -errno;
        done += step > 0 ? (size_t)step : 0;
    }
    return (int64_t)done;
}

static int write_file(pgm_disk *self, int file, const struct iovec *pieces, size_t count,
                      uint64_t offset)
{
    (void)self;
    for (size_t begun = 0; count > 0;) {
        const ssize_t step = begun == 0 ? pwritev(file, pieces, (int)count, (off_t)offset)
                                        : pwrite(file, (const char *)pieces->iov_base + begun,
                                                 pieces->iov_len - begun, (off_t)offset);
        if (step < 0 && errno == EINTR)
            continue;
        if (step < 0)
            return -errno;
        offset += (size_t)step;
        for (begun += (size_t)step; count > 0 && begun >= pieces->iov_len; count--)
            begun -= pieces++->iov_len;
    }
    return 0;
}

static int sync_file(pgm_disk *self, int file)
{
    (void)self;
    return result_of(fdatasync(file));
}

static void uncache(pgm_disk *self, int file, uint64_t length)
{
    (void)self;
    if (length > 0)
        (void)posix_fadvise(file, 0, (off_t)length, POSIX_FADV_DONTNEED);
}

static int64_t size_of_file(pgm_disk *self, int file)
{
    (void)self;
    struct stat status;
    return fstat(file, &status) == 0 ? status.st_size : -errno;
}

static int truncate_file(pgm_disk *self, int file, uint64_t size)
{
    (void)self;
    return result_of(ftruncate(file, (off_t)size));
}

static int lock_file(pgm_disk *self, int file)
{
    (void)self;
    return result_of(flock(file, LOCK_EX | LOCK_NB));
}

static int sync_folder(pgm_disk *self, const char *folder)
{
    (void)self;
    int fd = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (fd < 0)
        return -errno;
    /* EINVAL: this file system has no such thing. */
    const int result = fsync(fd) == 0 || errno == EINVAL ? 0 : -errno;
    close(fd);
    return result;
}

static int make_folder(pgm_disk *self, const char *folder)
{
    g_autofree char *path = g_strconcat(folder, "/", NULL);
    for (char *slash = path; (slash = strchr(slash + 1, '/'));) {
        *slash = '\0';
        struct stat status;
        if (stat(path, &status) != 0) {
            if (mkdir(path, 0777) != 0 && errno != EEXIST)
                return -errno;
            g_autofree char *parent = g_path_get_dirname(path);
            const int result = sync_folder(self, parent);
            if (result < 0 && result != -EACCES)
                return result;
        } else if (!S_ISDIR(status.st_mode)) {
            return -ENOTDIR;
        }
        *slash = '/';
    }
    return 0;
}

static int list_folder(pgm_disk *self, const char *folder, pgm_name_visitor *visit, void *visitor)
{
    (void)self;
    DIR *listing = opendir(folder);
    if (!listing)
        return -errno;
    errno = 0;
    for (const struct dirent *entry; (entry = readdir(listing)); errno = 0)
        visit(visitor, entry->d_name);
    const int result = -errno;
    closedir(listing);
    return result;
}

static int rename_file(pgm_disk *self, const char *from, const char *to)
{
    (void)self;
    return result_of(rename(from, to));
}

static int remove_file(pgm_disk *self, const char *path)
{
    (void)self;
    return result_of(unlink(path));
}

static uint64_t cache_life(pgm_disk *self, int file)
{
    (void)self;
    struct stat status;
    if (pgm_clock_host() == 0 || fstat(file, &status) != 0)
        return 0;
    const uint64_t life[] = { status.st_dev, status.st_ino, pgm_clock_host() };
    return pgm_keyed_hash(0, life, sizeof life) | 1;
}

static uint64_t draw(pgm_disk *self)
{
    (void)self;
    uint64_t number = 0;
    while (number == 0)
        number = pgm_random_seed();
    return number;
}

pgm_disk pgm_host_disk = { .open = open_file,
                           .close = close_file,
                           .read = read_file,
                           .write = write_file,
                           .sync = sync_file,
                           .uncache = uncache,
                           .size = size_of_file,
                           .truncate = truncate_file,
                           .lock = lock_file,
                           .make_folder = make_folder,
                           .list = list_folder,
                           .rename = rename_file,
                           .remove = remove_file,
                           .sync_folder = sync_folder,
                           .cache_life = cache_life,
                           .random = draw };
