#include "protocol/receive/paths.h"

#define PATH_LAG (50 * PGM_MS)
#define PATH_MEMORY (2 * PGM_SECOND)

void pgm_paths_init(pgm_paths *paths, const pgm_context *context, const pgm_incoming *origin)
{
    paths->group = pgm_addr_is_multicast(&origin->to) ? origin->to : context->group;
    paths->group.port = 0;
    paths->current = origin->path;
    paths->each[origin->path].upstream = paths->each[origin->path].source = origin->from;
}

void pgm_paths_learn(pgm_paths *paths, const pgm_context *context, const pgm_packet *spm,
                     const pgm_incoming *origin)
{
    pgm_path_back *path = &paths->each[origin->path];
    path->source = path->upstream = origin->from;
    if (context->link.spms_name_the_way_back && spm->nla.family == origin->from.family &&
        !pgm_addr_is_unspecified(&spm->nla) && !pgm_addr_is_multicast(&spm->nla))
        memcpy(path->upstream.bytes, spm->nla.bytes, sizeof spm->nla.bytes);
}

/* A path that brings nothing is down; one that brings no NCF may be down one way. */
void pgm_paths_choose(pgm_paths *paths, uint64_t now, bool went_unanswered)
{
    const uint8_t other = paths->current ^ 1U;
    const uint64_t heard_at = paths->each[other].heard_at;
    if (paths->each[other].upstream.family != AF_UNSPEC &&
        (heard_at > paths->each[paths->current].heard_at + PATH_LAG ||
         (went_unanswered && heard_at + PATH_MEMORY > now)))
        paths->current = other;
}
