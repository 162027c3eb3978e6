/* The limits of rate, congestion, flow and the journal, which a packet meets as it enters the
 * window. */
#ifndef PGM_PROTOCOL_SEND_GATE_H
#define PGM_PROTOCOL_SEND_GATE_H

typedef struct pgm_source pgm_source;

enum { PGM_MAX_UNSENT = 256 };

typedef enum pgm_admission {
    PGM_ADMITTED,
    PGM_WAIT_FOR_RATE,
    PGM_WAIT_FOR_RECEIVERS, /* congestion or flow control */
    PGM_WAIT_FOR_OUTPUT,    /* too much is unsent */
    PGM_WAIT_FOR_JOURNAL,   /* or unwritten */
    PGM_ADMISSION_NO_MEMORY
} pgm_admission;

/* Whether the next packet would be admitted. Sets resume_at if not. */
pgm_admission pgm_source_gate(pgm_source *source);

#endif
