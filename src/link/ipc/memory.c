#include "link/ipc/memory.h"

#include "base/kernel_abi.h"
#include "os/system.h"

#include <errno.h>
#include <linux/magic.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

enum { FIXED_SIZE = F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL };

static bool map(pgm_ipc_memory *memory, int fd, size_t size, bool is_to_write)
{
    void *bytes = mmap(NULL, size, PROT_READ | (is_to_write ? PROT_WRITE : 0),
                       MAP_SHARED | MAP_POPULATE, fd, 0);
    if (bytes == MAP_FAILED)
        return false;
    (void)madvise(bytes, size, MADV_DONTFORK);
    *memory = (pgm_ipc_memory){ bytes, size };
    return true;
}

/* Linux before 5.1 has no seal that spares the first writer. There, others get a descriptor that
 * only reads, of a file that they may not open again. */
static bool forbid_writing(int *fd)
{
    if (fcntl(*fd, F_ADD_SEALS, FIXED_SIZE | F_SEAL_FUTURE_WRITE) == 0)
        return true;
    char path[40];
    (void)snprintf(path, sizeof path, "/proc/self/fd/%d", *fd);
    const int reading = fcntl(*fd, F_ADD_SEALS, FIXED_SIZE) == 0 && fchmod(*fd, S_IRUSR) == 0
                            ? open(path, O_RDONLY | O_CLOEXEC)
                            : -1;
    pgm_close_descriptor(fd);
    *fd = reading;
    return reading >= 0;
}

static bool allocate(int fd, size_t size)
{
    int result;
    while ((result = fallocate(fd, 0, 0, (off_t)size)) != 0 && errno == EINTR)
        continue;
    return result == 0;
}

int pgm_ipc_memory_create(pgm_ipc_memory *memory, size_t size, bool may_others_write)
{
    *memory = (pgm_ipc_memory){ 0 };
    int fd = memfd_create(may_others_write ? "pgmcast-reader" : "pgmcast-ring",
                          MFD_CLOEXEC | MFD_ALLOW_SEALING);
    if (fd >= 0 && allocate(fd, size) && map(memory, fd, size, true) &&
        (may_others_write ? fcntl(fd, F_ADD_SEALS, FIXED_SIZE) == 0 : forbid_writing(&fd)))
        return fd;
    pgm_ipc_memory_unmap(memory);
    pgm_close_descriptor(&fd);
    return -1;
}

/* A file that shrinks, or a hole in huge pages, would raise SIGBUS. */
bool pgm_ipc_memory_map(pgm_ipc_memory *memory, int fd, size_t largest, bool is_to_write)
{
    const int seals = fcntl(fd, F_GET_SEALS);
    struct stat file;
    struct statfs system;
    if (seals >= 0 && seals & F_SEAL_SHRINK && fstat(fd, &file) == 0 && file.st_size > 0 &&
        (uint64_t)file.st_size <= largest && fstatfs(fd, &system) == 0 &&
        system.f_type == TMPFS_MAGIC)
        return map(memory, fd, (size_t)file.st_size, is_to_write);
    errno = EPROTO;
    return false;
}

void pgm_ipc_memory_unmap(pgm_ipc_memory *memory)
{
    const int reason = errno;
    if (memory->bytes)
        (void)munmap(memory->bytes, memory->size);
    memory->bytes = NULL;
    errno = reason;
}
