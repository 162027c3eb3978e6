/* Files, as a world hands them out: the host's, or a simulated disk in memory.
 *
 * Any thread may call, and every call may block. A result below 0 is minus an errno. */
#ifndef PGM_OS_DISK_H
#define PGM_OS_DISK_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/uio.h>

typedef struct pgm_disk pgm_disk;

typedef enum pgm_file_mode {
    PGM_FILE_READ,
    PGM_FILE_WRITE /* and read; makes the file if there is none */
} pgm_file_mode;

typedef void pgm_name_visitor(void *visitor, const char *name);

struct pgm_disk {
    /* Returns a handle for the calls that take a `file`. */
    int (*open)(pgm_disk *self, const char *path, pgm_file_mode mode);
    void (*close)(pgm_disk *self, int file);

    /* Returns how many bytes it read, which is fewer only at the end of the file. */
    int64_t (*read)(pgm_disk *self, int file, void *bytes, size_t length, uint64_t offset);

    /* Returns 0 if it wrote all. After a failure, a leading part may be in the file. What is
     * written outlives the process, but not a power cut until it is synced. */
    int (*write)(pgm_disk *self, int file, const struct iovec *pieces, size_t count,
                 uint64_t offset);
    int (*sync)(pgm_disk *self, int file);

    /* Optional, and only advice: starts to write out the file's first bytes, and frees the memory
     * that holds those which have been. */
    void (*uncache)(pgm_disk *self, int file, uint64_t length);

    int64_t (*size)(pgm_disk *self, int file);
    int (*truncate)(pgm_disk *self, int file, uint64_t size);

    /* Until the handle is closed or its process dies. -EWOULDBLOCK if another handle has it. */
    int (*lock)(pgm_disk *self, int file);

    /* With its parents, and durably. 0 if it is there already. */
    int (*make_folder)(pgm_disk *self, const char *folder);
    int (*list)(pgm_disk *self, const char *folder, pgm_name_visitor *visit, void *visitor);

    /* A name that is made, changed or removed outlives a power cut once its folder is synced. */
    int (*rename)(pgm_disk *self, const char *from, const char *to);
    int (*remove)(pgm_disk *self, const char *path);
    int (*sync_folder)(pgm_disk *self, const char *folder);

    /* Stays the same for only as long as no unsynced write beside this file can have been lost. It
     * changes when the host starts, and in a copy of the file. 0 if there is no telling. */
    uint64_t (*cache_life)(pgm_disk *self, int file);

    /* For identities. Never 0. */
    uint64_t (*random)(pgm_disk *self);

    /* A simulated disk's calls return at once. Its users let this much virtual time pass. */
    uint64_t latency_us;
};

extern pgm_disk pgm_host_disk;

#endif
