/* The endpoint under examination, and the checks of this host. None of them changes anything,
 * joins a group or sends a packet. */
#ifndef PGMDOCTOR_PATIENT_H
#define PGMDOCTOR_PATIENT_H

#include "config/endpoint.h"
#include "finding.h"
#include "os/interfaces.h"
#include "os/key_file.h"

#include <netinet/in.h>

typedef struct patient {
    const char *text;
    char *quoted; /* for a shell */
    pgm_endpoint endpoint;
    pgm_config config;
    pgm_key_file *key_file; /* NULL unless the endpoint names a good one */
    GArray *groups;         /* of pgm_addr, each once; the one to send to comes first */
    GArray *peers;          /* of pgm_addr: the other hosts that are known */
    int family;
    bool has_interface;
    pgm_interface interface;
    GPtrArray *findings;
    struct survey *survey; /* NULL unless one is under way */
    /* Of the running sockets that receive on the endpoint: */
    uint64_t smallest_buffer, buffer_wanted; /* 0 if none is known */
    finding *deaf;                           /* about one that no packet has reached, or NULL */
} patient;

/* Reads the endpoint as pgm_open() would, and exits with a usage error if it is bad. */
void patient_init(patient *self, const char *text, int roles);
void patient_clear(patient *self);
void patient_add_peer(patient *self, const pgm_addr *peer);

/* Sets the fix to this endpoint with one option added or replaced. */
void suggest_option(const patient *self, finding *found, const char *key, const char *value);
void suggest_probe(const patient *self, finding *found);

struct address_text {
    char text[INET6_ADDRSTRLEN];
};
struct address_text address_text(const pgm_addr *address);

/* A number under /proc/sys, or -1 if this kernel or container does not show it. */
gint64 read_setting(const char *format, ...) G_GNUC_PRINTF(1, 2);

/* The lines of a file as arrays of words; no lines if it cannot be read. */
GPtrArray *read_words(const char *path);

/* The kernel's counts of packets that it dropped. */
typedef struct drop_counters {
    gint64 time_us;
    guint64 udp_no_room, udp_checksum, udp_send_no_room;
    guint64 queue_drops, queue_bytes; /* the interface's queue: dropped, and passed on */
    guint64 link_sent;
    bool has_unsent; /* a UDP socket holds packets that wait for an interface */
    guint64 reverse_path;
    guint64 backlog;
    guint64 link_dropped, link_missed, link_errors, link_send_dropped;
    guint64 port_drops;  /* by the UDP sockets that now have the endpoint's port */
    guint64 port_queued; /* bytes in the fullest of them */
} drop_counters;

drop_counters read_drop_counters(const patient *self);
void read_queue(const patient *self, drop_counters *counters);

/* All the checks of an ipc:// endpoint. */
void check_local(patient *self, gint64 duration_us);

/* Finds self->interface, which the checks below it need. */
void check_interface(patient *self);
void check_groups(patient *self);
void check_limits(patient *self);
void check_key_file(patient *self);

/* Adds the symptoms of the running sockets on the endpoint, and their peers to self->peers. */
void check_sockets(patient *self, bool is_probing);
bool has_deaf_socket(const patient *self);
void check_routes(patient *self, const drop_counters *before, const drop_counters *after);
void check_drops(patient *self, const drop_counters *before, const drop_counters *after);
void check_device(patient *self);

#endif
