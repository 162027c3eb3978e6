/* Giving up root and capabilities. */
#include "tool.h"

#include <errno.h>
#include <grp.h>
#include <linux/capability.h>
#include <pwd.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { OVERFLOW_ID = 65534 };

static bool keeps_user;

void tool_keep_user(void)
{
    keeps_user = true;
}

static bool id_from_environment(const char *name, unsigned *id)
{
    const char *text = g_getenv(name);
    guint64 value = 0;
    if (text == NULL || !g_ascii_string_to_unsigned(text, 10, 1, G_MAXUINT32 - 1, &value, NULL))
        return false;
    *id = (unsigned)value;
    return true;
}

static void choose_user(uid_t *uid, gid_t *gid)
{
    *uid = getuid();
    *gid = getgid();
    if (*uid != 0 || keeps_user)
        return;
    const struct passwd *nobody = getpwnam("nobody");
    *uid = nobody != NULL ? nobody->pw_uid : OVERFLOW_ID;
    *gid = nobody != NULL ? nobody->pw_gid : OVERFLOW_ID;
    if (id_from_environment("SUDO_UID", uid))
        (void)id_from_environment("SUDO_GID", gid);
}

/* EINVAL: the user namespace does not map the id. EPERM: a container withholds the right. */
static void check_change(int result, const char *what)
{
    if (result != 0 && errno != EINVAL && errno != EPERM)
        tool_fail("cannot give up %s: %s", what, g_strerror(errno));
}

static void drop_capabilities(void)
{
    struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
    struct __user_cap_data_struct none[_LINUX_CAPABILITY_U32S_3] = { { 0 } };
    /* Without no_new_privs, user 0 would get them all back from its next exec. */
    if (syscall(SYS_capset, &header, none) != 0 || prctl(PR_SET_NO_NEW_PRIVS, 1L, 0L, 0L, 0L) != 0)
        tool_fail("cannot give up capabilities: %s", g_strerror(errno));
}

void tool_drop_privileges(void)
{
    uid_t uid = 0;
    gid_t gid = 0;
    int parent_death_signal = 0;
    choose_user(&uid, &gid);
    (void)prctl(PR_GET_PDEATHSIG, &parent_death_signal);

    if (getuid() == 0)
        check_change(setgroups(0, NULL), "root's groups");
    check_change(setresgid(gid, gid, gid), "the privileged group");
    check_change(setresuid(uid, uid, uid), "the privileged user");
    drop_capabilities();

    /* A change of user clears this setting, which a supervisor may rely on. */
    (void)prctl(PR_SET_PDEATHSIG, (long)parent_death_signal);
}
