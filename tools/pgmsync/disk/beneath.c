#include "beneath.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

void beneath_init(struct beneath *beneath, int root)
{
    beneath->root = root;
    beneath->depth = 0;
}

void close_if_open(int *fd)
{
    const int error = errno;
    if (*fd >= 0)
        (void)close(*fd);
    *fd = -1;
    errno = error;
}

void beneath_forget(struct beneath *beneath)
{
    while (beneath->depth > 0)
        close_if_open(&beneath->open[--beneath->depth].fd);
}

static struct open_folder deepest(const struct beneath *beneath)
{
    return beneath->depth > 0 ? beneath->open[beneath->depth - 1]
                              : (struct open_folder){ .fd = beneath->root };
}

static bool go_down(struct beneath *beneath, const char *path)
{
    const struct open_folder from = deepest(beneath);
    const size_t start = from.length + (from.length > 0);
    const size_t end = start + strcspn(path + start, "/");
    memcpy(beneath->path + from.length, path + from.length, end - from.length);
    beneath->path[end] = '\0';
    const int fd =
        openat(from.fd, beneath->path + start, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (fd < 0)
        return false;
    if (beneath->depth == G_N_ELEMENTS(beneath->open))
        close_if_open(&beneath->open[--beneath->depth].fd);
    beneath->open[beneath->depth++] = (struct open_folder){ fd, end };
    return true;
}

int beneath_parent(struct beneath *beneath, const char *path)
{
    const size_t wanted = path_folder_length(path);
    if (wanted > LONGEST_PATH) {
        errno = ENAMETOOLONG;
        return -1;
    }
    for (size_t length; (length = deepest(beneath).length) > 0;) {
        if (length <= wanted && path[length] == '/' && memcmp(beneath->path, path, length) == 0)
            break;
        close_if_open(&beneath->open[--beneath->depth].fd);
    }
    while (deepest(beneath).length < wanted) {
        if (!go_down(beneath, path))
            return -1;
    }
    return deepest(beneath).fd;
}

static const char *last_name(const char *path)
{
    return path[0] != '\0' ? path_name(path) : ".";
}

bool beneath_stat(struct beneath *beneath, const char *path, struct stat *status)
{
    const int parent = beneath_parent(beneath, path);
    return parent >= 0 && fstatat(parent, last_name(path), status, AT_SYMLINK_NOFOLLOW) == 0;
}

int beneath_open(struct beneath *beneath, const char *path, int flags)
{
    const int parent = beneath_parent(beneath, path);
    return parent < 0 ? -1 : openat(parent, last_name(path), flags | O_NOFOLLOW | O_CLOEXEC);
}

int beneath_open_file(struct beneath *beneath, const char *path)
{
    struct stat status;
    int fd = beneath_open(beneath, path, O_RDONLY | O_NONBLOCK | O_NOCTTY);
    if (fd >= 0 && (fstat(fd, &status) != 0 || !S_ISREG(status.st_mode))) {
        close_if_open(&fd);
        errno = ENOENT;
    }
    return fd;
}

static gint by_name(gconstpointer one, gconstpointer other)
{
    return strcmp(*(const char *const *)one, *(const char *const *)other);
}

GPtrArray *beneath_list(struct beneath *beneath, const char *path)
{
    int fd = beneath_open(beneath, path, O_RDONLY | O_DIRECTORY);
    DIR *folder = fd >= 0 ? fdopendir(fd) : NULL;
    if (folder == NULL) {
        close_if_open(&fd);
        return NULL;
    }
    GPtrArray *names = g_ptr_array_new_with_free_func(g_free);
    for (const struct dirent *item; errno = 0, (item = readdir(folder)) != NULL;) {
        if (strcmp(item->d_name, ".") != 0 && strcmp(item->d_name, "..") != 0)
            g_ptr_array_add(names, g_strdup(item->d_name));
    }
    const int error = errno;
    (void)closedir(folder);
    g_ptr_array_sort(names, by_name);
    if (error != 0)
        g_clear_pointer(&names, g_ptr_array_unref);
    errno = error;
    return names;
}

char *path_join(const char *folder, const char *name)
{
    return g_strconcat(folder, folder[0] != '\0' ? "/" : "", name, NULL);
}

bool read_exactly(int fd, void *data, size_t length, uint64_t offset)
{
    for (size_t done = 0; done < length;) {
        const ssize_t more = pread(fd, (char *)data + done, length - done, (off_t)(offset + done));
        if (more == 0)
            errno = ENODATA;
        if (more <= 0 && errno != EINTR)
            return false;
        done += (size_t)MAX(more, 0);
    }
    return true;
}

bool write_exactly(int fd, const void *data, size_t length, uint64_t offset)
{
    for (size_t done = 0; done < length;) {
        const ssize_t more =
            pwrite(fd, (const char *)data + done, length - done, (off_t)(offset + done));
        if (more < 0 && errno != EINTR)
            return false;
        done += (size_t)MAX(more, 0);
    }
    return true;
}
