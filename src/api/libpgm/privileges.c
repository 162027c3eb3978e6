#include "base/log.h"

#include <errno.h>
#include <glib.h>
#include <grp.h>
#include <pgm/engine.h>
#include <unistd.h>

enum { NOBODY = 65534 };

static void check(int result, const char *what)
{
    if (result != 0)
        pgm_log(PGM_LOG_LEVEL_ERROR, PGM_LOG_ROLE_CONFIGURATION, "cannot give up %s: %s", what,
                g_strerror(errno));
}

void pgm_drop_superuser(void)
{
    if (getuid() != 0 && geteuid() != 0)
        return;
    /* The user goes last, because only root may change groups. */
    check(setgroups(0, NULL), "supplementary groups");
    check(setresgid(NOBODY, NOBODY, NOBODY), "the root group");
    check(setresuid(NOBODY, NOBODY, NOBODY), "the root user");
}
