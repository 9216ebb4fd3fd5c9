#include "heap/fallback.h"

#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>

#include "base/library.h"
#include "heap/arch.h"
#include "heap/rules.h"

static int (*unwind)(void **buffer, int capacity);
static _Atomic unsigned threads_inside;
static bool unusable;

const char *fallback_load(void)
{
    if (unwind)
        return NULL;
    void *library = library_open("libunwind.so.8");
    *(void **)&unwind = library ? dlsym(library, "unw_backtrace") : NULL;
    return unwind ? NULL : dlerror();
}

static size_t call_libunwind(void **buffer, size_t capacity)
{
    if (!unwind || unusable)
        return 0;
    /* libunwind probes memory with read and write, and malloc must not be a cancellation point. */
    int saved_errno = errno, cancel_state;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    self_enter();
    threads_inside++;
    int count = unwind(buffer, (int)capacity);
    threads_inside--;
    self_leave();
    pthread_setcancelstate(cancel_state, NULL);
    errno = saved_errno;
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

/* A thread that was inside libunwind is gone now, and its locks stay held. */
void fallback_after_fork(void)
{
    unusable |= threads_inside != 0;
}
