#include "fleet.h"

enum { FRUITLESS_TURNS = 3, MOST_RUNS = 10 * MOST_HOSTS };

/* Neither a command nor a sync of the disk shows how it gets on. */
enum { TIMEOUTS_FOR_LOCAL_WORK = 10 };

struct run {
    uint64_t id;
    struct host *host;
    uint32_t replaced_at; /* the call at which its host was first heard on another run */
};

static char *without_domain(const char *name)
{
    return g_strndup(name, g_hostname_is_ip_address(name) ? strlen(name) : strcspn(name, "."));
}

void fleet_init(struct fleet *fleet, unsigned expected, char *const *names, uint64_t timeout)
{
    *fleet = (struct fleet){
        .hosts = g_ptr_array_new_with_free_func(g_free),
        .by_id = g_hash_table_new(g_int64_hash, g_int64_equal),
        .runs = g_hash_table_new_full(g_int64_hash, g_int64_equal, NULL, g_free),
        .names = g_ptr_array_new_with_free_func(g_free),
        .unanswered = g_hash_table_new(g_str_hash, g_str_equal),
        .spellings = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
        .expected = expected,
        .timeout = timeout,
    };
    for (; names != NULL && *names != NULL; names++) {
        g_autofree char *name = g_ascii_strdown(*names, -1);
        if (g_hash_table_contains(fleet->unanswered, name))
            continue;
        g_hash_table_add(fleet->unanswered, name);
        g_autofree char *brief = without_domain(name);
        if (!g_hash_table_contains(fleet->spellings, brief))
            g_hash_table_insert(fleet->spellings, g_steal_pointer(&brief), name);
        g_hash_table_insert(fleet->spellings, g_strdup(name), name);
        g_ptr_array_add(fleet->names, g_steal_pointer(&name));
    }
    if (fleet->names->len > 0)
        fleet->expected = fleet->names->len;
}

void fleet_clear(struct fleet *fleet)
{
    g_hash_table_unref(fleet->by_id);
    g_hash_table_unref(fleet->runs);
    g_hash_table_unref(fleet->unanswered);
    g_hash_table_unref(fleet->spellings);
    g_ptr_array_unref(fleet->names);
    g_ptr_array_unref(fleet->hosts);
}

/* A host answers for one name, so that it cannot pass for two. Returns whether that is news. */
static bool answer_to_name(struct fleet *fleet, struct host *host)
{
    g_autofree char *own = g_ascii_strdown(host->status.name, -1);
    g_autofree char *brief = without_domain(own);
    const char *const candidates[] = { host->address, own, brief,
                                       g_hash_table_lookup(fleet->spellings, own) };
    for (size_t i = 0; i < G_N_ELEMENTS(candidates); i++) {
        if (candidates[i] == NULL ||
            g_strcmp0(g_hash_table_lookup(fleet->spellings, candidates[i]), candidates[i]) != 0)
            continue;
        host->is_expected = true;
        if (g_hash_table_remove(fleet->unanswered, candidates[i]))
            return true;
    }
    return false;
}

static struct host *add_host(struct fleet *fleet, const struct status *status,
                             const struct pgm_reply *reply)
{
    if (fleet->hosts->len == MOST_HOSTS)
        return NULL;
    struct host *host = g_new0(struct host, 1);
    host->status = *status;
    g_strlcpy(host->address, reply->address, sizeof host->address);
    g_ptr_array_add(fleet->hosts, host);
    g_hash_table_replace(fleet->by_id, &host->status.host, host);
    host->is_expected = fleet->names->len == 0;
    fleet->present += host->is_expected || answer_to_name(fleet, host);
    return host;
}

