/* Whom a source's findings blame, given counts that a testbed brings only by chance. */
#include "symptoms.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

/* Beside a receiver that missed 120 of 1,000 packets, under loss that is known to be shared. */
static bool blames_one(uint64_t others_due, uint64_t others_missed)
{
    const receiver_view receivers[] = {
        { .lately = { .packets_due = 1000, .packets_missed = 120, .repair_requests = 120 } },
        { .lately = { .packets_due = others_due, .packets_missed = others_missed } },
    };
    const socket_view socket = { .lately = { .shared_losses = 1, .repair_requests = 120 },
                                 .lately_seconds = 1,
                                 .receivers = g_array_new(FALSE, FALSE, sizeof *receivers) };
    g_array_append_vals(socket.receivers, receivers, G_N_ELEMENTS(receivers));
    const exam self = { .socket = &socket, .findings = findings_new(), .endpoint = "endpoint" };

    check_receivers(&self);
    assert_non_null(findings_find(self.findings, "shared-loss"));
    const bool blames = findings_find(self.findings, "crybaby") != NULL;
    g_ptr_array_unref(self.findings);
    g_array_unref(socket.receivers);
    return blames;
}

static void a_receiver_is_compared_by_the_share_that_it_misses(void **state)
{
    (void)state;
    assert_false(blames_one(200, 24));
    assert_false(blames_one(50, 1));
    assert_true(blames_one(1000, 20));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_receiver_is_compared_by_the_share_that_it_misses),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
