/* Prints a packet as one line of text or JSON. */
#ifndef PGMDUMP_LISTING_H
#define PGMDUMP_LISTING_H

#include "record.h"

void listing_print(const struct record *record, bool with_payload);

/* Adds the list "options", as far as they were kept and make sense. */
void listing_print_options(const struct record *record);

#endif
