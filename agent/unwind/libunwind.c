#include "unwind/libunwind.h"

#include <dlfcn.h>
#include <errno.h>
#include <limits.h>
#include <linux/futex.h>
#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "os/glibc.h"
#include "os/got.h"
#include "os/library.h"
#include "os/next.h"
#include "os/object.h"
#include "util/self.h"

/* Numbers that no descriptor can have. */
enum { PIPE_READ = INT_MAX - 1, PIPE_WRITE = INT_MAX };

static _Thread_local bool signals_blocked;
static _Atomic int locks_held;
static _Thread_local volatile int own_locks_held;
static bool locks_lost;

static int make_no_pipe(int ends[2], int flags)
{
    (void)flags;
    ends[0] = PIPE_READ;
    ends[1] = PIPE_WRITE;
    return 0;
}

static ssize_t read_unless_pipe(int fd, void *buffer, size_t count)
{
    if (fd != PIPE_READ)
        return read(fd, buffer, count);
    errno = EAGAIN;
    return -1;
}

/* This futex operation reads the word, and wakes and moves nobody. */
static long probe_memory(long address)
{
    long word = address & ~3L;
    errno = 0;
    NEXT(syscall)(SYS_futex, word, FUTEX_CMP_REQUEUE_PRIVATE, 0, 0L, word, 0);
    return errno == EFAULT ? -1 : 1;
}

static ssize_t write_unless_pipe(int fd, const void *bytes, size_t count)
{
    return fd == PIPE_WRITE ? probe_memory((long)bytes) : write(fd, bytes, count);
}

static long call_unless_pipe(long number, long a, long b, long c, long d, long e, long f)
{
    if (number == SYS_write && (int)a == PIPE_WRITE)
        return probe_memory(b);
    return NEXT(syscall)(number, a, b, c, d, e, f);
}

/* libunwind blocks signals around its locks: by sigprocmask, or from 1.8 on by pthread_sigmask. */
static int change_mask(int how, const sigset_t *set, sigset_t *old)
{
    return signals_blocked ? 0 : NEXT(sigprocmask)(how, set, old);
}

static int change_thread_mask(int how, const sigset_t *set, sigset_t *old)
{
    return change_mask(how, set, old) == 0 ? 0 : errno;
}

static int lock_counted(pthread_mutex_t *mutex)
{
    own_locks_held++;
    locks_held++;
    return pthread_mutex_lock(mutex);
}

static int unlock_counted(pthread_mutex_t *mutex)
{
    int result = pthread_mutex_unlock(mutex);
    locks_held--;
    own_locks_held--;
    return result;
}

/* The search's data begins with the address that it is after. So it is shown only the object that
 * holds the address, which the loader can find without a lock. */
static int visit_one_object(int (*visit)(struct dl_phdr_info *, size_t, void *), void *search)
{
    if (!self_busy())
        return dl_iterate_phdr(visit, search);
    struct found_object found;
    if (!glibc_find_object(*(void **)search, &found) || !found.eh_frame_header)
        return 0;
    uintptr_t bias = found.map->l_addr, start = found.start;
    size_t size = found.end - start;
    const ElfW(Phdr) headers[] = {
        {.p_type = PT_LOAD, .p_vaddr = start - bias, .p_filesz = size, .p_memsz = size},
        {.p_type = PT_GNU_EH_FRAME, .p_vaddr = (uintptr_t)found.eh_frame_header - bias},
    };
    struct dl_phdr_info object = {.dlpi_addr = bias,
                                  .dlpi_name = found.map->l_name,
                                  .dlpi_phdr = headers,
                                  .dlpi_phnum = COUNT_OF(headers)};
    return visit(&object, sizeof(object), search);
}

static void *choose_import(const char *symbol, void *current, void *context)
{
    static const struct {
        const char *symbol;
        void *replacement;
    } imports[] = {
        {"pipe2", make_no_pipe},
        {"read", read_unless_pipe},
        {"write", write_unless_pipe},
        {"syscall", call_unless_pipe},
        {"sigprocmask", change_mask},
        {"pthread_sigmask", change_thread_mask},
        {"pthread_mutex_lock", lock_counted},
        {"pthread_mutex_unlock", unlock_counted},
        {"dl_iterate_phdr", visit_one_object},
    };
    (void)current, (void)context;
    for (size_t i = 0; i < COUNT_OF(imports); i++)
        if (strcmp(symbol, imports[i].symbol) == 0)
            return imports[i].replacement;
    return NULL;
}

static int redirect_if_holder(struct dl_phdr_info *object, size_t size, void *function)
{
    (void)size;
    return object_segment(object, function) && got_redirect(object, choose_import, NULL);
}

static void in_forked_child(void)
{
    locks_lost |= locks_held > 0;
}

void *libunwind_open(void)
{
    static bool watching_forks;
    void *library = library_open("libunwind.so.8");
    if (!library)
        return NULL;
    if (!watching_forks)
        watching_forks = pthread_atfork(NULL, NULL, in_forked_child) == 0;
    dl_iterate_phdr(redirect_if_holder, dlsym(library, "unw_backtrace"));
    return library;
}

bool libunwind_usable(void)
{
    return !locks_lost && own_locks_held == 0;
}

void libunwind_assume_blocked(bool blocked)
{
    signals_blocked = blocked;
}
