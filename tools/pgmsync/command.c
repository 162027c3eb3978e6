/* The command that a receiver runs after a transfer. Nothing from the network is in its text. */
#include "pgmsync.h"

#include <errno.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

/* A file with the changed paths, each ended by a NUL. */
static int list_changes(const struct update *update)
{
    g_autoptr(GByteArray) list = g_byte_array_new();
    for (uint32_t i = 0; i < update->manifest->entries->len; i++) {
        const char *path = ENTRY(update->manifest, i)->path;
        if (update->tasks[i].action < ACTION_RETOUCH)
            continue;
        /* So that no name passes for an option. */
        put_bytes(list, "./", 2);
        put_bytes(list, path, strlen(path) + 1);
    }
    int fd = memfd_create("changes", MFD_CLOEXEC);
    if (fd >= 0 && !write_exactly(fd, list->data, list->len, 0))
        close_if_open(&fd);
    return fd;
}

static void take_as_input(gpointer fd)
{
    (void)dup2(*(const int *)fd, STDIN_FILENO);
}

static char **with_count(char **environment, const char *name, uint32_t count)
{
    g_autofree char *text = g_strdup_printf("%u", count);
    return g_environ_setenv(environment, name, text, TRUE);
}

void run_command(const char *command, const char *folder, struct update *update)
{
    char *arguments[] = { "/bin/sh", "-c", (char *)command, NULL };
    g_auto(GStrv) environment = g_environ_setenv(g_get_environ(), "PGMSYNC_FOLDER", folder, TRUE);
    environment = with_count(environment, "PGMSYNC_CHANGED", update->outcome.changed);
    environment = with_count(environment, "PGMSYNC_DELETED", update->outcome.deleted);
    g_autoptr(GError) error = NULL;
    int status = 0;
    int input = list_changes(update);
    if (input < 0 || !g_spawn_sync(folder, arguments, environment, G_SPAWN_CHILD_INHERITS_STDIN,
                                   take_as_input, &input, NULL, NULL, &status, &error))
        update_fail(update, NONE, "the files are stored, but the command cannot be run: %s",
                    error != NULL ? error->message : g_strerror(errno));
    else if (WIFSIGNALED(status))
        update_fail(update, NONE, "the files are stored, but the command was ended by signal %d",
                    WTERMSIG(status));
    else if (WEXITSTATUS(status) != 0)
        update_fail(update, NONE, "the files are stored, but the command failed with status %d",
                    WEXITSTATUS(status));
    close_if_open(&input);
}
