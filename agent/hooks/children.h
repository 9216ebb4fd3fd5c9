/* For syscall(): makes a child by `call`, as the clone system call does with these flags. */
#pragma once

long clone_by_syscall(unsigned long flags, const void *stack, long (*call)(const void *context),
                      const void *context);
