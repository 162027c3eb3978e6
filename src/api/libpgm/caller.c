#include "api/libpgm/caller.h"

#include "api/libpgm/habits.h"

#include <glib.h>
#include <link.h>
#include <stdint.h>
#include <string.h>
#include <sys/prctl.h>

enum { THREAD_NAME_SIZE = 16 };

static int is_libzmq_around(struct dl_phdr_info *object, size_t size, void *code)
{
    (void)size;
    const char *slash = strrchr(object->dlpi_name, '/');
    if (!g_str_has_prefix(slash ? slash + 1 : object->dlpi_name, "libzmq"))
        return false;
    for (unsigned i = 0; i < object->dlpi_phnum; i++) {
        const uintptr_t start = object->dlpi_addr + object->dlpi_phdr[i].p_vaddr;
        if (object->dlpi_phdr[i].p_type == PT_LOAD &&
            (uintptr_t)code - start < object->dlpi_phdr[i].p_memsz)
            return true;
    }
    return false;
}

/* libzmq opens its sockets in threads of its own, which it names, and which run no other code. That
 * tells a copy that is linked into a program. */
static bool is_libzmq_thread(void)
{
    char name[THREAD_NAME_SIZE] = "";
    return prctl(PR_GET_NAME, name) == 0 &&
           (strstr(name, "ZMQbg") || strcmp(name, "ZMQ background") == 0);
}

pgm_habits pgm_habits_of_caller(const void *code)
{
    return is_libzmq_thread() || dl_iterate_phdr(is_libzmq_around, (void *)code) != 0
               ? pgm_libzmq_habits()
               : pgm_libpgm_habits;
}
