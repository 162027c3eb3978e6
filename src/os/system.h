/* Small things that all users of system calls need. Any thread. */
#ifndef PGM_OS_SYSTEM_H
#define PGM_OS_SYSTEM_H

#include <pgm/error.h>
#include <stdbool.h>
#include <stdint.h>

/* Sets *error to the text and errno's reason, with a code that libzmq accepts. Keeps errno, and
 * returns false. */
bool pgm_system_fail(pgm_error_t **error, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/* Does nothing to -1, and leaves that behind. Keeps errno. */
void pgm_close_descriptor(int *fd);

bool pgm_set_int_option(int fd, int level, int name, int value);

/* Fit for keys, and so may wait early in boot. False, with errno, if the kernel gives none. */
bool pgm_random_bytes(void *bytes, uint8_t length);

/* Differs between calls and between processes, but is not fit for keys. Never blocks. */
uint64_t pgm_random_seed(void);

#endif
