#include "attach/seccomp.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/ptrace.h>
#include <unistd.h>

#include "attach/agent_calls.h"
#include "attach/arch.h"
#include "attach/preflight.h"
#include "target/process.h"

static unsigned outcomes_of(const struct sock_filter *filter, size_t length, struct bpf_call call)
{
    call.architecture = arch_audit_architecture;
    return bpf_outcomes(filter, length, &call);
}

static bool may_change_ids(pid_t tid, const struct sock_filter *filter, size_t length)
{
    AUTO_FREE char *capabilities = process_status_field(tid, "CapPrm");
    if (capabilities && strtoull(capabilities, NULL, 16) == 0)
        return false;
    for (const struct agent_call *entry = id_changing_calls; entry->name; entry++)
        if (outcomes_of(filter, length, entry->call) & OUTCOME_ALLOWED)
            return true;
    return false;
}

static int check_filter(pid_t pid, const struct sock_filter *filter, size_t length,
                        const struct agent_call *calls)
{
    for (const struct agent_call *entry = calls; entry->name; entry++) {
        unsigned outcomes = outcomes_of(filter, length, entry->call);
        if ((outcomes & OUTCOME_FATAL) || (entry->needed && !(outcomes & OUTCOME_ALLOWED)))
            return fail("the seccomp filter of process %d %s %s, which the agent uses; allow that "
                        "call, or add --force to try all the same",
                        pid, outcomes & OUTCOME_FATAL ? "may kill it for" : "forbids", entry->name);
    }
    return 0;
}

/* Only a tracer with CAP_SYS_ADMIN and no filter of its own may read them. Filters that profctl
 * runs under too, as inside a container, are taken to allow what the agent does. */
static int check_unreadable(pid_t pid, pid_t tid)
{
    if (status_number(tid, "Seccomp") <= status_number(getpid(), "Seccomp") &&
        status_number(tid, "Seccomp_filters") <= status_number(getpid(), "Seccomp_filters"))
        return 0;
    return fail("process %d has a seccomp filter, which only the host's root can read; run profctl "
                "as root, or add --force if the filter allows threads, files and UNIX sockets",
                pid);
}

int seccomp_check(pid_t pid, pid_t tid)
{
    if (status_number(tid, "Seccomp") <= 0)
        return 0;
    AUTO_FREE struct sock_filter *filter = xcalloc(BPF_MAXINSNS, sizeof(*filter));
    for (long index = 0;; index++) {
        long length = ptrace(PTRACE_SECCOMP_GET_FILTER, tid, index, filter);
        if (length < 0)
            return errno == ENOENT && index > 0 ? 0 : check_unreadable(pid, tid);
        if (check_filter(pid, filter, (size_t)length, agent_calls) != 0 ||
            check_filter(pid, filter, (size_t)length, arch_agent_calls) != 0 ||
            (may_change_ids(tid, filter, (size_t)length) &&
             check_filter(pid, filter, (size_t)length, id_following_calls) != 0))
            return -1;
    }
}
