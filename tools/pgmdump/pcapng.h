/* Reads pcapng. libpcap refuses a file whose interfaces differ in link type or snap length, which
 * is what Wireshark saves from several interfaces and what mergecap makes. */
#ifndef PGMDUMP_PCAPNG_H
#define PGMDUMP_PCAPNG_H

#include <pcap/pcap.h>

enum { PCAPNG_FIRST_BYTE = 0x0a };

struct pcapng;

struct pcapng_frame {
    struct pcap_pkthdr header; /* with nanoseconds */
    const u_char *bytes;       /* valid until the next frame */
    int link_type;
    uint32_t interface; /* from 1; 0 while the file has only one */
};

/* Reads the first block. NULL if that is not a section header. The stream stays the caller's. */
struct pcapng *pcapng_open(FILE *stream);

/* Returns as pcap_next_ex() does for a file. */
int pcapng_next(struct pcapng *file, struct pcapng_frame *frame);

void pcapng_free(struct pcapng *file);

#endif
