#include "timeline/residency.h"

#include <fcntl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/descriptor.h"

enum { WINDOW_PAGES = 2048, PRESENT_BIT = 63 };

static int pagemap = -1;

/* Static, because a thread that exits may have a small stack. The command lock guards it. */
static union {
    unsigned char flags[WINDOW_PAGES];
    uint64_t entries[WINDOW_PAGES];
} window;

bool residency_begin(bool under_seccomp)
{
    return !under_seccomp || descriptor_open(&pagemap, AT_FDCWD, "/proc/thread-self/pagemap", O_RDONLY, 0);
}

void residency_end(void)
{
    descriptor_close(&pagemap);
}

static size_t count_by_mincore(uintptr_t first, size_t pages, size_t page_size)
{
    size_t present = 0;
    if (syscall(SYS_mincore, first * page_size, pages * page_size, window.flags) == 0)
        for (size_t i = 0; i < pages; i++)
            present += window.flags[i] & 1;
    return present;
}

static size_t count_by_pagemap(uintptr_t first, size_t pages)
{
    long size = sizeof(window.entries[0]);
    long read = syscall(SYS_pread64, pagemap, window.entries, pages * size, first * size) / size;
    size_t present = 0;
    for (long i = 0; i < read; i++)
        present += window.entries[i] >> PRESENT_BIT;
    return present;
}

uint64_t residency_bytes(uintptr_t start, uintptr_t end)
{
    size_t page_size = getpagesize();
    uintptr_t last = (end + page_size - 1) / page_size;
    uint64_t present = 0;
    for (uintptr_t first = start / page_size; first < last; first += WINDOW_PAGES) {
        size_t pages = last - first < WINDOW_PAGES ? last - first : WINDOW_PAGES;
        present += pagemap < 0 ? count_by_mincore(first, pages, page_size)
                               : count_by_pagemap(first, pages);
    }
    return present * page_size;
}
