/* printf() conversions for size_t and ssize_t. */
#ifndef PGM_ZINTTYPES_H
#define PGM_ZINTTYPES_H

#define PRIzd "zd"
#define PRIzi "zi"
#define PRIzo "zo"
#define PRIzu "zu"
#define PRIzx "zx"
#define PRIzX "zX"

#endif
