/* Linux's constants that the oldest supported headers lack. Include this wherever one is used.
 *
 * A program often runs on a newer kernel than it was built for, so nothing is compiled out: the
 * caller tries the feature, and copes if the kernel refuses it. The values are the same on every
 * architecture. Beside each is the release of Linux that brought it. */
#ifndef PGM_BASE_KERNEL_ABI_H
#define PGM_BASE_KERNEL_ABI_H

#include <fcntl.h>
#include <netinet/in.h>
#include <netinet/udp.h>

#ifndef IPV6_FREEBIND
#define IPV6_FREEBIND 78 /* 4.15 */
#endif

#ifndef UDP_SEGMENT
#define UDP_SEGMENT 103 /* 4.18 */
#endif

#ifndef IPV6_MULTICAST_ALL
#define IPV6_MULTICAST_ALL 29 /* 4.20 */
#endif

#ifndef UDP_GRO
#define UDP_GRO 104 /* 5.0 */
#endif

#ifndef F_SEAL_FUTURE_WRITE
#define F_SEAL_FUTURE_WRITE 0x0010 /* 5.1 */
#endif

#endif
