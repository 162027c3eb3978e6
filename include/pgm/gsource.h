/* A PGM socket as a source of a GLib main loop. */
#ifndef PGM_GSOURCE_H
#define PGM_GSOURCE_H

#include <glib.h>
#include <pgm/ext.h>

PGM_BEGIN_DECLS

/* Called while a message, an event or EOF waits; receive with MSG_DONTWAIT.
 * Return G_SOURCE_CONTINUE or G_SOURCE_REMOVE.
 * Set it with g_source_set_callback(source, G_SOURCE_FUNC(callback), ...). Before GLib 2.58, that
 * cast is spelt (GSourceFunc)(void (*)(void))callback. */
typedef gboolean (*pgm_gsource_func)(pgm_sock_t *sock, gpointer user_data);

/* Returns a source that drives the socket's SPM and NAK timers and its repairs, with or without a
 * callback, or NULL unless the socket is connected. The caller owns the reference. The source
 * removes itself once the socket is closed. Never blocks; any thread. */
GSource *pgm_gsource_new(pgm_sock_t *sock);

PGM_END_DECLS

#endif
