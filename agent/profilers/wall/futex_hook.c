#include "profilers/wall/futex_hook.h"

#include <linux/futex.h>

#include "profilers/wall/locks.h"
#include "profilers/wall/reasons.h"

/* A writer to Rust's RwLock waits on a counter that follows the lock's state. */
static bool waits_for_lock(const uint32_t *word, int operation, uint32_t expected)
{
    enum { SMALLEST_PAGE = 4096 };
    uintptr_t state;
    if (reason_of_futex(operation | FUTEX_PRIVATE_FLAG, expected) == REASON_LOCK)
        return true;
    return expected != UINT32_MAX && (uintptr_t)word % SMALLEST_PAGE != 0 &&
           memory_read(&(struct memory){0}, (uintptr_t)(word - 1), sizeof(*word), &state) &&
           is_contended_rwlock(state, RWLOCK_WRITERS_WAIT);
}

long futex_hook(const long words[6], struct caller caller)
{
    const uint32_t *word = (const uint32_t *)words[0];
    int operation = (int)words[1], command = operation & FUTEX_CMD_MASK;
    bool waits = (command == FUTEX_WAIT || command == FUTEX_WAIT_BITSET) &&
                 waits_for_lock(word, operation, (uint32_t)words[2]);
    bool wakes = (command == FUTEX_WAKE || command == FUTEX_WAKE_BITSET) && locks_has_waiters(word);
    uint64_t waited = wakes ? locks_take_waited(word) : 0;
    if (waits)
        locks_begin_wait(word, NULL);
    long result = syscall(SYS_futex, words[0], words[1], words[2], words[3], words[4], words[5]);
    if (waits)
        locks_end_wait(result == 0, caller);
    if (waited)
        locks_charge_holder(word, waited, caller);
    return result;
}
