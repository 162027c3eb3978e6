/* Brings a receiver's folder in line with one manifest.
 *
 *   survey     decides what each entry needs, and changes nothing
 *   stage      checks the space, and fills new files from what this host has already
 *   take_chunk for each that is still lacking
 *   install    once all have come: syncs, renames, links, deletes, and sets modes and times
 *
 * Until the last step, only PARTIAL_FOLDER is written to. An entry that fails is counted in the
 * outcome and skipped, and the rest go on. For one thread at a time. */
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
    uint8_t action;
    bool is_nursed; /* see nursery.c */
    bool has_stamp; /* which still holds */
};

struct update {
    const struct policy *policy;
    const struct manifest *manifest;
    bool is_dry_run;
    bool must_delete; /* the sender says so */
    atomic_bool is_cancelled;
    struct beneath beneath;
    struct beneath nursery; /* its root is ours, or -1 */
    struct index index;
    struct task *tasks;  /* for each entry */
    GPtrArray *extras;   /* paths to delete, those in a folder before the folder */
    GPtrArray *put_off;  /* chunks that have come, and are yet to be written */
    struct bits written; /* pieces */
    struct bits lacking; /* chunks */
    int partial;         /* that folder, or -1 */
    int fd;              /* the unfinished file that was written to last, or -1 */
    uint32_t open_entry;
    struct outcome outcome;
};

/* These must outlive the update. */
struct update *update_new(const struct policy *policy, const struct manifest *manifest, int root);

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

/* For a descriptor from O_PATH. */
bool change_mode(int fd, mode_t mode);

/* partial.c */

/* Where an entry waits to be put in place. The folder is borrowed, as from beneath_parent(). */
struct partial_place {
    int folder;
    char name[LONGEST_NAME + 1];
};

struct partial_place partial_place_of(struct update *update, uint32_t entry);
void partial_remove_all(struct update *update);
void partial_write_put_off(struct update *update);

/* Files of an earlier run that may be of use. */
struct leftovers {
    GArray *entries;
    uint64_t bytes;
};

/* nursery.c; all but the first return false with errno */

/* Sets is_nursed, and returns whether any entry is. */
bool nursery_plan(struct update *update);

/* Removes all that must not go into place. Adds the files that stay to `found`, if it is given. */
bool nursery_sweep(struct update *update, struct leftovers *found);
bool nursery_make_folders(struct update *update);
bool nursery_write(struct update *update, uint32_t entry, const uint8_t *data);
void nursery_close(struct update *update);
void nursery_remove(struct update *update);

/* extras.c */

void extras_find(struct update *update);
void extras_delete(struct update *update, const char *within);

#endif
