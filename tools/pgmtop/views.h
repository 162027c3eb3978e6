/* What people see of the host, laid out as lines. */
#ifndef PGMTOP_VIEWS_H
#define PGMTOP_VIEWS_H

#include "sheet.h"

typedef enum view {
    VIEW_OVERVIEW,
    VIEW_SOCKETS,
    VIEW_SOURCES,
    VIEW_RECEIVERS,
    VIEW_FINDINGS,
    VIEW_LOSSES,
    VIEW_HISTORY,
    VIEW_ENDED, /* has no key: it is a part of the overview and of the sockets */
    VIEW_COUNT,
    VIEW_KEYS = VIEW_ENDED
} view;

const char *view_name(view which);

/* One line: the host's name, its traffic and the time. Free with g_free(). */
char *view_headline(const host_view *host);

/* The overview shares `height` lines among the other views, or if that is 0 shows them whole, but
 * for the older losses. */
void view_lay_out(sheet *page, const host_view *host, view which, int height);

/* One finding, with its cause and its fix. */
void view_finding(sheet *page, const socket_view *socket, const finding *found);

/* Every counter of one socket, with its findings and repair times. */
void view_details(sheet *page, const socket_view *socket);

/* A table of those of the sockets that have `fec`, if any do. */
void view_parity(sheet *page, const socket_view *const *sockets, guint count);
void view_journals(sheet *page, const socket_view *const *sockets, guint count);

/* The sockets stay the host's. Free the list with g_ptr_array_unref(). */
GPtrArray *view_open_and_ended(const host_view *host);

/* Starts a row of a table with a socket's process, program, role and endpoint. */
void view_socket_row(table *grid, style look, const socket_view *socket);

/* Tables of the last minutes, of the host unless `all` is NULL and of these sockets; and of the
 * sockets that ended in them. Each adds its heading even if it has no row. */
void view_history(sheet *page, const history *all, const socket_view *const *sockets, guint count);
void view_ended(sheet *page, const host_view *host);

/* The local time of day, or the date too if that is not today. Free with g_free(). */
char *view_time(uint64_t time_us);

/* Adds nothing unless some source sends timestamps. */
void view_delivery_times(sheet *page, const host_view *host);

/* A table of those of the sockets that are under congestion control, if any are. */
void view_congestion(sheet *page, const socket_view *const *sockets, guint count);

#endif
