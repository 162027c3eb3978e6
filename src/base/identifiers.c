/* GSIs and TSIs. */
#include "base/log.h"

#include <arpa/inet.h>
#include <glib.h>
#include <pgm/tsi.h>
#include <string.h>

bool pgm_gsi_create_from_data(pgm_gsi_t *gsi, const uint8_t *data, size_t length)
{
    uint8_t digest[16];
    gsize digest_size = sizeof digest;

    if (!gsi || !data || !length || length > G_MAXSSIZE)
        return pgm_fail("a GSI needs somewhere to go, and at least one byte to be made from");
    g_autoptr(GChecksum) md5 = g_checksum_new(G_CHECKSUM_MD5);
    g_checksum_update(md5, data, (gssize)length);
    g_checksum_get_digest(md5, digest, &digest_size);
    memcpy(gsi->identifier, digest + sizeof digest - sizeof *gsi, sizeof *gsi);
    return true;
}

bool pgm_gsi_create_from_string(pgm_gsi_t *gsi, const char *text, ssize_t length)
{
    return pgm_gsi_create_from_data(gsi, (const uint8_t *)text,
                                    text && length < 0 ? strlen(text) : (size_t)length);
}

int pgm_gsi_print_r(const pgm_gsi_t *gsi, char *text, size_t size)
{
    if (!gsi || !text || !size)
        return -1;
    const uint8_t *id = gsi->identifier;
    return snprintf(text, size, "%u.%u.%u.%u.%u.%u", id[0], id[1], id[2], id[3], id[4], id[5]);
}

char *pgm_gsi_print(const pgm_gsi_t *gsi)
{
    static _Thread_local char text[PGM_GSISTRLEN];

    return pgm_gsi_print_r(gsi, text, sizeof text) < 0 ? NULL : text;
}

bool pgm_gsi_equal(const void *a, const void *b)
{
    return a && b && memcmp(a, b, sizeof(pgm_gsi_t)) == 0;
}

int pgm_tsi_print_r(const pgm_tsi_t *tsi, char *text, size_t size)
{
    char gsi[PGM_GSISTRLEN];

    if (!tsi || !text || !size)
        return -1;
    pgm_gsi_print_r(&tsi->gsi, gsi, sizeof gsi);
    return snprintf(text, size, "%s.%u", gsi, ntohs(tsi->sport));
}

char *pgm_tsi_print(const pgm_tsi_t *tsi)
{
    static _Thread_local char text[PGM_TSISTRLEN];

    return pgm_tsi_print_r(tsi, text, sizeof text) < 0 ? NULL : text;
}

bool pgm_tsi_equal(const void *a, const void *b)
{
    return a && b && memcmp(a, b, sizeof(pgm_tsi_t)) == 0;
}
