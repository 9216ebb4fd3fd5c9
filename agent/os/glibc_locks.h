/* Telling whether one of glibc's locks would make its caller wait.
 *
 * The functions that only try are no stand-ins for those that wait: they don't check a deadline or
 * its clock, and trying a robust mutex that is past recovery leaves it locked for ever. So these
 * read the lock's fields, which <pthread.h> declares.
 */
#pragma once

#include <pthread.h>
#include <stdbool.h>

#include "util/compiler.h"

#define LOCK_FIELD(lock, name) __atomic_load_n(&(lock)->__data.name, __ATOMIC_RELAXED)

/* Bits of a mutex's kind, and of a read-write lock's state. */
enum { MUTEX_ROBUST = 16, MUTEX_INHERITS = 32, MUTEX_HAS_CEILING = 64, MUTEX_NEVER_ELIDED = 512 };
enum { RWLOCK_WRITE_PHASE = 1, RWLOCK_HAS_WRITER = 2 };

ALWAYS_INLINE bool mutex_is_plain(const pthread_mutex_t *mutex)
{
    return !(LOCK_FIELD(mutex, __kind) & ~MUTEX_NEVER_ELIDED);
}

/* Does what pthread_mutex_lock() does to a plain mutex that is free. */
ALWAYS_INLINE bool mutex_take_plain(pthread_mutex_t *mutex, pid_t self)
{
    if (!__sync_bool_compare_and_swap(&mutex->__data.__lock, 0, 1))
        return false;
    mutex->__data.__owner = self;
    mutex->__data.__nusers++;
    return true;
}

ALWAYS_INLINE bool mutex_can_be_tried(const pthread_mutex_t *mutex)
{
    return !(LOCK_FIELD(mutex, __kind) & (MUTEX_ROBUST | MUTEX_INHERITS | MUTEX_HAS_CEILING));
}

ALWAYS_INLINE bool mutex_is_free(const pthread_mutex_t *mutex)
{
    return LOCK_FIELD(mutex, __lock) == 0;
}

ALWAYS_INLINE bool mutex_is_held_by_another(const pthread_mutex_t *mutex, pid_t self)
{
    bool has_ceiling = LOCK_FIELD(mutex, __kind) & MUTEX_HAS_CEILING; /* which is in the word */
    pid_t owner = LOCK_FIELD(mutex, __owner);
    return owner != self && (has_ceiling ? owner != 0 : !mutex_is_free(mutex));
}

/* False if an unlock would wake nobody. */
ALWAYS_INLINE bool mutex_may_have_sleepers(const pthread_mutex_t *mutex)
{
    return (unsigned)LOCK_FIELD(mutex, __lock) > 1;
}

ALWAYS_INLINE bool rwlock_keeps_readers_out(const pthread_rwlock_t *lock)
{
    unsigned state = LOCK_FIELD(lock, __readers);
    return (state & RWLOCK_HAS_WRITER) &&
           ((state & RWLOCK_WRITE_PHASE) ||
            lock->__data.__flags == PTHREAD_RWLOCK_PREFER_WRITER_NONRECURSIVE_NP);
}

ALWAYS_INLINE bool rwlock_keeps_writers_out(const pthread_rwlock_t *lock)
{
    return LOCK_FIELD(lock, __readers) > RWLOCK_WRITE_PHASE;
}

/* Where a lock has the id of the thread that holds it alone. */

ALWAYS_INLINE const pid_t *mutex_holder_field(const pthread_mutex_t *mutex)
{
    return &mutex->__data.__owner;
}

ALWAYS_INLINE const pid_t *rwlock_holder_field(const pthread_rwlock_t *lock)
{
    return &lock->__data.__cur_writer;
}
