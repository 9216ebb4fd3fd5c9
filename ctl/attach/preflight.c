#include "attach/preflight.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "attach/arch.h"

enum { SECCOMP_STRICT = 1 };

long status_number(pid_t tid, const char *field)
{
    AUTO_FREE char *text = process_status_field(tid, field);
    return text ? strtol(text, NULL, 10) : -1;
}

/* The letter that ps shows. */
static char state_of(pid_t tid)
{
    AUTO_FREE char *text = process_status_field(tid, "State");
    return text ? text[0] : 'X';
}

static pid_list threads_in_state(pid_t pid, const char *states)
{
    pid_list threads = {0};
    AUTO_FREE_ITEMS pid_list all = process_threads(pid);
    for (size_t i = 0; i < all.count; i++)
        if (strchr(states, state_of(all.items[i])))
            VECTOR_PUSH(threads, all.items[i]);
    return threads;
}

pid_list stoppable_threads(pid_t pid)
{
    return threads_in_state(pid, "RS");
}

static int check_tracer(pid_t tid)
{
    long tracer = status_number(tid, "TracerPid");
    if (tracer <= 0)
        return 0;
    return fail("process %ld already has another tracer, process %ld; end that one first",
                status_number(tid, "Tgid"), tracer);
}

static long yama_scope(void)
{
    AUTO_CLOSE FILE *setting = fopen("/proc/sys/kernel/yama/ptrace_scope", "re");
    return setting ? fgetc(setting) - '0' : 0;
}

bool explain_access_error(pid_t tid, int error)
{
    if (error == ESRCH || strchr("XZ", state_of(tid)))
        return false;
    if (check_tracer(tid) != 0)
        return true;
    long pid = status_number(tid, "Tgid"), owner = status_number(tid, "Uid");
    long scope = yama_scope();
    if (geteuid() != 0 && owner != geteuid())
        fail("no permission to attach to process %ld, which belongs to user %ld; run profctl as "
             "root",
             pid, owner);
    else if (scope >= 3)
        fail("Yama forbids attaching to process %ld (kernel.yama.ptrace_scope is %ld); launch it "
             "with \"profctl run\"",
             pid, scope);
    else if (scope > 0 && geteuid() != 0)
        fail("Yama forbids attaching to process %ld (kernel.yama.ptrace_scope is %ld); run profctl "
             "as root, or set that to 0",
             pid, scope);
    else
        fail("no permission to attach to process %ld: %s; one that is setuid, has capabilities or "
             "has changed its user needs CAP_SYS_PTRACE",
             pid, strerror(error));
    return true;
}

static int check_processor(pid_t pid, pid_t tid)
{
    AUTO_FREE char *path = xformat("/proc/%d/exe", tid);
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0 && errno == ENOENT)
        return fail("process %d is part of the kernel, or is ending", pid);
    if (fd < 0)
        return explain_access_error(tid, errno) ? -1 : fail("process %d has ended", pid);
    Elf64_Ehdr header;
    bool same = read(fd, &header, sizeof(header)) == sizeof(header) &&
                header.e_ident[EI_CLASS] == ELFCLASS64 && header.e_machine == arch_elf_machine;
    close(fd);
    return same ? 0 : fail("process %d is built for another architecture than profctl", pid);
}

static int check_sandbox(pid_t pid, pid_t tid)
{
    AUTO_FREE char *features = process_status_field(tid, "x86_Thread_features");
    if (features && strstr(features, "shstk"))
        return fail("process %d has a shadow stack, which forbids calls from outside; launch it "
                    "with \"profctl run\"",
                    pid);
    if (status_number(tid, "Seccomp") == SECCOMP_STRICT)
        return fail("process %d is in strict seccomp mode, in which no agent can work", pid);
    return 0;
}

pid_t preflight_check(pid_t pid)
{
    long leader = status_number(pid, "Tgid");
    if (leader < 0)
        return fail("there is no process %d", pid);
    if (leader != pid)
        return fail("%d is a thread; attach to its process, %ld", pid, leader);

    /* The main thread may have ended before the others. */
    AUTO_FREE_ITEMS pid_list living = threads_in_state(pid, "RSDTtI");
    pid_t tid = living.count ? living.items[0] : 0;
    if (!tid)
        return fail("process %d has ended", pid);
    if (check_tracer(tid) != 0 || check_processor(pid, tid) != 0)
        return -1;
    if (state_of(tid) == 'T')
        return fail("process %d is stopped; continue it with \"kill -CONT %d\"", pid, pid);
    return check_sandbox(pid, tid) == 0 ? tid : -1;
}
