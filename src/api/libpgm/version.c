#include <pgm/ext.h>

#if defined(__x86_64__)
#define MACHINE "x86_64"
#elif defined(__aarch64__)
#define MACHINE "aarch64"
#elif defined(__i386__)
#define MACHINE "i686"
#elif defined(__arm__)
#define MACHINE "arm"
#else
#define MACHINE "unknown"
#endif

const unsigned pgm_major_version = 5;
const unsigned pgm_minor_version = 3;
const unsigned pgm_micro_version = 128;

const char *pgm_build_date = "1970-01-01";
const char *pgm_build_time = "00:00:00";
const char *pgm_build_system = "Linux";
const char *pgm_build_machine = MACHINE;
const char *pgm_build_revision = "pgmcast " PGMCAST_VERSION;

const char *pgm_library_version(void)
{
    return PGMCAST_VERSION;
}
