/* How long it takes to open a journal and to seek in it, and how much memory.
 *
 *   journal_seek fill DIR GIGABYTES    writes messages of 1,400 bytes, 1 us apart
 *   journal_seek time DIR              prints the medians as JSON */
#include "journal/reader.h"
#include "journal/writer.h"

#include <fcntl.h>
#include <glib.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

enum { SIZE = 1400, RUN = 45, TRIES = 101, SPACING_NS = 1000 };

static pgm_error_t *error;

static void require(bool condition)
{
    if (condition)
        return;
    (void)fprintf(stderr, "journal_seek: %s\n", error ? error->message : "a seek went astray");
    exit(1);
}

static uint64_t now_ns(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (uint64_t)time.tv_sec * 1000000000 + (uint64_t)time.tv_nsec;
}

static pgm_journal_writer *open_writer(const char *folder)
{
    const pgm_journal_options options = { .sync_ns = PGM_SYNC_NEVER };
    pgm_journal_writer *writer =
        pgm_journal_writer_open(&pgm_host_disk, folder, &options, 1, &error);
    require(writer);
    return writer;
}

static void fill(const char *folder, double gigabytes)
{
    static uint8_t data[SIZE];
    pgm_journal_writer *writer = open_writer(folder);
    require(pgm_journal_begin(writer, 0, 0, 1, &error));
    for (uint64_t position = 1; position <= (uint64_t)(gigabytes * 1e9 / SIZE); position++) {
        require(pgm_journal_append(writer, position * SPACING_NS, NULL, 0,
                                   &(struct pgm_iovec){ data, SIZE }, SIZE));
        if (position % RUN == 0) {
            pgm_journal_submit(writer);
            require(pgm_journal_write(writer, 1, &error));
        }
    }
    require(pgm_journal_writer_close(writer, &error));
}

static uint64_t time_opening(const char *folder, uint64_t *end)
{
    const uint64_t began = now_ns();
    pgm_journal_writer *writer = open_writer(folder);
    const uint64_t time = now_ns() - began;
    *end = pgm_journal_next_position(writer);
    require(pgm_journal_writer_close(writer, &error));
    return time;
}

/* Opens a reader and reads the message at that position, which it finds by time if so asked. */
static uint64_t time_seek(const char *folder, uint64_t position, bool is_by_time)
{
    const uint64_t began = now_ns();
    pgm_journal_reader *reader = pgm_journal_reader_open(&pgm_host_disk, folder, &error);
    require(reader);
    if (is_by_time)
        require(pgm_journal_seek_time(reader, position * SPACING_NS, &(uint64_t){ 0 }, &(bool){ 0 },
                                      &error));
    else
        pgm_journal_seek(reader, position);
    pgm_record record;
    require(pgm_journal_read(reader, &record, 1, &error) == 1 && record.position == position);
    pgm_journal_reader_close(reader);
    return now_ns() - began;
}

static int compare(const void *left, const void *right)
{
    const uint64_t *a = left;
    const uint64_t *b = right;
    return (*a > *b) - (*a < *b);
}

static unsigned long median(uint64_t *times)
{
    qsort(times, TRIES, sizeof *times, compare);
    return (unsigned long)times[TRIES / 2];
}

static void forget_file(void *folder, const char *name)
{
    g_autofree char *path = g_build_filename(folder, name, NULL);
    const int file = open(path, O_RDONLY | O_CLOEXEC);
    require(file >= 0 && posix_fadvise(file, 0, 0, POSIX_FADV_DONTNEED) == 0);
    close(file);
}

/* getrusage() would count the parent's memory from before exec. */
static unsigned long peak_memory(void)
{
    g_autofree char *status = NULL;
    require(g_file_get_contents("/proc/self/status", &status, NULL, NULL));
    return strtoul(strstr(status, "VmHWM:") + strlen("VmHWM:"), NULL, 10) * 1024;
}

/* A small journal fits the kernel's cache and a large one may not, so each try is made twice: with
 * nothing of the files in it, and then with all that it needs. */
static void measure(char *folder)
{
    enum { OPEN, BY_POSITION, BY_TIME, KINDS };
    static const char *const names[KINDS] = { "open", "position", "time" };
    uint64_t end = 0;
    for (int kind = 0; kind < KINDS; kind++) {
        uint64_t times[2][TRIES];
        for (size_t i = 0; i < TRIES; i++) {
            const uint64_t position = (uint64_t)g_random_double_range(2, (double)end);
            require(pgm_host_disk.list(&pgm_host_disk, folder, forget_file, folder) == 0);
            for (int is_cached = 0; is_cached < 2; is_cached++)
                times[is_cached][i] = kind == OPEN ? time_opening(folder, &end)
                                                   : time_seek(folder, position, kind == BY_TIME);
        }
        printf("%s\"%s_cold\": %lu, \"%s\": %lu", kind == 0 ? "{" : ", ", names[kind],
               median(times[0]), names[kind], median(times[1]));
    }
    printf(", \"memory\": %lu}\n", peak_memory());
}

int main(int count, char **arguments)
{
    if (count == 4 && strcmp(arguments[1], "fill") == 0) {
        fill(arguments[2], g_ascii_strtod(arguments[3], NULL));
    } else if (count == 3 && strcmp(arguments[1], "time") == 0) {
        measure(arguments[2]);
    } else {
        (void)fputs("usage: journal_seek fill DIR GIGABYTES | time DIR\n", stderr);
        return 2;
    }
    return 0;
}
