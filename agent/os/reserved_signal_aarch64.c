#include "os/reserved_signal.h"

/* Handlers return through the vDSO. */
void kernel_sigaction_complete(struct kernel_sigaction *action)
{
    (void)action;
}

bool thread_has_glibc_storage(void)
{
    return __builtin_thread_pointer();
}
