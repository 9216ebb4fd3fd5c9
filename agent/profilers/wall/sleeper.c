#include "profilers/wall/sleeper.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "os/descriptor.h"
#include "os/proc.h"
#include "profilers/stack_queue.h"
#include "unwind/stacks.h"
#include "util/compiler.h"

/* Most stacks are shallow, so the copy grows only while the walk runs off its end. */
enum { FIRST_COPY = 4 << 10, COPY_GROWTH = 4, LARGEST_COPY = 256 << 10 };

static int memory = -1;

/* The line is "running", "-1 SP PC", or the call's number, six arguments, SP and PC. */
enum sleeper_state sleeper_read(pid_t tid, int *slot, struct sleeper *sleeper)
{
    char path[64], line[PROC_LINE_MAX], *at;
    snprintf(path, sizeof(path), "/proc/self/task/%d/syscall", tid);
    if (!proc_read_line(path, slot, line))
        return SLEEPER_HIDDEN;
    *sleeper = (struct sleeper){.call.number = strtol(line, &at, 10)};
    if (at == line)
        return SLEEPER_AWAKE;
    for (size_t i = 0; sleeper->call.number >= 0 && i < COUNT_OF(sleeper->call.arguments); i++)
        sleeper->call.arguments[i] = strtoull(at, &at, 16);
    sleeper->sp = strtoull(at, &at, 16);
    sleeper->pc = strtoull(at, &at, 16);
    return SLEEPER_ASLEEP;
}

uint32_t sleeper_stack(const struct sleeper *sleeper)
{
    static char bytes[LARGEST_COPY] LARGE;
    static uintptr_t addresses[QUEUED_DEPTH_MAX] LARGE;
    struct registers registers = registers_of_sp_and_pc(sleeper->sp, sleeper->pc);
    uintptr_t miss;
    struct stack_copy copy = {sleeper->sp, bytes, 0, sleeper_read_memory, &miss};
    struct backtrace stack;
    if (!sleeper->pc)
        return NODE_NONE;
    sleeper_open_memory();
    for (size_t wanted = FIRST_COPY;; wanted *= COPY_GROWTH) {
        long length = syscall(SYS_pread64, memory, bytes + copy.size, wanted - copy.size,
                              sleeper->sp + copy.size);
        copy.size += length > 0 ? length : 0;
        miss = UINTPTR_MAX;
        stack = unwind(&registers, &copy, addresses, COUNT_OF(addresses));
        if (!stack.truncated || miss - sleeper->sp >= LARGEST_COPY || copy.size < wanted ||
            wanted == LARGEST_COPY)
            return stacks_intern(stack);
    }
}

bool sleeper_read_memory(uintptr_t address, void *bytes, size_t size)
{
    return syscall(SYS_pread64, memory, bytes, size, address) == (long)size;
}

/* Not process_vm_readv(), for which a seccomp filter may kill. */
void sleeper_open_memory(void)
{
    if (!descriptor_check(&memory))
        descriptor_open(&memory, AT_FDCWD, "/proc/thread-self/mem", O_RDONLY, 0);
}

void sleeper_close_memory(void)
{
    descriptor_close(&memory);
}
