/* A writer's options, from those of a socket. */
#ifndef PGM_JOURNAL_OPTIONS_H
#define PGM_JOURNAL_OPTIONS_H

#include "config/config.h"
#include "journal/writer.h"

static inline pgm_journal_options pgm_journal_options_of(const pgm_config *config)
{
    return (pgm_journal_options){ .retain_bytes = config->retain_bytes,
                                  .retain_ns = config->retain_time * 1000,
                                  .sync_ns = config->sync == UINT64_MAX ? PGM_SYNC_NEVER
                                                                        : config->sync * 1000 };
}

#endif
