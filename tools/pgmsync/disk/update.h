/* Brings a receiver's folder in line with one manifest.
 *
 *   survey     decides what each entry needs, and changes nothing
 *   stage      checks the space, and fills new files from what this host has already
 *   take_chunk for each that is still lacking
 *   install    once all have come: syncs, renames, links, deletes, and sets modes and times
 *
 * Until the last step, only each PARTIAL_FOLDER is written to. An entry that fails is counted in
 * the outcome and skipped, and the rest go on. For one thread at a time. */
#ifndef PGMSYNC_UPDATE_H
#define PGMSYNC_UPDATE_H

#include "index.h"
#include "logic/manifest.h"
#include "logic/messages.h"

/* What the receiver's user allows. */
struct policy {
    const GPtrArray *patterns; /* neither written nor deleted */
    bool deletes;
    bool sets_owners;
    bool allows_outside_links;
};

/* A folder's time moves with what is in it, so setting only that does not count as a change. */
enum action { ACTION_SKIP, ACTION_KEEP, ACTION_RETIME, ACTION_RETOUCH, ACTION_MAKE };

struct task {
    union {
        struct digest name; /* of its unfinished file, unless it is nursed */
        struct stamp stamp;
    };
    uint32_t missing; /* pieces */
    uint32_t volume;  /* that it is made in */
    uint8_t action;
    bool is_nursed; /* see nursery.c */
    bool has_stamp; /* which still holds */
};

/* A part of the folder within which files can be renamed and linked. The first is the root's, and
 * each mount that the manifest names as a folder begins another. */
struct volume {
    const char *top;
    dev_t device;
    bool has_partial;
    uint64_t held_bytes; /* by files of an earlier run that may be of use */
    uint64_t held_files;
};

#define VOLUME(update, index) (&g_array_index((update)->volumes, struct volume, index))

struct update {
    const struct policy *policy;
    struct manifest *manifest;
    bool is_dry_run;
    bool must_delete; /* the sender says so */
    atomic_bool is_cancelled;
    struct beneath beneath;
    struct beneath nursery; /* of the open volume; its root is ours, or -1 */
    struct index index;
    struct task *tasks;  /* for each entry */
    GPtrArray *extras;   /* paths to delete, those in a folder before the folder */
    GPtrArray *put_off;  /* chunks that have come, and are yet to be written */
    struct bits written; /* pieces */
    struct bits lacking; /* chunks */
    GHashTable *mounts;  /* see mounts.h */
    GArray *volumes;
    GArray *leftovers; /* the entries that have a file from an earlier run */
    GArray *opened;    /* see update_open_up() */
    uint32_t open_volume;
    int partial; /* that volume's, or -1 */
    int fd;      /* the unfinished file that was written to last, or -1 */
    uint32_t open_entry;
    struct outcome outcome;
};

/* These must outlive the update. Hard links that cannot be made become files in the manifest. */
struct update *update_new(const struct policy *policy, struct manifest *manifest, int root);

/* Leaves any unfinished files for the next time. */
void update_free(struct update *update);

/* `folder` is the canonical path of the root. */
void update_survey(struct update *update, const char *folder);

/* False if nothing can be stored. Otherwise sets `lacking`, and the outcome's needed_bytes. */
bool update_stage(struct update *update);

/* `data` has been verified, or is NULL if the chunk is not to be had. */
void update_take_chunk(struct update *update, uint32_t chunk, const uint8_t *data);

void update_install(struct update *update);

/* ---- For the steps themselves ---- */

/* Counts a failure and tells the user. With an entry other than NONE, skips that and names it. */
void update_fail(struct update *update, uint32_t entry, const char *format, ...)
    G_GNUC_PRINTF(3, 4);

bool update_has_attributes(const struct update *update, const struct entry *entry,
                           const struct stat *status);

/* Of a regular file. False with errno. */
bool update_set_attributes(const struct update *update, const struct entry *entry, int fd);

/* Lets this user write to a folder that an earlier transfer made read-only. */
void update_open_up(struct update *update, const char *folder);

/* Gives back the modes of those that will not get one from the manifest. */
void update_close_up(struct update *update);

bool update_is_mounted(const struct update *update, const char *path, const struct stat *status,
                       dev_t outer_device);

/* For a descriptor from O_PATH. */
bool change_mode(int fd, mode_t mode);

/* volumes.c */

uint32_t volume_add(struct update *update, const char *top, dev_t device);

/* Within the root. Free it with g_free(). */
char *volume_partial_path(const struct volume *volume);

/* Opens its `partial`, and its nursery if it has one. False with errno. */
bool volume_enter(struct update *update, uint32_t index);
void volume_leave(struct update *update);

/* Finds each PARTIAL_FOLDER, and makes those that are needed. False if nothing can be stored. */
bool volumes_prepare(struct update *update);
bool volumes_have_partial(const struct update *update);

/* Enters each that has one, until a visit fails. False with errno. */
bool volumes_visit(struct update *update, bool (*visit)(struct update *update));

/* Removes each PARTIAL_FOLDER, or only those that are empty. */
void volumes_clean(struct update *update, bool keeps_files);

/* space.c; counts a failure for each file system that is short */

bool space_is_enough(struct update *update);

/* partial.c */

/* Where an entry waits to be put in place. The folder is borrowed, as from beneath_parent(). */
struct partial_place {
    int folder;
    char name[LONGEST_NAME + 1];
};

struct partial_place partial_place_of(struct update *update, uint32_t entry);
void partial_write_put_off(struct update *update);

/* Notes a file of an earlier run, in the open volume, that may be of use. */
void partial_add_leftover(struct update *update, uint32_t entry, const struct stat *file);

/* nursery.c; functions that return a bool set errno */

/* Sets is_nursed. */
void nursery_plan(struct update *update);

/* Of the open volume. A sweep removes what must not go into place, and notes the other files. */
bool nursery_open(struct update *update);
bool nursery_sweep(struct update *update);
void nursery_remove(struct update *update);

bool nursery_make_folders(struct update *update);
bool nursery_write(struct update *update, uint32_t entry, const uint8_t *data);

/* extras.c */

void extras_find(struct update *update);
void extras_delete(struct update *update, const char *within);

#endif
