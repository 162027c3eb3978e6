/* The full-screen display. */
#ifndef PGMTOP_SCREEN_H
#define PGMTOP_SCREEN_H

#include <glib.h>

/* Runs until the user quits or a signal asks to stop. Returns the exit status. */
int screen_run(gint64 interval_us);

#endif
