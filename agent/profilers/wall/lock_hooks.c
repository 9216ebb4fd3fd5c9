#include "profilers/wall/lock_hooks.h"

#include <pthread.h>
#include <semaphore.h>
#include <string.h>

#include "os/exports.h"
#include "os/object.h"
#include "os/objects.h"
#include "os/rebind.h"
#include "profilers/backends.h"
#include "profilers/wall/futex_hook.h"
#include "profilers/wall/locks.h"

typedef const struct timespec *deadline;

/* The functions that wait: the name, the one that only tries, and the parameters. */
#define WAITING_FUNCTIONS(X)                                                                       \
    X(pthread_mutex_lock, try_mutex, (pthread_mutex_t * lock), (lock))                             \
    X(pthread_mutex_timedlock, try_mutex, (pthread_mutex_t * lock, deadline end), (lock, end))     \
    X(pthread_mutex_clocklock, try_mutex, (pthread_mutex_t * lock, clockid_t id, deadline end),    \
      (lock, id, end))                                                                             \
    X(pthread_rwlock_rdlock, try_read, (pthread_rwlock_t * lock), (lock))                          \
    X(pthread_rwlock_timedrdlock, try_read, (pthread_rwlock_t * lock, deadline end), (lock, end))  \
    X(pthread_rwlock_clockrdlock, try_read, (pthread_rwlock_t * lock, clockid_t id, deadline end), \
      (lock, id, end))                                                                             \
    X(pthread_rwlock_wrlock, try_write, (pthread_rwlock_t * lock), (lock))                         \
    X(pthread_rwlock_timedwrlock, try_write, (pthread_rwlock_t * lock, deadline end), (lock, end)) \
    X(pthread_rwlock_clockwrlock, try_write,                                                       \
      (pthread_rwlock_t * lock, clockid_t id, deadline end), (lock, id, end))                      \
    X(sem_wait, try_semaphore, (sem_t * lock), (lock))                                             \
    X(sem_timedwait, try_semaphore, (sem_t * lock, deadline end), (lock, end))                     \
    X(sem_clockwait, try_semaphore, (sem_t * lock, clockid_t id, deadline end), (lock, id, end))

#define RELEASING_FUNCTIONS(X)                                    \
    X(pthread_mutex_unlock, , (pthread_mutex_t * lock), (lock))   \
    X(pthread_rwlock_unlock, , (pthread_rwlock_t * lock), (lock)) \
    X(sem_post, , (sem_t * lock), (lock))

/* These release a mutex before they sleep. */
#define CONDITION_FUNCTIONS(X)                                                                    \
    X(pthread_cond_wait, , (pthread_cond_t * condition, pthread_mutex_t * lock),                  \
      (condition, lock))                                                                          \
    X(pthread_cond_timedwait, ,                                                                   \
      (pthread_cond_t * condition, pthread_mutex_t * lock, deadline end), (condition, lock, end)) \
    X(pthread_cond_clockwait, ,                                                                   \
      (pthread_cond_t * condition, pthread_mutex_t * lock, clockid_t id, deadline end),           \
      (condition, lock, id, end))

#define HOOKED_FUNCTIONS(X) WAITING_FUNCTIONS(X) RELEASING_FUNCTIONS(X) CONDITION_FUNCTIONS(X)

/* NOLINTBEGIN(bugprone-macro-parentheses): parameter lists take none */

#define DECLARE_REAL(name, try, parameters, arguments) static int(*real_##name) parameters;
HOOKED_FUNCTIONS(DECLARE_REAL)

/* Each returns EBUSY if the caller would have to wait, UNTRIED if it won't but the real function is
 * still to be called, and otherwise that function's result. */
enum { UNTRIED = -2 };

/* In a process with one thread, glibc's lock needs no atomic instruction, while its trylock does.
 */
ALWAYS_INLINE int try_mutex(pthread_mutex_t *mutex)
{
    return thread_registry_size() <= 1 && mutex->__data.__lock == 0 ? UNTRIED
                                                                    : pthread_mutex_trylock(mutex);
}

ALWAYS_INLINE int try_read(pthread_rwlock_t *lock)
{
    return pthread_rwlock_tryrdlock(lock);
}

