/* The static library's own versions of ISA-L's and libmnl's functions, against the real ones. */
#include <errno.h>
#include <glib.h>
#include <isa-l/crc.h>
#include <isa-l/erasure_code.h>
#include <libmnl/libmnl.h>
#include <linux/rtnetlink.h>
#include <setjmp.h>
#include <stdalign.h>
#include <stdarg.h>
#include <string.h>

#include <cmocka.h>

/* clang-format off */
#define FUNCTIONS(X) \
    X(crc32_iscsi) X(ec_init_tables) X(ec_encode_data_update) X(mnl_attr_get_payload) \
    X(mnl_attr_get_payload_len) X(mnl_attr_get_str) X(mnl_attr_get_type) X(mnl_attr_parse) \
    X(mnl_attr_put) X(mnl_attr_validate) X(mnl_cb_run) X(mnl_nlmsg_get_payload) \
    X(mnl_nlmsg_put_extra_header) X(mnl_nlmsg_put_header) X(mnl_socket_bind) X(mnl_socket_close) \
    X(mnl_socket_get_fd) X(mnl_socket_open2) X(mnl_socket_recvfrom) X(mnl_socket_sendto)
/* clang-format on */
#define DECLARE(name) __typeof__(name) pgm_##name;
#define MEMBER(name) __typeof__(name) *(name);
#define REAL(name) name,
#define OURS(name) pgm_##name,

FUNCTIONS(DECLARE)

static const struct library {
    FUNCTIONS(MEMBER)
} libraries[] = { { FUNCTIONS(REAL) }, { FUNCTIONS(OURS) } };

/* What one library did, in words. */
typedef struct trace {
    const struct library *library;
    GString *text;
} trace;

static void assert_both_do_the_same(void (*act)(trace *, guint32), guint32 seeds)
{
    for (guint32 seed = 0; seed < seeds; seed++) {
        g_autoptr(GString) real = g_string_new(NULL);
        g_autoptr(GString) ours = g_string_new(NULL);
        act(&(trace){ &libraries[0], real }, seed);
        act(&(trace){ &libraries[1], ours }, seed);
        assert_true(real->len > 0);
        assert_string_equal(real->str, ours->str);
    }
}

static void note_bytes(trace *self, const void *bytes, size_t length)
{
    g_autofree char *text = g_base64_encode(bytes, length);
    g_string_append_printf(self->text, "%s;", text);
}

static void note_result(trace *self, ssize_t result)
{
    g_string_append_printf(self->text, "%zd/%d;", result, result < 0 ? errno : 0);
}

static void multiply(trace *self, guint32 seed)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(seed);
    uint8_t factors[4] = { 1, (uint8_t)seed, 2, (uint8_t)(seed * 7) };
    uint8_t tables[sizeof factors * 32];
    uint8_t rows[3][301];
    for (size_t i = 0; i < sizeof rows; i++)
        ((uint8_t *)rows)[i] = (uint8_t)g_rand_int(random);
    self->library->ec_init_tables(2, 2, factors, tables);
    self->library->ec_encode_data_update((int)seed + 1, 2, 2, 1, tables, rows[0],
                                         (uint8_t *[]){ rows[1], rows[2] });
    note_bytes(self, rows, sizeof rows);
}

static void test_each_factor_and_length_gives_isals_products(void **state)
{
    (void)state;
    assert_both_do_the_same(multiply, 300);
}

static int note_attribute(const struct nlattr *attribute, void *data)
{
    trace *self = data;
    const struct library *mnl = self->library;
    note_bytes(self, mnl->mnl_attr_get_str(attribute), mnl->mnl_attr_get_payload_len(attribute));
    assert_ptr_equal(mnl->mnl_attr_get_str(attribute), mnl->mnl_attr_get_payload(attribute));
    note_result(self, mnl->mnl_attr_get_type(attribute));
    note_result(self, mnl->mnl_attr_validate(attribute, MNL_TYPE_NUL_STRING));
    note_result(self, mnl->mnl_attr_validate(attribute, MNL_TYPE_STRING));
    return mnl->mnl_attr_get_type(attribute) == 0 ? MNL_CB_STOP : MNL_CB_OK;
}

static int note_message(const struct nlmsghdr *message, void *data)
{
    trace *self = data;
    note_result(self, self->library->mnl_attr_parse(message, 22, note_attribute, self));
    return MNL_CB_OK;
}

