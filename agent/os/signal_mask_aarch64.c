#include "os/signal_mask.h"

#include <sys/syscall.h>

void signal_mask_raw(int how, const void *set, void *old)
{
    register long x0 __asm__("x0") = how;
    register const void *x1 __asm__("x1") = set;
    register void *x2 __asm__("x2") = old;
    register long x3 __asm__("x3") = KERNEL_SIGSET_BYTES;
    register long x8 __asm__("x8") = SYS_rt_sigprocmask;
    __asm__ volatile("svc 0" : "+r"(x0) : "r"(x1), "r"(x2), "r"(x3), "r"(x8) : "memory");
}