ALWAYS_INLINE int try_write(pthread_rwlock_t *lock)
{
    return pthread_rwlock_trywrlock(lock);
}

/* Only looks, since sem_wait() is a cancellation point even when it doesn't wait. */
ALWAYS_INLINE int try_semaphore(sem_t *semaphore)
{
    int value = 0;
    sem_getvalue(semaphore, &value);
    return value > 0 ? UNTRIED : EBUSY;
}

/* The slow halves are apart, so that the fast ones need no frame. A tail call leads to them. */
#define DEFINE_WAITING(name, try, parameters, arguments)            \
    NO_INLINE static int wait_in_##name parameters                  \
    {                                                               \
        locks_begin_wait(lock);                                     \
        int result = real_##name arguments;                         \
        locks_end_wait(result == 0, CALLER());                      \
        return result;                                              \
    }                                                               \
    static int hook_##name parameters                               \
    {                                                               \
        NOTE_ACQUISITION(lock);                                     \
        int result = try(lock);                                     \
        if (result == UNTRIED)                                      \
            return real_##name arguments;                           \
        return result != EBUSY ? result : wait_in_##name arguments; \
    }
WAITING_FUNCTIONS(DEFINE_WAITING)

#define DEFINE_RELEASING(name, try, parameters, arguments)                     \
    NO_INLINE static int release_in_##name parameters                          \
    {                                                                          \
        uint64_t waited = locks_take_waited(lock);                             \
        int result = real_##name arguments;                                    \
        locks_charge_holder(lock, waited, CALLER());                           \
        return result;                                                         \
    }                                                                          \
    static int hook_##name parameters                                          \
    {                                                                          \
        return UNLIKELY(locks_has_waiters(lock)) ? release_in_##name arguments \
                                                 : real_##name arguments;      \
    }
RELEASING_FUNCTIONS(DEFINE_RELEASING)

#define DEFINE_CONDITION(name, try, parameters, arguments)                \
    static int hook_##name parameters                                     \
    {                                                                     \
        if (locks_has_waiters(lock))                                      \
            locks_charge_holder(lock, locks_take_waited(lock), CALLER()); \
        return real_##name arguments;                                     \
    }
CONDITION_FUNCTIONS(DEFINE_CONDITION)

/* NOLINTEND(bugprone-macro-parentheses) */

#define DESCRIBE(name, try, parameters, arguments) {#name, hook_##name, (void **)&real_##name},
static const struct {
    const char *name;
    void *hook, **real;
} hooks[] = {HOOKED_FUNCTIONS(DESCRIBE)};

static _Atomic bool bound;

/* libc, or before glibc 2.34 libpthread. A sanitizer's or the program's own locks are left alone.
 */
static bool defines_locks(const struct dl_phdr_info *object)
{
    return object_segment(object, pthread_mutex_trylock);
}

static void note_real(const struct exported *function, void *unused)
{
    (void)unused;
    for (size_t i = 0; i < COUNT_OF(hooks) && !function->outdated; i++)
        if (!*hooks[i].real && strcmp(function->name, hooks[i].name) == 0)
            *hooks[i].real = function->address;
}

static void find_reals(const struct dl_phdr_info *object, void *unused)
{
    if (defines_locks(object))
        exports_visit(object, note_real, unused);
}

static void *choose(const char *symbol, void *current, void *unused)
{
    (void)unused;
    for (size_t i = 0; current && i < COUNT_OF(hooks); i++)
        if (current == (bound ? *hooks[i].real : hooks[i].hook) &&
            strcmp(symbol, hooks[i].name) == 0)
            return bound ? hooks[i].hook : *hooks[i].real;
    return NULL;
}

bool lock_hooks_bind(void)
{
    if (bound)
        return true;
    objects_each(find_reals, NULL);
    bound = true;
    backends_wrap_futex(futex_hook);
    return rebind(defines_locks, choose, NULL);
}

void lock_hooks_unbind(void)
{
    backends_wrap_futex(NULL);
    if (atomic_exchange(&bound, false))
        rebind(defines_locks, choose, NULL);
}
