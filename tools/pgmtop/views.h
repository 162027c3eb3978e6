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
    VIEW_COUNT
} view;

const char *view_name(view which);

/* One line: the host's name, its traffic and the time. Free with g_free(). */
char *view_headline(const host_view *host);

/* The overview shares `height` lines among the other views, or shows them whole if that is 0. */
void view_lay_out(sheet *page, const host_view *host, view which, int height);

/* One finding, with its cause and its fix. */
void view_finding(sheet *page, const socket_view *socket, const finding *found);

/* Every counter of one socket, with its findings and repair times. */
void view_details(sheet *page, const socket_view *socket);

/* A table of those of the sockets that have `fec`, if any do. */
void view_parity(sheet *page, const socket_view *const *sockets, guint count);
void view_journals(sheet *page, const socket_view *const *sockets, guint count);

/* The local time of day, or the date too if that is not today. Free with g_free(). */
char *view_time(uint64_t time_us);

/* Adds nothing unless some source sends timestamps. */
void view_delivery_times(sheet *page, const host_view *host);

#endif