static void write_and_read(trace *self, guint32 seed)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(seed);
    const struct library *mnl = self->library;
    alignas(struct nlmsghdr) char buffer[512] = { 0 };
    size_t length = 0;
    for (int count = 0; count < 3; count++) {
        struct nlmsghdr *message = mnl->mnl_nlmsg_put_header(buffer + length);
        message->nlmsg_type = (uint16_t)g_rand_int_range(random, 1, 30);
        message->nlmsg_flags = g_rand_int_range(random, 0, 20) ? 0 : NLM_F_DUMP_INTR;
        message->nlmsg_seq = (uint32_t)g_rand_int_range(random, 0, 20) / 9;
        message->nlmsg_pid = (uint32_t)g_rand_int_range(random, 0, 20) / 9;
        int *code = mnl->mnl_nlmsg_put_extra_header(message, 22);
        assert_ptr_equal(code, mnl->mnl_nlmsg_get_payload(message));
        *code = -g_rand_int_range(random, 0, 3);
        for (int i = 0; i < 4; i++) {
            const uint16_t type = (uint16_t)g_rand_int_range(random, 0, 9);
            mnl->mnl_attr_put(message, (uint16_t)(type | (i % 2 ? NLA_F_NESTED : 0)),
                              (size_t)g_rand_int_range(random, 0, 7), "eth0\0x");
        }
        length += message->nlmsg_len;
    }
    note_bytes(self, buffer, length);
    note_result(self, mnl->mnl_cb_run(buffer, length - seed % 2 * 5, 1, 1, note_message, self));
}

static void test_messages_are_written_and_read_as_by_libmnl(void **state)
{
    (void)state;
    assert_both_do_the_same(write_and_read, 500);
}

/* Asks about the loopback interface, or about one that is not there; perhaps with too little room.
 */
static void ask_the_kernel(trace *self, guint32 seed)
{
    const struct library *mnl = self->library;
    alignas(struct nlmsghdr) char buffer[8192];
    struct mnl_socket *kernel = mnl->mnl_socket_open2(NETLINK_ROUTE, SOCK_NONBLOCK);
    assert_non_null(kernel);
    assert_true(mnl->mnl_socket_get_fd(kernel) > 2);
    assert_int_equal(mnl->mnl_socket_bind(kernel, 0, MNL_SOCKET_AUTOPID), 0);
    note_result(self, mnl->mnl_socket_recvfrom(kernel, buffer, sizeof buffer));

    struct nlmsghdr *request = mnl->mnl_nlmsg_put_header(buffer);
    request->nlmsg_type = RTM_GETLINK;
    request->nlmsg_flags = NLM_F_REQUEST;
    struct ifinfomsg *link = mnl->mnl_nlmsg_put_extra_header(request, sizeof *link);
    link->ifi_index = seed == 0 ? G_MAXINT : 1;
    note_result(self, mnl->mnl_socket_sendto(kernel, request, request->nlmsg_len));
    const ssize_t length = mnl->mnl_socket_recvfrom(kernel, buffer, seed == 1 ? 8 : sizeof buffer);
    note_result(self, length);
    if (length > 0)
        note_result(self, mnl->mnl_cb_run(buffer, (size_t)length, 0, 0, NULL, NULL));
    note_result(self, mnl->mnl_socket_close(kernel));
}

static void test_the_kernel_answers_as_through_libmnl(void **state)
{
    (void)state;
    assert_both_do_the_same(ask_the_kernel, 3);
}

static void sum(trace *self, guint32 seed)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(seed);
    uint8_t bytes[400];
    for (size_t i = 0; i < sizeof bytes; i++)
        bytes[i] = (uint8_t)g_rand_int(random);
    note_result(self, self->library->crc32_iscsi(bytes + seed % 8, (int)seed, g_rand_int(random)));
}

static void test_each_length_gives_isals_crc(void **state)
{
    (void)state;
    assert_both_do_the_same(sum, 300);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_each_factor_and_length_gives_isals_products),
        cmocka_unit_test(test_each_length_gives_isals_crc),
        cmocka_unit_test(test_messages_are_written_and_read_as_by_libmnl),
        cmocka_unit_test(test_the_kernel_answers_as_through_libmnl),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
