/* Finding which system call a thread has just made. The result has replaced the number in rax, so
 * it is taken from where the code took it. */
#pragma once

#include <stdint.h>

/* `pc` follows a syscall instruction. Returns -1 if the code before it has no known form, or if
 * glibc is about to cancel the thread. */
long syscall_number_before(uintptr_t pc, const long *sp);
