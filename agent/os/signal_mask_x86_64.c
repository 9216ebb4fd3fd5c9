#include "os/signal_mask.h"

#include <sys/syscall.h>

void signal_mask_raw(int how, const void *set, void *old)
{
    long result = SYS_rt_sigprocmask;
    register long size __asm__("r10") = KERNEL_SIGSET_BYTES;
    __asm__ volatile("syscall"
                     : "+a"(result)
                     : "D"((long)how), "S"(set), "d"(old), "r"(size)
                     : "rcx", "r11", "memory");
}
