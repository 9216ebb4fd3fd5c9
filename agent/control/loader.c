#include "control/loader.h"

#include <dlfcn.h>
#include <link.h>
#include <pthread.h>
#include <unistd.h>

static pthread_mutex_t *list_lock;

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

void loader_find_lock(void)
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

void loader_reset_lock(void)
{
    if (list_lock)
        *list_lock = (pthread_mutex_t)PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
}
