#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "base/deadline_heap.h"

#include <glib.h>

enum { ENTRIES = 50 };

static void the_earliest_is_first_whatever_is_added_moved_or_removed(G_GNUC_UNUSED void **state)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    pgm_deadline entries[ENTRIES];
    bool is_in[ENTRIES] = { false };
    pgm_deadline_heap heap = { 0 };
    for (int step = 0; step < 20000; step++) {
        const int i = g_rand_int_range(random, 0, ENTRIES);
        const uint64_t time = (uint64_t)g_rand_int_range(random, 0, 200);
        if (!is_in[i]) {
            assert_true(is_in[i] = pgm_heap_add(&heap, &entries[i], time));
        } else if (g_rand_boolean(random)) {
            pgm_heap_move(&heap, &entries[i], time);
        } else {
            pgm_heap_remove(&heap, &entries[i]);
            is_in[i] = false;
        }
        uint64_t earliest = UINT64_MAX;
        for (int each = 0; each < ENTRIES; each++)
            earliest = is_in[each] ? MIN(earliest, entries[each].time) : earliest;
        assert_int_equal(pgm_heap_earliest(&heap), earliest);
    }
    pgm_heap_free(&heap);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_earliest_is_first_whatever_is_added_moved_or_removed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
