#include "util/pages.h"

#include <errno.h>
#include <stdatomic.h>
#include <stdint.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "util/compiler.h"

/* Mappings are listed only so that pages_each() can find them. One that finds the list full
 * still works. The system calls are made directly because tcmalloc puts hooks on mmap. */
enum { LISTED_MAX = 1 << 15, FIRST_RESERVE = 4096 };

static struct {
    _Atomic(void *) start;
    _Atomic size_t size;
} listed[LISTED_MAX] LARGE;
static _Atomic size_t listed_end;

/* Blocks of one page come and go in every save. Clearing one is cheaper than mapping it again. */
enum { SMALL_BYTES = 4096, SPARES_MAX = 8 };
static _Atomic(void *) spares[SPARES_MAX];

static void *take_spare(void)
{
    for (size_t i = 0; i < SPARES_MAX; i++) {
        void *block = spares[i] ? atomic_exchange(&spares[i], NULL) : NULL;
        if (block)
            return memset(block, 0, SMALL_BYTES);
    }
    return NULL;
}

static bool keep_spare(void *block)
{
    for (size_t i = 0; i < SPARES_MAX; i++)
        if (atomic_compare_exchange_strong(&spares[i], &(void *){NULL}, block))
            return true;
    return false;
}

static void relist(void *old_start, void *start, size_t size)
{
    for (size_t i = 0; i < LISTED_MAX && (!old_start || i < listed_end); i++) {
        void *expected = old_start;
        /* To read a new page before writing it would take two faults. */
        if ((i < listed_end && listed[i].start != old_start) ||
            !atomic_compare_exchange_strong(&listed[i].start, &expected, start))
            continue;
        if (start)
            listed[i].size = size;
        for (size_t end = listed_end; end <= i;)
            if (atomic_compare_exchange_weak(&listed_end, &end, i + 1))
                break;
        return;
    }
}

static void *map_unlisted(size_t size)
{
    int saved_errno = errno;
    void *block = (void *)syscall(SYS_mmap, NULL, size, (long)(PROT_READ | PROT_WRITE),
                                  (long)(MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE), -1L, 0L);
    errno = saved_errno;
    return block == MAP_FAILED ? NULL : block;
}

/* Blocks are cut from its end, and then unmapped or moved like any other. */
static char *_Atomic stock;
static _Atomic size_t stock_size;

void pages_expect(size_t size)
{
    if (stock)
        return;
    stock = map_unlisted(size);
    if (!stock)
        return;
    /* Where huge pages are the default, each first touch would clear 2 MiB. */
    pages_advise(stock, size, MADV_NOHUGEPAGE);
    stock_size = size;
}

/* The kernel aligns larger blocks for huge pages. */
static void *take_from_stock(size_t size)
{
    size_t page_size = getpagesize(), rounded = (size + page_size - 1) & -page_size;
    for (size_t left = stock_size; size && size < HUGE_PAGE_SIZE && rounded <= left;)
        if (atomic_compare_exchange_weak(&stock_size, &left, left - rounded))
            return stock + left - rounded;
    return NULL;
}

void *pages_map(size_t size)
{
    void *block = size && size <= SMALL_BYTES ? take_spare() : NULL;
    if (block)
        return block;
    block = take_from_stock(size) ?: map_unlisted(size);
    if (block)
        relist(NULL, block, size);
    return block;
}

void pages_advise(void *block, size_t size, int advice)
{
    int saved_errno = errno;
    madvise(block, size, advice);
    errno = saved_errno;
}

void pages_zero(void *block, size_t size)
{
    int saved_errno = errno;
    if (madvise(block, size, MADV_DONTNEED) != 0)
        memset(block, 0, size);
    errno = saved_errno;
}

void *pages_map_dense(size_t size)
{
    void *block = pages_map(size);
    if (block && size >= HUGE_PAGE_SIZE)
        pages_advise(block, size, MADV_HUGEPAGE);
    if (block)
        pages_advise(block, size, MADV_POPULATE_WRITE);
    return block;
}

/* May move the block. On failure the old block stays as it was. */
static void *pages_resize(void *block, size_t old_size, size_t new_size)
{
    if (!block)
        return pages_map(new_size);
    int saved_errno = errno;
    relist(block, NULL, 0);
    void *moved = (void *)syscall(SYS_mremap, block, old_size, new_size, (long)MREMAP_MAYMOVE);
    errno = saved_errno;
    if (moved == MAP_FAILED) {
        relist(NULL, block, old_size);
        return NULL;
    }
    relist(NULL, moved, new_size);
    return moved;
}

void pages_unmap(void *block, size_t size)
{
    if (!block || (size <= SMALL_BYTES && keep_spare(block)))
        return;
    int saved_errno = errno;
    relist(block, NULL, 0);
    syscall(SYS_munmap, block, size);
    errno = saved_errno;
}

bool pages_reserve(void *pointer_to_items, size_t *capacity, size_t count, size_t item_size)
{
    if (count <= *capacity)
        return true;
    size_t wanted = *capacity ? 2 * *capacity : (FIRST_RESERVE + item_size - 1) / item_size;
    if (wanted < count)
        wanted = count;
    if (wanted > SIZE_MAX / item_size)
        return false;
    void **items = pointer_to_items;
    void *moved = pages_resize(*items, *capacity * item_size, wanted * item_size);
    if (!moved)
        return false;
    *items = moved;
    *capacity = wanted;
    return true;
}

void pages_each(void (*visit)(uintptr_t start, size_t size, void *context), void *context)
{
    size_t left = stock_size;
    if (left)
        visit((uintptr_t)stock, left, context);
    for (size_t i = 0; i < listed_end; i++) {
        void *start = listed[i].start;
        if (start)
            visit((uintptr_t)start, listed[i].size, context);
    }
}
