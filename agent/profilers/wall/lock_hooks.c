#include "profilers/wall/lock_hooks.h"

#include <pthread.h>
#include <semaphore.h>
#include <string.h>

#include "os/exports.h"
#include "os/glibc_locks.h"
#include "os/object.h"
#include "os/objects.h"
#include "os/rebind.h"
#include "profilers/backends.h"
#include "profilers/wall/futex_hook.h"
#include "profilers/wall/locks.h"

typedef const struct timespec *deadline;

/* The functions that wait: the name, whether it would wait now, and the parameters. */
#define WAITING_FUNCTIONS(X)                                                                       \
    X(pthread_mutex_timedlock, mutex_blocks, (pthread_mutex_t * lock, deadline end), (lock, end))  \
    X(pthread_mutex_clocklock, mutex_blocks, (pthread_mutex_t * lock, clockid_t id, deadline end), \
      (lock, id, end))                                                                             \
    X(pthread_rwlock_rdlock, rwlock_keeps_readers_out, (pthread_rwlock_t * lock), (lock))          \
    X(pthread_rwlock_timedrdlock, rwlock_keeps_readers_out,                                        \
      (pthread_rwlock_t * lock, deadline end), (lock, end))                                        \
    X(pthread_rwlock_clockrdlock, rwlock_keeps_readers_out,                                        \
      (pthread_rwlock_t * lock, clockid_t id, deadline end), (lock, id, end))                      \
    X(pthread_rwlock_wrlock, rwlock_keeps_writers_out, (pthread_rwlock_t * lock), (lock))          \
    X(pthread_rwlock_timedwrlock, rwlock_keeps_writers_out,                                        \
      (pthread_rwlock_t * lock, deadline end), (lock, end))                                        \
    X(pthread_rwlock_clockwrlock, rwlock_keeps_writers_out,                                        \
      (pthread_rwlock_t * lock, clockid_t id, deadline end), (lock, id, end))                      \
    X(sem_wait, semaphore_blocks, (sem_t * lock), (lock))                                          \
    X(sem_timedwait, semaphore_blocks, (sem_t * lock, deadline end), (lock, end))                  \
    X(sem_clockwait, semaphore_blocks, (sem_t * lock, clockid_t id, deadline end), (lock, id, end))

/* The same for those that release: the second says whether others wait. */
#define RELEASING_FUNCTIONS(X)                                                     \
    X(pthread_mutex_unlock, mutex_has_waiters, (pthread_mutex_t * lock), (lock))   \
    X(pthread_rwlock_unlock, locks_has_waiters, (pthread_rwlock_t * lock), (lock)) \
    X(sem_post, locks_has_waiters, (sem_t * lock), (lock))

/* These release a mutex before they sleep. */
#define CONDITION_FUNCTIONS(X)                                                                    \
    X(pthread_cond_wait, , (pthread_cond_t * condition, pthread_mutex_t * lock),                  \
      (condition, lock))                                                                          \
    X(pthread_cond_timedwait, ,                                                                   \
      (pthread_cond_t * condition, pthread_mutex_t * lock, deadline end), (condition, lock, end)) \
    X(pthread_cond_clockwait, ,                                                                   \
      (pthread_cond_t * condition, pthread_mutex_t * lock, clockid_t id, deadline end),           \
      (condition, lock, id, end))

#define HOOKED_FUNCTIONS(X)                                   \
    X(pthread_mutex_lock, , (pthread_mutex_t * lock), (lock)) \
    WAITING_FUNCTIONS(X) RELEASING_FUNCTIONS(X) CONDITION_FUNCTIONS(X)

/* NOLINTBEGIN(bugprone-macro-parentheses): parameter lists take none */

#define DECLARE_REAL(name, test, parameters, arguments) static int(*real_##name) parameters;
HOOKED_FUNCTIONS(DECLARE_REAL)

static _Thread_local pid_t own_tid; /* 0 until it is needed */

/* While it is false, glibc's lock needs no atomic instruction, and is left to glibc. */
static _Atomic bool has_threads;

ALWAYS_INLINE bool mutex_blocks(const pthread_mutex_t *mutex)
{
    return mutex_is_held_by_another(mutex, own_tid ?: (own_tid = gettid()));
}

ALWAYS_INLINE bool semaphore_blocks(sem_t *semaphore)
{
    int value = 0;
    sem_getvalue(semaphore, &value);
    return value <= 0;
}

