/* Lets the tests' programs compile against an old glibc. They make by syscall() the calls that it
 * lacks, as real programs do. */
#pragma once

#define _GNU_SOURCE 1
#include <limits.h>

#ifdef __cplusplus
extern "C" {
#endif
#include "../../../include/old_glibc.h"
#ifdef __cplusplus
}
#endif

#if !__GLIBC_PREREQ(2, 34)
#define close_range(...) syscall(SYS_close_range, __VA_ARGS__)
#define closefrom(first) close_range(first, ~0U, 0)
#define execveat(...) syscall(SYS_execveat, __VA_ARGS__)
#define _Fork() syscall(SYS_fork)
#define _SC_MINSIGSTKSZ _SC_THREAD_STACK_MIN
#endif
