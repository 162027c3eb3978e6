/* A file or pipe as a stream, inflated if it is gzip. */
#ifndef PGMDUMP_INPUT_H
#define PGMDUMP_INPUT_H

#include <stdio.h>

/* "-" is standard input. Exits with a message if the file cannot be read. Before the stream waits
 * for a pipe, it flushes our output; a request to stop ends it. */
FILE *input_open(const char *path);

#endif
