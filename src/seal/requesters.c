#include "seal/requesters.h"

#include <stdlib.h>

bool pgm_requesters_init(pgm_requesters *table, size_t capacity, uint64_t secret)
{
    *table = (pgm_requesters){ .capacity = capacity, .secret = secret };
    pgm_chain_init(&table->order);
    return pgm_hash_index_init(&table->index, capacity);
}

static void remove_requester(pgm_requesters *table, pgm_requester *requester)
{
    pgm_hash_index_remove(&table->index, &requester->in_index);
    pgm_node_remove(&requester->in_order);
    table->count--;
    pgm_wipe(&requester->key, sizeof requester->key);
    free(requester);
}

/* NULL stands for every addressee. */
void pgm_requesters_forget(pgm_requesters *table, const pgm_addressee *addressee)
{
    for (pgm_node *node = table->count ? pgm_chain_first(&table->order) : NULL; node;) {
        pgm_requester *requester = PGM_OWNER(node, pgm_requester, in_order);
        node = pgm_chain_after(&table->order, node);
        if (!addressee || requester->addressee == addressee)
            remove_requester(table, requester);
    }
}

void pgm_requesters_free(pgm_requesters *table)
{
    pgm_requesters_forget(table, NULL);
    pgm_hash_index_free(&table->index);
}

static uint64_t hash_of(const pgm_requesters *table, const pgm_salt *salt,
                        const pgm_addressee *addressee)
{
    const pgm_salt both[] = { *salt, addressee->latest.salt };
    return pgm_keyed_hash(table->secret, both, sizeof both);
}

pgm_requester *pgm_requesters_find(const pgm_requesters *table, const pgm_salt *salt,
                                   const pgm_addressee *addressee)
{
    const uint64_t hash = hash_of(table, salt, addressee);
    for (pgm_hashed *entry = NULL; (entry = pgm_hash_index_find(&table->index, hash, entry));) {
        pgm_requester *requester = PGM_OWNER(entry, pgm_requester, in_index);
        if (requester->addressee == addressee && pgm_salt_equal(&requester->salt, salt))
            return requester;
    }
    return NULL;
}

bool pgm_requester_is_replay(const pgm_requester *requester, const pgm_addressee *addressee,
                             const pgm_envelope *envelope)
{
    if (!requester)
        return envelope->source.count < addressee->least_echo;
    return envelope->source.count < requester->least_echo ||
           pgm_window_judge(&requester->window, envelope->header.mark.count) != PGM_COUNT_NEW;
}

/* A packet that echoes nothing has a count of 0 there, and raises no bar. */
static void forget_oldest(pgm_requesters *table)
{
    pgm_requester *oldest = PGM_OWNER(pgm_chain_first(&table->order), pgm_requester, in_order);
    if (oldest->highest_echo > 0)
        oldest->addressee->least_echo =
            pgm_max(oldest->addressee->least_echo, oldest->highest_echo + 1);
    remove_requester(table, oldest);
}

static pgm_requester *add(pgm_requesters *table, const pgm_salt *salt, pgm_addressee *addressee)
{
    pgm_requester *requester = calloc(1, sizeof *requester);
    if (!requester)
        return NULL;
    requester->salt = *salt;
    requester->addressee = addressee;
    requester->least_echo = addressee->least_echo;
    requester->window =
        (pgm_count_window){ .words = requester->words, .size = PGM_REQUESTER_WORDS };
    if (table->count == table->capacity)
        forget_oldest(table);
    table->count++;
    pgm_hash_index_add(&table->index, &requester->in_index, hash_of(table, salt, addressee));
    return requester;
}

bool pgm_requesters_note(pgm_requesters *table, pgm_requester *requester, pgm_addressee *addressee,
                         const pgm_envelope *envelope, const pgm_sender_key *key)
{
    if (!requester && !(requester = add(table, &envelope->header.mark.salt, addressee)))
        return false;
    requester->key = *key;
    requester->highest_echo = pgm_max(requester->highest_echo, envelope->source.count);
    pgm_window_note(&requester->window, envelope->header.mark.count);
    pgm_chain_append(&table->order, &requester->in_order);
    return true;
}
