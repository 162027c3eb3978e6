/* For tests of the journal on a disk in memory. The disk, writer and reader last until the test
 * ends. */
#ifndef TESTS_JOURNAL_JOURNALS_H
#define TESTS_JOURNAL_JOURNALS_H

#include "journal/reader.h"
#include "journal/writer.h"
#include "support.h"

#define FOLDER "/journal"
#define SECOND_NS UINT64_C(1000000000)
#define JOURNAL_TEST(name) cmocka_unit_test_setup_teardown(name, new_disk, free_disk)

extern sim_disk *disk;
extern pgm_journal_writer *writer;
extern pgm_journal_reader *reader;
extern uint64_t now_ns;

int new_disk(void **state);
int free_disk(void **state);

/* Opens `writer`, and begins the journal if it is new. The first may fail. */
bool try_writer(const pgm_journal_options *options, pgm_error_t **error);
void open_writer(pgm_journal_options options);
void close_writer(void);
void kill_writer(void);
void open_reader(void);

/* A message's length, topic and bytes follow from its position and epoch, and from `longest`. */
extern size_t longest;
void append_messages(uint64_t count);
void write_messages(uint64_t count);
void check_message(const pgm_record *record, uint32_t epoch);

/* What `reader` has yet to give, as in "started 1-40 damaged:41-45 46-90 ended". Checks that each
 * record follows the one before it, and each message's bytes. The text lasts until the next call.
 */
const char *read_rest(void);

pgm_journal_summary summary(void);

/* The path lasts until the next call. */
const char *path_of(uint64_t first, const char *suffix);

/* Checks that the error has these words, and clears it. */
void expect_error(pgm_error_t **error, const char *words);

#endif
