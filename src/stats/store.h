/* A socket's statistics, in memory that tools can map from outside the process.
 * The protocol writes straight into the records. The caller does the locking. */
#ifndef PGM_STATS_STORE_H
#define PGM_STATS_STORE_H

#include <pgm/stats.h>

typedef struct pgm_stats_store pgm_stats_store;

/* Falls back to private memory if exporting fails. Memory is touched only as records are used.
 * NULL when out of memory. */
pgm_stats_store *pgm_stats_new(bool exported, uint32_t max_sources, uint32_t max_receivers);

/* Writes nothing to the records, which a parent process may share after fork. */
void pgm_stats_free(pgm_stats_store *store);

/* Names the socket for tools, which show it from now on. `roles` holds enum pgm_role bits. */
void pgm_stats_publish(pgm_stats_store *store, const char *endpoint, const pgm_tsi_t *tsi,
                       int roles);

/* Tells tools the socket's options, as "key=value&key=value". What does not fit is left out. */
void pgm_stats_publish_options(pgm_stats_store *store, const char *options);

struct pgm_socket_stats *pgm_stats_socket(pgm_stats_store *store);

/* Each returns a zeroed record that stays in place until removed, or NULL beyond the maximum.
 * Constant time. A removed source's counters stay in the totals. */
struct pgm_source_stats *pgm_stats_add_source(pgm_stats_store *store);
struct pgm_receiver_stats *pgm_stats_add_receiver(pgm_stats_store *store);
void pgm_stats_remove_source(pgm_stats_store *store, struct pgm_source_stats *source);
void pgm_stats_remove_receiver(pgm_stats_store *store, struct pgm_receiver_stats *receiver);

void pgm_stats_log_loss(pgm_stats_store *store, const struct pgm_event *loss);

/* What the pgm_get_* calls of <pgm/stats.h> do once they hold the lock. */
void pgm_stats_copy_socket(const pgm_stats_store *store, void *to, size_t size);
void pgm_stats_copy_totals(const pgm_stats_store *store, void *to, size_t size);
size_t pgm_stats_copy_sources(const pgm_stats_store *store, void *to, size_t capacity, size_t size);
size_t pgm_stats_copy_receivers(const pgm_stats_store *store, void *to, size_t capacity,
                                size_t size);
size_t pgm_stats_copy_losses(const pgm_stats_store *store, struct pgm_event *to, size_t capacity);

#endif