static struct host *find_or_add(struct fleet *fleet, const struct status *status,
                                const struct pgm_reply *reply, uint32_t call)
{
    struct run *run = g_hash_table_lookup(fleet->runs, &status->run);
    if (run != NULL && run->host->run == run->id)
        return status->sequence > run->host->sequence && status->host == run->host->status.host
                   ? run->host
                   : NULL;
    /* A run that outlives its successor's start is a twin, as of a cloned machine. */
    if (run != NULL && status->call <= run->replaced_at)
        return NULL;
    if (run == NULL && g_hash_table_size(fleet->runs) == MOST_RUNS)
        return NULL;
    struct host *host = run == NULL ? g_hash_table_lookup(fleet->by_id, &status->host) : NULL;
    if (host != NULL) {
        ((struct run *)g_hash_table_lookup(fleet->runs, &host->run))->replaced_at = call;
        host->restarts++;
    } else if ((host = add_host(fleet, status, reply)) == NULL) {
        return NULL;
    }
    if (run == NULL) {
        run = g_new0(struct run, 1);
        run->id = status->run;
        g_hash_table_insert(fleet->runs, &run->id, run);
    } else {
        run->host->restarts -= run->host->restarts > 0;
    }
    run->host = host;
    host->run = run->id;
    host->gained_at = 0;
    return host;
}

struct host *fleet_hear(struct fleet *fleet, const struct status *status,
                        const struct pgm_reply *reply, const struct moment *moment)
{
    struct host *host = find_or_add(fleet, status, reply, moment->call);
    if (host == NULL)
        return NULL;
    host->sequence = status->sequence;
    host->heard_at = moment->now;
    host->receiver = reply->receiver;
    g_strlcpy(host->address, reply->address, sizeof host->address);
    if (host->standing == HOST_WHOLE && !stage_is_final(status->stage))
        return host;

    const bool has_gained =
        host->gained_at == 0 || host->standing == HOST_SILENT ||
        status->stage != host->status.stage ||
        (stage_is_local(status->stage) ? status->lacking > host->status.lacking
                                       : status->lacking < host->status.lacking);
    if (host->standing != HOST_WHOLE || status->stage != STAGE_WHOLE)
        host->status = *status;
    if (!has_gained)
        return host;
    host->gained_at = moment->now;
    host->gained_in_turn = moment->turn;
    host->standing = status->stage == STAGE_WHOLE    ? HOST_WHOLE
                     : status->stage == STAGE_FAILED ? HOST_FAILED
                                                     : HOST_ACTIVE;
    return host;
}

struct host *fleet_find(const struct fleet *fleet, uint64_t run)
{
    const struct run *found = g_hash_table_lookup(fleet->runs, &run);
    return found != NULL && found->host->run == run ? found->host : NULL;
}

void fleet_judge(struct fleet *fleet, const struct moment *moment)
{
    for (guint i = 0; i < fleet->hosts->len; i++) {
        struct host *host = fleet->hosts->pdata[i];
        if (host->standing != HOST_ACTIVE)
            continue;
        const uint64_t in_vain = host->heard_at - host->gained_at;
        if (moment->now >= host->heard_at + fleet->timeout)
            host->standing = HOST_SILENT;
        else if (stage_is_local(host->status.stage)
                     ? in_vain / TIMEOUTS_FOR_LOCAL_WORK >= fleet->timeout
                     : in_vain >= fleet->timeout &&
                           moment->turn >= host->gained_in_turn + FRUITLESS_TURNS)
            host->standing = HOST_STUCK;
    }
}

struct census fleet_count(const struct fleet *fleet)
{
    struct census census = { .absent = fleet->expected - MIN(fleet->present, fleet->expected) };
    for (guint i = 0; i < fleet->hosts->len; i++) {
        const struct host *host = fleet->hosts->pdata[i];
        if (host->standing == HOST_ACTIVE) {
            census.active++;
            census.unready += host->status.stage < STAGE_FETCHING;
        } else if (host->is_expected) {
            ++*(host->standing == HOST_WHOLE ? &census.whole : &census.failed);
        }
    }
    return census;
}
