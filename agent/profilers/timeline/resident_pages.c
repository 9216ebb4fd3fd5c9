#include "profilers/timeline/resident_pages.h"

#include <fcntl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "os/descriptor.h"
#include "util/compiler.h"

enum { WINDOW_PAGES = 2048, PRESENT_BIT = 63, EXCLUSIVE_BIT = 56 };

static int pagemap = -1;
static bool mincore_is_safe;

/* Static, because a thread that exits may have a small stack. The command lock guards it. */
static union {
    unsigned char flags[WINDOW_PAGES];
    uint64_t entries[WINDOW_PAGES];
} window LARGE;

bool resident_pages_begin(bool under_seccomp)
{
    mincore_is_safe = !under_seccomp;
    /* A process that has dropped root may not open its own pagemap. */
    return descriptor_open(&pagemap, AT_FDCWD, "/proc/thread-self/pagemap", O_RDONLY, 0) ||
           mincore_is_safe;
}

void resident_pages_end(void)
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

static size_t count_by_pagemap(uintptr_t first, size_t pages, int bit)
{
    long size = sizeof(window.entries[0]);
    long read = syscall(SYS_pread64, pagemap, window.entries, pages * size, first * size) / size;
    size_t present = 0;
    for (long i = 0; i < read; i++)
        present += window.entries[i] >> bit & 1;
    return present;
}

static uint64_t count(uintptr_t start, uintptr_t end, bool by_mincore, int bit)
{
    size_t page_size = getpagesize();
    uintptr_t last = (end + page_size - 1) / page_size;
    uint64_t present = 0;
    for (uintptr_t first = start / page_size; first < last; first += WINDOW_PAGES) {
        size_t pages = last - first < WINDOW_PAGES ? last - first : WINDOW_PAGES;
        present += by_mincore ? count_by_mincore(first, pages, page_size)
                              : count_by_pagemap(first, pages, bit);
    }
    return present * page_size;
}

uint64_t resident_pages_bytes(uintptr_t start, uintptr_t end)
{
    return count(start, end, mincore_is_safe, PRESENT_BIT);
}

uint64_t resident_pages_written_bytes(uintptr_t start, uintptr_t end)
{
    return count(start, end, pagemap < 0, EXCLUSIVE_BIT);
}
