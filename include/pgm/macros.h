/* Compiler hints and small macros that libpgm programs expect. */
#ifndef PGM_MACROS_H
#define PGM_MACROS_H

#include <stddef.h>

/* What stands between these has C linkage, and is exported from the shared library. */
#if defined(__cplusplus) && !defined(PGM_CPP_COMPILATION)
#define PGM_BEGIN_DECLS \
    extern "C" {        \
    _Pragma("GCC visibility push(default)")
#define PGM_END_DECLS             \
    _Pragma("GCC visibility pop") \
    }
#else
#define PGM_BEGIN_DECLS _Pragma("GCC visibility push(default)")
#define PGM_END_DECLS _Pragma("GCC visibility pop")
#endif

#define PGM_GNUC_ALLOC_SIZE(bytes) __attribute__((__alloc_size__(bytes)))
#define PGM_GNUC_ALLOC_SIZE2(count, bytes) __attribute__((__alloc_size__(count, bytes)))
#define PGM_GNUC_CACHELINE_ALIGNED __attribute__((__aligned__(64)))
#define PGM_GNUC_CONST __attribute__((__const__))
#define PGM_GNUC_FORMAT(at) __attribute__((__format_arg__(at)))
#define PGM_GNUC_MALLOC __attribute__((__malloc__))
#define PGM_GNUC_NORETURN __attribute__((__noreturn__))
#define PGM_GNUC_NULL_TERMINATED __attribute__((__sentinel__))
#define PGM_GNUC_PRINTF(at, first) __attribute__((__format__(__printf__, at, first)))
#define PGM_GNUC_PURE __attribute__((__pure__))
#define PGM_GNUC_READ_MOSTLY __attribute__((__section__(".data.read_mostly")))
#define PGM_GNUC_SCANF(at, first) __attribute__((__format__(__scanf__, at, first)))
#define PGM_GNUC_UNUSED __attribute__((__unused__))
#define PGM_GNUC_WARN_UNUSED_RESULT __attribute__((__warn_unused_result__))
#ifdef HAVE_DSO_VISIBILITY
#define PGM_GNUC_INTERNAL __attribute__((__visibility__("hidden")))
#else
#define PGM_GNUC_INTERNAL
#endif

#define PGM_LIKELY(condition) __builtin_expect(!!(condition), 1)
#define PGM_UNLIKELY(condition) __builtin_expect(!!(condition), 0)

#define PGM_PASTE_ARGS(left, right) left##right
#define PGM_PASTE(left, right) PGM_PASTE_ARGS(left, right)

/* An array type, so that it works in every dialect of C and C++. */
#define PGM_STATIC_ASSERT(condition) \
    typedef char PGM_PASTE(pgm_holds_, __COUNTER__)[(condition) ? 1 : -1] PGM_GNUC_UNUSED

#define PGM_N_ELEMENTS(array) (sizeof(array) / sizeof((array)[0]))
#define PGM_OFFSETOF(type, member) offsetof(type, member)

#ifndef FALSE
#define FALSE (0)
#endif
#ifndef TRUE
#define TRUE (1)
#endif

/* These evaluate their arguments more than once. */
#ifndef MIN
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#endif
#ifndef MAX
#define MAX(a, b) ((a) > (b) ? (a) : (b))
#endif
#ifndef ABS
#define ABS(value) ((value) < 0 ? -(value) : (value))
#endif
#ifndef CLAMP
#define CLAMP(value, low, high) ((value) > (high) ? (high) : (value) < (low) ? (low) : (value))
#endif

#endif
