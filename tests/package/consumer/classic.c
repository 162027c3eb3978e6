/* A program written for OpenPGM. */
#include <pgm/pgm.h>
#include <stdio.h>

int main(void)
{
    if (!pgm_init(NULL))
        return 1;
    printf("libpgm %u.%u from %.7s\n", pgm_major_version, pgm_minor_version, pgm_build_revision);
    return !pgm_shutdown();
}
