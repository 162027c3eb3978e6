/* GSIs that stand for this host. */
#include "os/interfaces.h"
#include "os/resolve.h"

#include <errno.h>
#include <glib.h>
#include <limits.h>
#include <pgm/gsi.h>
#include <sys/random.h>
#include <unistd.h>

static bool begin(const pgm_gsi_t *gsi, char name[HOST_NAME_MAX + 1], pgm_error_t **error)
{
    if (gsi && gethostname(name, HOST_NAME_MAX + 1) == 0)
        return true;
    pgm_set_error(error, PGM_ERROR_DOMAIN_IF, gsi ? pgm_error_from_errno(errno) : PGM_ERROR_INVAL,
                  "cannot make a GSI: %s", gsi ? g_strerror(errno) : "it has nowhere to go");
    return false;
}

bool pgm_gsi_create_from_hostname(pgm_gsi_t *gsi, pgm_error_t **error)
{
    char name[HOST_NAME_MAX + 1] = "";

    /* An empty name counts as its terminator. */
    return begin(gsi, name, error) &&
           pgm_gsi_create_from_data(gsi, (const uint8_t *)name, MAX(strlen(name), 1));
}

/* Debian gives every host's name the same loopback address, which would identify none. */
static bool find_address(const char *name, pgm_addr *address, pgm_error_t **error)
{
    pgm_interface interface;
    pgm_resolved resolved;

    (void)pgm_resolve_local(name, &resolved);
    for (size_t i = 0; i < resolved.count; i++) {
        *address = resolved.items[i];
        if (address->family == AF_INET && address->bytes[0] != 127)
            return true;
    }
    if (!pgm_interface_default(AF_INET, NULL, &interface, error))
        return false;
    *address = interface.address;
    return true;
}

bool pgm_gsi_create_from_addr(pgm_gsi_t *gsi, pgm_error_t **error)
{
    char name[HOST_NAME_MAX + 1];
    pgm_addr address;
    uint16_t random;

    if (!begin(gsi, name, error) || !find_address(name, &address, error))
        return false;
    /* GLib's generator would repeat itself in each child of a fork. */
    if (getrandom(&random, sizeof random, GRND_NONBLOCK) != sizeof random)
        random = (uint16_t)(g_get_real_time() ^ getpid());
    memcpy(gsi->identifier, address.bytes, 4);
    memcpy(gsi->identifier + 4, &random, sizeof random);
    return true;
}
