#include "sealed_support.h"

#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

enum { KEY_FILES = 4 };

static GPtrArray *recording;

int end_sealed_test(void **state)
{
    const int result = end_simulation(state);
    g_clear_pointer(&recording, g_ptr_array_unref);
    return result;
}

const char *write_keys(unsigned file, const char *keys)
{
    static int fds[KEY_FILES];
    static char options[KEY_FILES][48];
    if (fds[file] == 0)
        fds[file] = memfd_create("keys", MFD_CLOEXEC);
    assert_true(fchmod(fds[file], 0600) == 0 && ftruncate(fds[file], 0) == 0);
    for (off_t i = 0; keys[i]; i++) {
        char line[65];
        memset(line, keys[i], 64);
        line[64] = '\n';
        assert_int_equal(pwrite(fds[file], line, sizeof line, i * 65), sizeof line);
    }
    g_snprintf(options[file], sizeof options[file], "key-file=/proc/self/fd/%d", fds[file]);
    return options[file];
}

pgm_sock_t *open_sealed(sim_host *host, const char *options, int roles)
{
    g_autofree char *all = g_strconcat(sim_key_option(), "&nonblock=on&", options, NULL);
    return must_open(host, all, roles);
}

struct pgm_socket_stats counters_of(pgm_sock_t *sock)
{
    struct pgm_socket_stats stats;
    assert_true(pgm_get_stats(sock, &stats, sizeof stats));
    return stats;
}

unsigned drain(pgm_sock_t *sock)
{
    for (unsigned taken = 0;; taken++) {
        struct pgm_message message;
        size_t count = 0;
        const int status = pgm_recv_batch(sock, &message, 1, MSG_DONTWAIT, &count);
        assert_int_not_equal(status, PGM_IO_STATUS_RESET);
        if (status != PGM_IO_STATUS_NORMAL)
            return taken;
    }
}

static bool record(const sim_packet *packet, enum sim_stage stage, sim_host *host, void *data)
{
    (void)host;
    if (stage != SIM_SENT || !packet->plain)
        return true;
    sim_packet *copy = g_malloc(sizeof *copy + 2 * packet->length);
    *copy = *packet;
    copy->bytes = memcpy(copy + 1, packet->bytes, packet->length);
    copy->plain = memcpy((uint8_t *)(copy + 1) + packet->length, packet->plain,
                         packet->length - PGM_SEAL_OVERHEAD);
    g_ptr_array_add(data, copy);
    return true;
}

GPtrArray *start_recording(sim_world *world)
{
    recording = g_ptr_array_new_with_free_func(g_free);
    sim_add_filter(world, record, recording);
    return recording;
}

void play_back(sim_world *world, const GPtrArray *tape, unsigned count, uint8_t outer_type)
{
    sim_host *player = sim_add_host(world);
    for (unsigned i = 0; i < count; i++) {
        const sim_packet *packet = tape->pdata[i];
        if (packet->bytes[PGM_AT_TYPE] == outer_type)
            sim_inject(player, packet, packet->bytes, packet->length);
    }
    sim_run_for(world, 5 * SIM_MS);
}
