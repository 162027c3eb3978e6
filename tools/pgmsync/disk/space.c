/* Whether each file system has room for its new files beside the old ones. */
#include "update.h"

#include "tool.h"

#include <fcntl.h>
#include <sys/statvfs.h>

struct need {
    struct statvfs disk;   /* zeros if it does not tell */
    uint32_t counted_with; /* the first volume on the same file system */
    uint64_t bytes;
    uint64_t files;
    uint64_t held_bytes;
    uint64_t held_files;
};

static void look_at_disk(struct update *update, uint32_t index, struct need *needs)
{
    const struct volume *volume = VOLUME(update, index);
    struct need *need = &needs[index];
    while (VOLUME(update, need->counted_with)->device != volume->device)
        need->counted_with++;
    needs[need->counted_with].held_bytes += volume->held_bytes;
    needs[need->counted_with].held_files += volume->held_files;
    int fd = beneath_open(&update->beneath, volume->top, O_PATH | O_DIRECTORY);
    if (fd < 0 || fstatvfs(fd, &need->disk) != 0)
        need->disk = (struct statvfs){ 0 };
    close_if_open(&fd);
}

static void add_entry(const struct manifest *manifest, const struct entry *entry, struct need *need)
{
    const uint64_t block = need->disk.f_frsize;
    if (need->disk.f_blocks == 0 || block == 0)
        return;
    uint64_t bytes = entry->kind == KIND_FOLDER;
    for (uint32_t at = entry->first_piece; at < entry->first_piece + entry->piece_count; at++)
        bytes += PIECE(manifest, at)->chunk != NONE ? PIECE(manifest, at)->length : 0;
    need->bytes += (bytes + block - 1) / block * block;
    need->files++;
}

static bool is_met(struct update *update, const char *top, const struct need *need)
{
    const struct statvfs *disk = &need->disk;
    const uint64_t bytes = need->bytes - MIN(need->bytes, need->held_bytes);
    const uint64_t files = need->files - MIN(need->files, need->held_files);
    const uint64_t free_bytes = (uint64_t)disk->f_bavail * disk->f_frsize;
    const char *in = top[0] != '\0' ? " in " : "";
    if (bytes > free_bytes)
        update_fail(update, NONE,
                    "there is not enough space%s%s: the new files need %s, and %s is free", in, top,
                    tool_size(bytes).text, tool_size(free_bytes).text);
    else if (disk->f_files > 0 && files > disk->f_favail)
        update_fail(update, NONE,
                    "there is not enough space%s%s: %ju inodes are needed, and %ju are free", in,
                    top, (uintmax_t)files, (uintmax_t)disk->f_favail);
    else
        return true;
    return false;
}

bool space_is_enough(struct update *update)
{
    const struct manifest *manifest = update->manifest;
    g_autofree struct need *needs = g_new0(struct need, update->volumes->len);
    for (uint32_t i = 0; i < update->volumes->len; i++)
        look_at_disk(update, i, needs);
    for (uint32_t i = 1; i < manifest->entries->len; i++) {
        const struct task *task = &update->tasks[i];
        if (task->action == ACTION_MAKE && ENTRY(manifest, i)->kind != KIND_HARD_LINK)
            add_entry(manifest, ENTRY(manifest, i), &needs[needs[task->volume].counted_with]);
    }
    bool is_enough = true;
    for (uint32_t i = 0; i < update->volumes->len; i++)
        is_enough &= is_met(update, VOLUME(update, i)->top, &needs[i]);
    return is_enough;
}
