#include "api/libpgm/caller.h"

#include <glib.h>
#include <link.h>
#include <stdint.h>
#include <string.h>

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

bool pgm_is_in_libzmq(const void *code)
{
    return dl_iterate_phdr(is_libzmq_around, (void *)code) != 0;
}
