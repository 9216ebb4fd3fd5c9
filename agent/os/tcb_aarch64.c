#include "os/tcb.h"

/* The pointer itself is in a register, and the stack guard is a global. */
void tcb_prepare(void *thread_pointer)
{
    (void)thread_pointer;
}
