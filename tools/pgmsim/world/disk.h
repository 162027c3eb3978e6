/* A disk in memory, which can fill up, fail and lose its power. It needs no world. One thread. */
#ifndef PGMSIM_DISK_H
#define PGMSIM_DISK_H

#include "os/disk.h"

#include <glib.h>

/* Change any field at any time. */
typedef struct sim_disk {
    pgm_disk calls;
    uint64_t capacity; /* bytes; 0 for no limit */
    int write_error;   /* an errno for each write, or 0 */
    int sync_error;

    /* Reads of these bytes of that file fail with EIO. */
    const char *bad_path;
    uint64_t bad_offset;
    uint64_t bad_length;

    /* While it is set, every call but close fails and changes nothing. So a program that closes its
     * files meanwhile leaves them as its death would. */
    bool is_frozen;
    uint64_t freezes_in; /* so many more changes, the last of them perhaps in part; 0 for never */

    uint64_t bytes_read;
    uint64_t syncs;
} sim_disk;

sim_disk *sim_disk_new(uint64_t seed);
void sim_disk_free(sim_disk *disk);

/* Of what was not synced, drops all, a tail or any sectors, and any changes of names. Handles that
 * are open fail from then on, and hold no lock. Thaws the disk. */
void sim_disk_cut_power(sim_disk *disk);

/* A file's bytes, to look at or to damage; NULL if there is no such file. */
GByteArray *sim_disk_file(sim_disk *disk, const char *path);

#endif