/* While a waiter is only waking, each unlock would otherwise have to read the clock. */
ALWAYS_INLINE bool mutex_has_waiters(const pthread_mutex_t *mutex)
{
    return UNLIKELY(mutex_may_have_sleepers(mutex)) && locks_has_waiters(mutex);
}

#define HOLDER_FIELD(lock)                                          \
    _Generic(lock, pthread_mutex_t *                                \
             : mutex_holder_field((void *)lock), pthread_rwlock_t * \
             : rwlock_holder_field((void *)lock), sem_t *           \
             : NULL)

/* The slow halves are apart, so that the fast ones need no frame. A tail call leads to them. */
#define DEFINE_WAIT_IN(name, parameters, arguments) \
    NO_INLINE static int wait_in_##name parameters  \
    {                                               \
        locks_begin_wait(lock, HOLDER_FIELD(lock)); \
        int result = real_##name arguments;         \
        locks_end_wait(result == 0, CALLER());      \
        return result;                              \
    }
#define DEFINE_WAITING(name, blocks, parameters, arguments)                               \
    DEFINE_WAIT_IN(name, parameters, arguments)                                           \
    static int hook_##name parameters                                                     \
    {                                                                                     \
        NOTE_ACQUISITION(lock);                                                           \
        return UNLIKELY(blocks(lock)) ? wait_in_##name arguments : real_##name arguments; \
    }
WAITING_FUNCTIONS(DEFINE_WAITING)
DEFINE_WAIT_IN(pthread_mutex_lock, (pthread_mutex_t * lock), (lock))

NO_INLINE static int lock_any_mutex(pthread_mutex_t *mutex)
{
    if (mutex_blocks(mutex))
        return wait_in_pthread_mutex_lock(mutex);
    if (!mutex_can_be_tried(mutex))
        return real_pthread_mutex_lock(mutex);
    return pthread_mutex_trylock(mutex) == 0 ? 0 : wait_in_pthread_mutex_lock(mutex);
}

/* Another thread may take a lock just after a look has found it free, and the wait is then missed.
 * So the commonest call takes the lock as it tests it. */
static int hook_pthread_mutex_lock(pthread_mutex_t *mutex)
{
    NOTE_ACQUISITION(mutex);
    if (!atomic_load_explicit(&has_threads, memory_order_relaxed) && mutex_is_free(mutex))
        return real_pthread_mutex_lock(mutex);
    if (UNLIKELY(!mutex_is_plain(mutex) || !own_tid))
        return lock_any_mutex(mutex);
    return LIKELY(mutex_take_plain(mutex, own_tid)) ? 0 : wait_in_pthread_mutex_lock(mutex);
}

#define DEFINE_RELEASING(name, has_waiters, parameters, arguments)                                \
    NO_INLINE static int release_in_##name parameters                                             \
    {                                                                                             \
        uint64_t waited = locks_take_waited(lock);                                                \
        int result = real_##name arguments;                                                       \
        locks_charge_holder(lock, waited, CALLER());                                              \
        return result;                                                                            \
    }                                                                                             \
    static int hook_##name parameters                                                             \
    {                                                                                             \
        return UNLIKELY(has_waiters(lock)) ? release_in_##name arguments : real_##name arguments; \
    }
RELEASING_FUNCTIONS(DEFINE_RELEASING)

#define DEFINE_CONDITION(name, test, parameters, arguments)               \
    static int hook_##name parameters                                     \
    {                                                                     \
        if (mutex_has_waiters(lock))                                      \
            locks_charge_holder(lock, locks_take_waited(lock), CALLER()); \
        return real_##name arguments;                                     \
    }
CONDITION_FUNCTIONS(DEFINE_CONDITION)

/* NOLINTEND(bugprone-macro-parentheses) */

#define DESCRIBE(name, test, parameters, arguments) {#name, hook_##name, (void **)&real_##name},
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
    has_threads = thread_registry_size() > 1;
    backends_wrap_futex(futex_hook);
    return rebind(defines_locks, NULL, choose, NULL);
}

void lock_hooks_thread_started(void)
{
    has_threads = true;
}

void lock_hooks_after_fork(void)
{
    own_tid = 0;
}

void lock_hooks_unbind(void)
{
    backends_wrap_futex(NULL);
    if (atomic_exchange(&bound, false))
        rebind(defines_locks, NULL, choose, NULL);
}
