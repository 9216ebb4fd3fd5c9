#include "unwind/fallback.h"

#include <dlfcn.h>
#include <errno.h>

#include "unwind/libunwind.h"
#include "unwind/rules.h"
#include "util/arch.h"
#include "util/self.h"

static int (*unwind)(void **buffer, int capacity);

const char *fallback_load(void)
{
    if (unwind)
        return NULL;
    void *library = libunwind_open();
    *(void **)&unwind = library ? dlsym(library, "unw_backtrace") : NULL;
    return unwind ? NULL : dlerror();
}

static size_t call_libunwind(void **buffer, size_t capacity)
{
    if (!unwind || !libunwind_usable())
        return 0;
    int saved_errno = errno;
    self_enter();
    int count = unwind(buffer, (int)capacity);
    self_leave();
    errno = saved_errno;
    for (int i = 0; i < count; i++)
        buffer[i] = (void *)arch_unwound_address((uintptr_t)buffer[i]);
    return count > 0 ? count : 0;
}

struct backtrace fallback_unwind(struct caller caller, void **buffer, size_t capacity)
{
    void *innermost = (void *)arch_code_address(caller.frame[1]);
    size_t count = call_libunwind(buffer, capacity), first = 0;
    while (first < count && buffer[first] != innermost)
        first++;
    if (first == count) {
        buffer[0] = innermost;
        return (struct backtrace){buffer, 1, true};
    }
    size_t end = first;
    while (end < count && buffer[end])
        if (rules_is_context_end((uintptr_t)buffer[end++]))
            break;
    bool truncated = end - first > DEPTH_MAX || end == capacity;
    return (struct backtrace){buffer + first, end - first > DEPTH_MAX ? DEPTH_MAX : end - first,
                              truncated};
}
