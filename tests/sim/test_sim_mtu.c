/* No mix of options makes a packet that is over the MTU: the simulator fails any run that does. */
#include "support.h"

static const char *const features[] = {
    "--ipv6",
    "--options router-alert=on",
    "--options fec=16+2",
    "--options congestion=on",
    "--options history=on",
    "--options bundle=on",
    "--options unicast=on --for r:options=from=",
};

enum { IPV6 = 1 << 0, CONGESTION = 1 << 3, UNICAST = 1 << 6 };

static char *flags_of_mix(unsigned mix)
{
    GString *flags = g_string_new("");
    for (size_t i = 0; i < G_N_ELEMENTS(features); i++)
        if (mix >> i & 1)
            g_string_append_printf(flags, " %s", features[i]);
    if (mix & UNICAST)
        g_string_append(flags, mix & IPV6 ? "fd00:1::1" : "10.1.0.1");
    return g_string_free(flags, false);
}

TEST(every_mix_of_options_keeps_to_the_mtu_or_is_refused)
{
    const unsigned mtus[] = { 128, 135, 150, 165, 576 };
    for (size_t i = 0; i < G_N_ELEMENTS(mtus); i++) {
        for (unsigned mix = 0; mix < 1U << G_N_ELEMENTS(features); mix++) {
            g_autofree char *flags = flags_of_mix(mix);
            run *test = prepare("--receivers 1 --messages 30 --size 0-1200 --loss 10%% --hold 3s "
                                "--expect-all --options mtu=%u%s",
                                mtus[i], flags);
            const bool may_lack_room = mix & IPV6 && mix & (CONGESTION | UNICAST) && mtus[i] < 150;
            if (!may_lack_room || !run_to_end(test) || !test->was_refused)
                complete(test);
        }
    }
}

TEST(full_repairs_leave_with_a_router_alert)
{
    const run *done =
        simulate("--receivers 2 --messages 400 --size 1440-1450 --loss 5%% --expect-all "
                 "--options router-alert=on");
    assert_at_least(done->repairs.packets, 10);
    assert_exactly(done->sources[0].stats.send_errors, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SIM_TEST(every_mix_of_options_keeps_to_the_mtu_or_is_refused),
        SIM_TEST(full_repairs_leave_with_a_router_alert),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
