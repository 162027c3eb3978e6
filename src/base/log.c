#include "base/log.h"

#include "base/log_handler.h"

#include <errno.h>
#include <glib.h>
#include <pgm/ext.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdatomic.h>

int pgm_log_mask = 0xffff;
int pgm_min_log_level = PGM_LOG_LEVEL_NORMAL;

static const char *const level_names[] = { "Debug", "Trace", "Minor", "Info",
                                           "Warn",  "Error", "Fatal" };

/* Programs that use pgm_open() never call pgm_messages_init(). */
static pthread_once_t started = PTHREAD_ONCE_INIT;
static atomic_uint users;
static atomic_bool wants_stderr;

static _Thread_local char last_error[PGM_TEXT_SIZE];

static void read_environment(void)
{
    static const char initials[] = "DTMNWEF";
    const char *level = secure_getenv("PGM_MIN_LOG_LEVEL");
    const char *mask = secure_getenv("PGM_LOG_MASK");

    if (level && *level) {
        const char *initial = strchr(initials, g_ascii_toupper(*level));
        if (initial)
            pgm_min_log_level = (int)(initial - initials);
    }
    atomic_store(&wants_stderr, level && *level);
    if (mask) {
        char *end;
        const unsigned long bits = strtoul(mask, &end, 16);
        if (end != mask)
            pgm_log_mask = (int)(bits & 0xffff);
    }
}

void pgm_messages_init(void)
{
    pthread_once(&started, read_environment);
    if (atomic_fetch_add(&users, 1) == 0)
        read_environment();
}

void pgm_messages_shutdown(void)
{
    unsigned count = atomic_load(&users);

    while (count && !atomic_compare_exchange_weak(&users, &count, count - 1))
        continue;
}

/* Keeps printable UTF-8, and writes every other byte as \xNN. Stops at a whole character. */
static void escape(const char *text, char *escaped, size_t size)
{
    size_t used = 0;

    while (*text && used + sizeof "\\xNN" <= size) {
        const gunichar character = g_utf8_get_char_validated(text, -1);
        if (g_unichar_validate(character) && g_unichar_isprint(character)) {
            const size_t length = (size_t)g_unichar_to_utf8(character, escaped + used);
            used += length;
            text += length;
        } else {
            used += (size_t)snprintf(escaped + used, size - used, "\\x%02x", (uint8_t)*text++);
        }
    }
    escaped[used] = '\0';
}

__attribute__((format(printf, 4, 0))) static void emit(FILE *fallback, int level, int role,
                                                       const char *format, va_list arguments)
{
    char text[PGM_TEXT_SIZE];
    char line[PGM_TEXT_SIZE + sizeof "Fatal: "];

    (void)vsnprintf(text, sizeof text, format, arguments);
    const char *name = level_names[CLAMP(level, PGM_LOG_LEVEL_DEBUG, PGM_LOG_LEVEL_FATAL)];
    const size_t prefix = (size_t)snprintf(line, sizeof line, "%s: ", name);
    escape(text, line + prefix, sizeof line - prefix);

    if (!pgm_log_hand_over(level, line, role == PGM_LOG_ROLE_CONFIGURATION) && fallback)
        (void)fprintf(fallback, "%s\n", line);
}

void pgm_log(int level, int role, const char *format, ...)
{
    const int saved_errno = errno;
    va_list arguments;

    pthread_once(&started, read_environment);
    if (level >= pgm_min_log_level && (level > PGM_LOG_LEVEL_TRACE || (role & pgm_log_mask))) {
        va_start(arguments, format);
        emit(atomic_load(&wants_stderr) ? stderr : NULL, level, role, format, arguments);
        va_end(arguments);
    }
    errno = saved_errno;
}

void pgm_log_or_print(FILE *stream, int level, const char *format, ...)
{
    const int saved_errno = errno;
    va_list arguments;

    pthread_once(&started, read_environment);
    if (level >= pgm_min_log_level) {
        va_start(arguments, format);
        emit(stream, level, PGM_LOG_ROLE_CONFIGURATION, format, arguments);
        va_end(arguments);
    }
    errno = saved_errno;
}

void pgm_set_last_error(const char *text)
{
    if (text != last_error)
        escape(text, last_error, sizeof last_error);
}

const char *pgm_last_error(void)
{
    return last_error;
}

bool pgm_fail(const char *format, ...)
{
    char text[PGM_TEXT_SIZE];
    va_list arguments;

    va_start(arguments, format);
    (void)vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    pgm_set_last_error(text);
    pgm_log(PGM_LOG_LEVEL_WARNING, PGM_LOG_ROLE_CONFIGURATION, "%s", text);
    return false;
}
