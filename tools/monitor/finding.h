/* Something that is wrong, or worth knowing, with its cause and its cure. */
#ifndef MONITOR_FINDING_H
#define MONITOR_FINDING_H

#include "tool_json.h"

#include <glib.h>

typedef enum severity { SEVERITY_OK, SEVERITY_NOTE, SEVERITY_WARNING, SEVERITY_PROBLEM } severity;

typedef struct finding {
    severity severity;
    const char *id; /* scripts rely on these; docs/troubleshooting.md lists them */
    char *summary;
    char *cause; /* may be NULL, as may fix */
    char *fix;   /* a shell command, or a shell comment where no command can do it */
} finding;

/* An array that owns its findings. */
GPtrArray *findings_new(void);

/* Appends a finding and returns it for the next two calls. All text is made printable. */
finding *finding_add(GPtrArray *findings, severity level, const char *id, const char *format, ...)
    G_GNUC_PRINTF(4, 5);
void finding_cause(finding *found, const char *format, ...) G_GNUC_PRINTF(2, 3);
void finding_fix(finding *found, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* Sets the fix for packets that this host's firewall does not let out. */
void advise_own_firewall(finding *found);

/* The first finding with that id, or NULL. */
finding *findings_find(const GPtrArray *findings, const char *id);

severity findings_worst(const GPtrArray *findings);
const char *severity_name(severity level);

/* Adds the member "findings". */
void findings_add_to_json(tool_json *object, const GPtrArray *findings);

/* Breaks text at spaces into lines of at most `width` characters. Free with g_strfreev(). */
char **wrap_text(const char *text, int width);

#endif
