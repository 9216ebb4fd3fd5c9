#include "profilers/heap/leak_pages.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

enum { WINDOW_PAGES = 512, GUARD_REGION_BIT = 58, PRESENT_OR_SWAPPED_SHIFT = 62 };

static int pagemap;

bool used_pages_begin(void)
{
    pagemap = open("/proc/self/pagemap", O_RDONLY);
    return pagemap >= 0;
}

static bool read_entries(uintptr_t first, size_t count, uint64_t *entries)
{
    ssize_t size = (ssize_t)(count * sizeof(*entries));
    return pread(pagemap, entries, size, (off_t)(first / getpagesize() * sizeof(*entries))) == size;
}

static void find_used(uintptr_t first, size_t count, bool is_shared, unsigned char *used)
{
    size_t page = getpagesize();
    uint64_t entries[WINDOW_PAGES];
    if (is_shared && mincore((void *)first, count * page, used) == 0)
        return;
    bool known = read_entries(first, count, entries);
    for (size_t i = 0; i < count; i++)
        used[i] = !known ||
                  (entries[i] >> PRESENT_OR_SWAPPED_SHIFT && !(entries[i] >> GUARD_REGION_BIT & 1));
}

void used_pages_each(uintptr_t start, uintptr_t end, bool is_shared, used_page_visitor *visit,
                     void *context)
{
    uintptr_t page = getpagesize();
    for (uintptr_t first = start & -page; first < end; first += WINDOW_PAGES * page) {
        unsigned char used[WINDOW_PAGES];
        size_t count = (end - first + page - 1) / page;
        count = count < WINDOW_PAGES ? count : WINDOW_PAGES;
        find_used(first, count, is_shared, used);
        for (uintptr_t i = 0, at = first; i < count; i++, at += page)
            if (used[i] & 1)
                visit(at > start ? at : start, at + page < end ? at + page : end, context);
    }
}

uintptr_t guard_pages_find(uintptr_t start, uintptr_t end, bool is_guard)
{
    uintptr_t page = getpagesize();
    for (uintptr_t first = start; first < end; first += WINDOW_PAGES * page) {
        uint64_t entries[WINDOW_PAGES];
        size_t count = (end - first) / page < WINDOW_PAGES ? (end - first) / page : WINDOW_PAGES;
        bool known = read_entries(first, count, entries);
        for (size_t i = 0; i < count; i++)
            if ((known && entries[i] >> GUARD_REGION_BIT & 1) == is_guard)
                return first + i * page;
    }
    return end;
}
