/* Testing an address without touching it. */
#pragma once

#include <errno.h>
#include <linux/futex.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { SMALLEST_PAGE = 4096 };

/* This futex operation reads the word, and wakes and moves nobody. No seccomp filter forbids it. */
static inline bool page_is_readable(uintptr_t page)
{
    int saved_errno = errno;
    bool readable =
        syscall(SYS_futex, page, FUTEX_CMP_REQUEUE_PRIVATE, 0, 0L, page, 0) >= 0 || errno == EAGAIN;
    errno = saved_errno;
    return readable;
}
