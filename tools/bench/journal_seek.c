/* How long it takes to open a journal and to seek in it, and how much memory.
 *
 *   journal_seek fill DIR GIGABYTES    writes messages of 1,400 bytes, 1 us apart
 *   journal_seek time DIR              prints the medians as JSON */
#include "journal/reader.h"
#include "journal/writer.h"

#include <glib.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <time.h>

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

static void measure(const char *folder)
{
    uint64_t opens[TRIES];
    uint64_t by_position[TRIES];
    uint64_t by_time[TRIES];
    for (size_t i = 0; i < TRIES; i++) {
        const uint64_t began = now_ns();
        pgm_journal_writer *writer = open_writer(folder);
        opens[i] = now_ns() - began;
        const double end = (double)pgm_journal_next_position(writer);
        require(pgm_journal_writer_close(writer, &error));
        by_position[i] = time_seek(folder, (uint64_t)g_random_double_range(2, end), false);
        by_time[i] = time_seek(folder, (uint64_t)g_random_double_range(2, end), true);
    }
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    printf("{\"open\": %lu, \"position\": %lu, \"time\": %lu, \"memory\": %ld}\n", median(opens),
           median(by_position), median(by_time), usage.ru_maxrss * 1024);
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
