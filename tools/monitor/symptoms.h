/* The parts of find_symptoms().
 *
 * A finding names a cause only on evidence that sets it apart from its look-alikes. Without that it
 * says that it cannot tell, and its fix is the step that would. */
#ifndef MONITOR_SYMPTOMS_H
#define MONITOR_SYMPTOMS_H

#include "fields.h"
#include "tool.h"
#include "watch.h"

enum { PEERS_NAMED = 5 }; /* a socket may have a thousand; the worst stand for them */

typedef struct exam {
    const socket_view *socket;
    const host_view *host;
    GPtrArray *findings;
    char *endpoint; /* without options, and quoted for a shell */
    struct tool_text span;
} exam;

void advise_probe(const exam *self, finding *found);
void advise_option(finding *found, const char *option, const char *where);
void advise_larger_window(finding *found, const struct pgm_source_stats *source);

/* Each returns its finding, or NULL. */
finding *check_firewall(const exam *self);
finding *check_kernel_drops(const exam *self);
finding *check_reader(const exam *self, const source_view *source);
finding *check_repair(const exam *self, const source_view *source);

void check_network_loss(const exam *self, const source_view *source);

/* `root` explains the loss; failing that `kernel` does, if the loss log agrees. Both may be NULL.
 */
void check_loss(const exam *self, const source_view *source, const finding *root,
                const finding *kernel);

void check_clocks(const exam *self, const source_view *source);
/* Returns whether a mismatch of keys or clocks keeps packets out. */
bool check_sealing(const exam *self);

void check_fallback(const exam *self, const source_view *source);
void check_guests(const exam *self);
void check_relaying(const exam *self);
void check_catching_up(const exam *self);
void check_silence(const exam *self, const source_view *source);
void check_nothing_heard(const exam *self);
void check_receivers(const exam *self);

/* Whether check_receivers() has found that packets do not reach some. */
bool has_lossy_receivers(const exam *self);

void check_sending(const exam *self);
void check_journal(const exam *self);

#endif
