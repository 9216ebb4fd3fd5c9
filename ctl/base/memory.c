#include "base/memory.h"

#include <malloc.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

static void *checked(void *block)
{
    if (!block) {
        fail("out of memory");
        exit(1);
    }
    return block;
}

/* Page faults are a sixth of the time for a large profile. The advice covers the block's whole
 * mapping, since one that is split can't be grown in place. */
static void *with_huge_pages(void *block)
{
    enum { LARGE = 4 << 20 };
    size_t size = malloc_usable_size(block), offset = (uintptr_t)block % getpagesize();
    if (size >= LARGE)
        madvise((char *)block - offset, offset + size, MADV_HUGEPAGE);
    return block;
}

void *xcalloc(size_t count, size_t size)
{
    return with_huge_pages(checked(calloc(count ? count : 1, size)));
}

void *xreallocarray(void *block, size_t count, size_t size)
{
    return with_huge_pages(checked(reallocarray(block, count ? count : 1, size)));
}

char *xstrdup(const char *text)
{
    return checked(strdup(text));
}

char *xstrndup(const char *text, size_t length)
{
    return checked(strndup(text, length));
}

char *xformat(const char *format, ...)
{
    char *text;
    va_list arguments;
    va_start(arguments, format);
    int length = vasprintf(&text, format, arguments);
    va_end(arguments);
    return checked(length < 0 ? NULL : text);
}

void free_pointer(void *pointer_to_pointer)
{
    free(*(void **)pointer_to_pointer);
}

void close_stream(FILE **stream)
{
    if (*stream)
        fclose(*stream);
}
