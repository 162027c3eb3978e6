/* Which packets the user asked for. Within a kind any value may match; all kinds must. */
#ifndef PGMDUMP_FILTER_H
#define PGMDUMP_FILTER_H

#include "record.h"

#include <glib.h>

/* The command line's texts. Each entry of a list may itself be a comma list. */
struct filter_texts {
    char **sources;
    char **types;
    char **ports;
    char **udp_ports;
    char *since;
    char *until;
};

struct filter {
    GArray *tsis;          /* a TSI with port 0 stands for its whole GSI */
    GArray *addresses;     /* of sources */
    GHashTable *tsis_seen; /* that were heard from those addresses */
    uint32_t types;        /* a bit for each; 0 for all */
    int64_t since_ns;      /* from the first frame */
    int64_t until_ns;
    bool has_ports;
    bool is_wanted_port[UINT16_MAX + 1];
    bool is_pgm_port[UINT16_MAX + 1]; /* UDP ports to decode whatever they carry */
};

/* Exits with a message if a text is wrong. */
struct filter *filter_new(const struct filter_texts *texts);
void filter_free(struct filter *filter);

bool filter_selects(const struct filter *filter, const struct record *record, int64_t start_ns);

#endif
