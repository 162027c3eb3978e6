/* What a source's figures come to, as far as one capture point can tell. */
#ifndef PGMDUMP_VERDICT_H
#define PGMDUMP_VERDICT_H

#include "sources.h"

enum gravity { GRAVITY_OK, GRAVITY_NOTE, GRAVITY_WARNING, GRAVITY_PROBLEM };

struct verdict {
    enum gravity gravity;
    const char *id; /* scripts rely on these; docs/pgmdump.md lists them */
    char text[512];
};

struct verdict verdict_on(const struct sources *sources, const struct source *source);
const char *gravity_name(enum gravity gravity);

#endif
