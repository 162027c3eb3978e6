/* Which hosts a multicast packet may be for, so that its cost is that of its group's members. */
#include "world/internal.h"

static guint hash_group(const void *key)
{
    const pgm_addr *group = key;
    guint hash = group->family;
    for (size_t i = 0; i < sizeof group->bytes; i++)
        hash = hash * 257 + group->bytes[i];
    return hash;
}

static gboolean is_same_group(const void *a, const void *b)
{
    return pgm_addr_same_host(a, b);
}

static void free_hosts(void *hosts)
{
    g_array_unref(hosts);
}

void sim_groups_init(sim_groups *groups)
{
    groups->hosts = g_hash_table_new_full(hash_group, is_same_group, g_free, free_hosts);
    groups->peers = g_array_new(false, false, sizeof(unsigned));
}

void sim_groups_clear(sim_groups *groups)
{
    g_hash_table_unref(groups->hosts);
    g_array_unref(groups->peers);
}

static void insert_in_order(GArray *hosts, unsigned number)
{
    guint at = 0;
    for (guint end = hosts->len; at < end;) {
        const guint middle = (at + end) / 2;
        if (g_array_index(hosts, unsigned, middle) < number)
            at = middle + 1;
        else
            end = middle;
    }
    if (at == hosts->len || g_array_index(hosts, unsigned, at) != number)
        g_array_insert_val(hosts, at, number);
}

void sim_groups_add_member(sim_groups *groups, const pgm_addr *group, const sim_host *host)
{
    GArray *hosts = g_hash_table_lookup(groups->hosts, group);
    if (!hosts) {
        pgm_addr *key = g_new(pgm_addr, 1);
        *key = *group;
        hosts = g_array_new(false, false, sizeof(unsigned));
        g_array_append_vals(hosts, groups->peers->data, groups->peers->len);
        g_hash_table_insert(groups->hosts, key, hosts);
    }
    insert_in_order(hosts, host->number);
}

void sim_groups_add_peer(sim_groups *groups, const sim_host *host)
{
    GHashTableIter each;
    g_hash_table_iter_init(&each, groups->hosts);
    for (void *hosts; g_hash_table_iter_next(&each, NULL, &hosts);)
        insert_in_order(hosts, host->number);
    insert_in_order(groups->peers, host->number);
}

const GArray *sim_groups_hosts(const sim_groups *groups, const pgm_addr *group)
{
    const GArray *hosts = g_hash_table_lookup(groups->hosts, group);
    return hosts ? hosts : groups->peers;
}
