/* The endpoint's key file, and whether it fits the packets that a survey has seen. */
#include "os/key_file.h"
#include "seal/keyring.h"
#include "survey.h"
#include "tool.h"

#include <pgm/ext.h>
#include <sys/stat.h>

static void check_mode(patient *self)
{
    g_autofree char *quoted = g_shell_quote(self->config.key_file);
    struct stat status;

    if (stat(self->config.key_file, &status) != 0 || !S_ISREG(status.st_mode) ||
        !(status.st_mode & S_IROTH))
        return;
    finding *found = finding_add(self->findings, SEVERITY_WARNING, "key-file-public",
                                 "Every user of this host can read the key file");
    finding_cause(found, "Whoever has the key can read the stream and pose as its source.");
    finding_fix(found, "chmod o-r %s", quoted);
}

void check_key_file(patient *self)
{
    if (self->config.key_file[0] == '\0')
        return;
    check_mode(self);
    self->key_file = pgm_key_file_open(self->config.key_file, PGM_ERROR_DOMAIN_SOCKET, NULL);
    if (self->key_file) {
        const uint32_t count = pgm_key_file_keys(self->key_file)->count;
        finding_add(self->findings, SEVERITY_OK, "key-file", "The key file holds %u key%s", count,
                    count == 1 ? "" : "s");
        return;
    }
    finding *found = finding_add(self->findings, SEVERITY_PROBLEM, "key-file-bad",
                                 "A socket with this key-file would not open");
    finding_cause(found, "It %s.", pgm_last_error());
    finding_fix(found, "# copy the stream's key file here; for a new stream: "
                       "(umask 077; openssl rand -hex 32 > FILE)");
}

static finding *add_unless_known(patient *self, const char *id, const sighting *seen,
                                 const char *what)
{
    return findings_find(self->findings, id)
               ? NULL
               : finding_add(self->findings, SEVERITY_PROBLEM, id, "The stream from %s %s",
                             address_text(&seen->sender).text, what);
}

static bool has_key_for(const patient *self, const pgm_sealed *header)
{
    pgm_keyring *ring = pgm_keyring_new(pgm_key_file_keys(self->key_file), 0);
    const bool has_key = !ring || pgm_keyring_knows(ring, header);

    pgm_keyring_free(ring);
    return has_key;
}

void judge_sealing(patient *self, const sighting *seen)
{
    const bool is_keyed = self->config.key_file[0] != '\0';
    const int64_t skew_ms = ABS(pgm_sealed_time_since(seen->seal.time_ms, seen->seen_ms));
    finding *found = NULL;

    if (seen->is_sealed && !is_keyed) {
        if ((found = add_unless_known(self, "key-missing", seen, "is sealed, and there is no key")))
            suggest_option(self, found, "key-file", "PATH");
    } else if (!seen->is_sealed && is_keyed) {
        if ((found = add_unless_known(self, "peer-unsealed", seen, "is not sealed")))
            finding_fix(found, "# give its source the same key-file");
    } else if (seen->is_sealed && self->key_file && !has_key_for(self, &seen->seal)) {
        if ((found = add_unless_known(self, "wrong-key", seen, "is sealed with another key")))
            finding_fix(found, "# add its source's first key to the key file here");
    } else if (seen->is_sealed && self->config.passive &&
               (uint64_t)skew_ms > self->config.max_skew / PGM_MS) {
        if ((found = add_unless_known(self, "clock-skew", seen, "tells a time beyond max-skew")))
            finding_fix(found, "timedatectl  # here, and on the source's host");
    }
    if (found)
        finding_cause(found, "A receiver on this endpoint would drop all of its packets.");
}
