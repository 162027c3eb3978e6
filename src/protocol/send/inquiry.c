#include "protocol/send/inquiry.h"

#include "protocol/send/source.h"

#define ASK_INTERVAL (50 * PGM_MS)
#define ANSWER_TIME (200 * PGM_MS) /* beyond the round trip; covers a witness's back-off */
#define MEMORY (5 * PGM_SECOND)

enum { EARLY_ASKS = 4, CLOSINGS = 8 }; /* the path is lossy, after all */

void pgm_inquiry_suspect(pgm_source *source, struct pgm_receiver_stats *receiver)
{
    pgm_inquiry *inquiry = &source->inquiry;
    const uint64_t now = source->context->now;
    if (now < inquiry->shared_until) {
        receiver->flags &= ~(uint32_t)PGM_RECEIVER_CRYBABY;
        return;
    }
    if (!pgm_inquiry_is_open(inquiry, now))
        inquiry->asks = 0;
    inquiry->open_until = now + MEMORY + pgm_reach_trip(source);
    if (inquiry->asks == EARLY_ASKS) {
        if (now >= inquiry->asked_at + pgm_reach_trip(source) + ANSWER_TIME)
            receiver->flags |= PGM_RECEIVER_CRYBABY;
    } else if (now >= inquiry->asked_at + pgm_max(ASK_INTERVAL, pgm_spm_interval(source))) {
        inquiry->asks++;
        inquiry->asked_at = now;
        pgm_spm_request(source);
    }
}

void pgm_inquiry_take_answer(pgm_source *source)
{
    pgm_inquiry *inquiry = &source->inquiry;
    if (pgm_inquiry_is_open(inquiry, source->context->now)) {
        inquiry->open_until = 0;
        inquiry->shared_until = source->context->now + MEMORY;
        inquiry->closings_left = CLOSINGS;
        source->context->stats->shared_losses++;
    }
    /* An SPM tells the other witnesses not to speak. If another does, they may all have missed it.
     */
    if (inquiry->closings_left > 0 && !source->relief.pace) {
        inquiry->closings_left--;
        pgm_spm_send(source);
    }
}
