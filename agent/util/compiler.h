/* Short names for the compiler's attributes and built-ins. */
#pragma once

/* Marks a function that the agent puts in front of the host's. All else is hidden. */
#define EXPORT __attribute__((visibility("default")))

/* On a declaration, this saves a load through the GOT. */
#define HIDDEN __attribute__((visibility("hidden")))

/* For a zeroed variable of a kilobyte or more that a short process uses little of. The link sorts
 * these after all the others, which then fill few pages. */
#define LARGE __attribute__((section(".bss.zzz_large")))

#define ALWAYS_INLINE static inline __attribute__((always_inline))
#define NO_INLINE __attribute__((noinline))

/* For a function that reads another thread's counters while that thread counts on. */
#define READS_RACILY __attribute__((no_sanitize("thread")))

#define LIKELY(condition) __builtin_expect(!!(condition), 1)
#define UNLIKELY(condition) __builtin_expect(!!(condition), 0)
#define ASSUME(condition) ((condition) ? (void)0 : __builtin_unreachable())
#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
