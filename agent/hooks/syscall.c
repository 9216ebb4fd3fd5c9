/* Programs that predate a wrapper in glibc reach the same calls through syscall(). */
#include <linux/seccomp.h>
#include <sched.h>
#include <stdarg.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "control/lifecycle.h"
#include "hooks/children.h"
#include "hooks/confinement.h"
#include "hooks/descriptors.h"
#include "hooks/exits.h"
#include "os/next.h"
#include "os/process.h"
#include "os/reserved_signal.h"
#include "os/signal_stack.h"
#include "profilers/backends.h"

enum { WORD_COUNT = 6 };

static long pass_on(long number, const long words[WORD_COUNT])
{
    return NEXT(syscall)(number, words[0], words[1], words[2], words[3], words[4], words[5]);
}

static long confine(long number, const long words[WORD_COUNT], uid_t user, bool hides_files)
{
    struct change change = {.user = user, .hides_files = hides_files};
    before_change(&change);
    return after_change(&change, pass_on(number, words));
}

/* These change one thread. The control thread goes by the main one, since a file server's other
 * threads take each client's ids in turn. */
static long change_ids(long number, const long words[WORD_COUNT], long user)
{
    return gettid() == getpid() ? confine(number, words, (uid_t)user, false)
                                : pass_on(number, words);
}

static long execute(long number, const long words[WORD_COUNT], long environment)
{
    bool prepared = before_exec((char *const *)environment);
    return after_exec(prepared, (int)pass_on(number, words));
}

static long pass_on_clone(const void *words)
{
    return pass_on(SYS_clone, words);
}

EXPORT long syscall(long number, ...)
{
    long words[WORD_COUNT];
    va_list rest;
    va_start(rest, number);
    for (size_t i = 0; i < WORD_COUNT; i++)
        words[i] = va_arg(rest, long);
    va_end(rest);

    futex_function *futex_wrapper = number == SYS_futex ? backends_futex_wrapper() : NULL;
    switch (number) {
    case SYS_futex:
        if (futex_wrapper)
            return (long)keep_frame((void *)futex_wrapper(words, CALLER()));
        break;
    case SYS_close:
        return close_by_syscall((int)words[0]);
    case SYS_close_range:
        return close_around_guarded(words[0], words[1], (int)words[2]);
    case SYS_dup3:
        return replace_descriptor((int)words[0], (int)words[1], (int)words[2]);
    case SYS_unshare:
        return confine(number, words, SAME_USER, words[0] & CLONE_NEWNS);
    case SYS_setns:
        return confine(number, words, SAME_USER, setns_hides_files((int)words[1]));
    case SYS_capset:
        return confine(number, words, SAME_USER, false);
    case SYS_chroot:
    case SYS_pivot_root:
    case SYS_landlock_restrict_self:
        return confine(number, words, SAME_USER, true);
    case SYS_prctl:
        return confine_by_prctl(NEXT(prctl), (int)words[0], words + 1);
    case SYS_setuid:
        return change_ids(number, words, words[0]);
    case SYS_setreuid:
    case SYS_setresuid:
        return change_ids(number, words, words[1]);
    case SYS_setgid:
    case SYS_setregid:
    case SYS_setresgid:
    case SYS_setgroups:
        return change_ids(number, words, SAME_USER);
    case SYS_seccomp:
        if (words[0] == SECCOMP_SET_MODE_FILTER
                ? words[2] != 0
                : words[0] == SECCOMP_SET_MODE_STRICT && !(int)words[1])
            before_seccomp();
        break;
    case SYS_sigaltstack:
        return signal_stack_exchange(NEXT(sigaltstack), (const stack_t *)words[0],
                                     (stack_t *)words[1]);
    case SYS_rt_sigaction:
        if ((int)words[0] == RESERVED_SIGNAL && process_is_current() &&
            reserved_signal_exchange((const void *)words[1], (void *)words[2]))
            return 0;
        break;
    case SYS_clone:
        return clone_by_syscall(words[0], (const void *)words[1], pass_on_clone, words);
    case SYS_execve:
        return execute(number, words, words[2]);
    case SYS_execveat:
        return execute(number, words, words[3]);
    case SYS_exit:
        if (gettid() == getpid())
            agent_retire("the main thread ends behind glibc's back");
        break;
    case SYS_exit_group:
        agent_exit();
        break;
    default:
        break;
    }
    return pass_on(number, words);
}
