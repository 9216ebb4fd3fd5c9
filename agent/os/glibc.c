#include "os/glibc.h"

#include <dlfcn.h>
#include <link.h>
#include <string.h>
#include <unistd.h>

static pthread_mutex_t *list_lock;
static const volatile unsigned *thread_count;
static size_t (*minimum_stack)(const pthread_attr_t *attributes);

/* glibc doesn't say where in its state the lock is. It is the one that nested walks hold exactly
 * this many times. */
enum { HOLDS = 5 };

struct search {
    char *state;
    size_t size;
    int depth;
};

static int search_while_held(struct dl_phdr_info *object, size_t size, void *pointer)
{
    struct search *search = pointer;
    (void)object, (void)size;
    if (++search->depth < HOLDS)
        return dl_iterate_phdr(search_while_held, search);
    pid_t self = gettid();
    for (size_t at = 0; at + sizeof(pthread_mutex_t) <= search->size; at += sizeof(void *)) {
        pthread_mutex_t *lock = (pthread_mutex_t *)(search->state + at);
        if (lock->__data.__owner == self && lock->__data.__count == HOLDS &&
            lock->__data.__kind == PTHREAD_MUTEX_RECURSIVE_NP)
            list_lock = lock;
    }
    return 1;
}

static void find_loader_lock(void)
{
    Dl_info unused;
    const ElfW(Sym) *symbol = NULL;
    struct search search = {.state = dlsym(RTLD_DEFAULT, "_rtld_global")};
    if (!search.state || !dladdr1(search.state, &unused, (void **)&symbol, RTLD_DL_SYMENT) ||
        !symbol)
        return;
    search.size = symbol->st_size;
    dl_iterate_phdr(search_while_held, &search);
}

void glibc_reset_loader_lock(void)
{
    if (list_lock)
        *list_lock = (pthread_mutex_t)PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
}

void glibc_load(void)
{
    find_loader_lock();
    thread_count = dlsym(RTLD_DEFAULT, "__nptl_nthreads");
    minimum_stack = dlsym(RTLD_DEFAULT, "__pthread_get_minstack");
}

bool glibc_find_object(const void *address, struct found_object *found)
{
    struct dl_find_object object;
    if (_dl_find_object((void *)address, &object) != 0)
        return false;
    *found = (struct found_object){object.dlfo_link_map, (uintptr_t)object.dlfo_map_start,
                                   (uintptr_t)object.dlfo_map_end, object.dlfo_eh_frame};
    return true;
}

const char *error_text(int error)
{
    const char *text = strerrordesc_np(error);
    return text ? text : "Unknown error";
}

const char *glibc_signal_name(int signal)
{
    return sigabbrev_np(signal);
}

unsigned glibc_thread_count(void)
{
    return thread_count ? *thread_count : 0;
}

size_t glibc_minimum_stack(const pthread_attr_t *attributes)
{
    return minimum_stack ? minimum_stack(attributes) : 0;
}

uintptr_t glibc_main_stack_end(void)
{
    extern void *__libc_stack_end;
    return (uintptr_t)__libc_stack_end;
}
