#include "os/tcb.h"

#include <stdint.h>

/* Words of glibc's tcbhead_t, which compiled code reads through %fs. */
enum { OWN_ADDRESS = 0, DESCRIPTOR = 2, STACK_GUARD = 5, POINTER_GUARD = 6 };

void tcb_prepare(void *thread_pointer)
{
    const uintptr_t *own = __builtin_thread_pointer();
    uintptr_t *block = thread_pointer;
    block[OWN_ADDRESS] = block[DESCRIPTOR] = (uintptr_t)block;
    block[STACK_GUARD] = own[STACK_GUARD];
    block[POINTER_GUARD] = own[POINTER_GUARD];
}
