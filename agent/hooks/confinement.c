/* Calls by which a program confines itself: another user, root folder, namespace or seccomp filter.
 *
 * The control thread leaves for the length of each. The kernel refuses some of them in a process
 * with two threads; glibc aborts if a change of ids works in one thread and not in another, as it
 * does after PR_SET_KEEPCAPS; and the thread that comes back is confined as its maker is.
 */
#include "hooks/confinement.h"

#include <grp.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <stdarg.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "control/agent_thread.h"
#include "control/command_lock.h"
#include "control/exec_state.h"
#include "control/libev.h"
#include "control/lifecycle.h"
#include "control/profilers.h"
#include "control/socket_dir.h"
#include "os/next.h"
#include "output/recording.h"
#include "profilers/backends.h"
#include "util/self.h"
#include "util/settings.h"

static void prepare_for_user(uid_t user)
{
    if (user != 0 && geteuid() == 0) {
        recording_hold_for(user);
        socket_dir_prepare_for(user);
    }
    exec_state_withdraw();
    NOTIFY_BACKENDS(before_user_change, user);
}

static void prepare_to_lose_files(void)
{
    struct failure ignored;
    libev_load(&ignored);
    if (profiler_sets().selected || setting(ENV_DIR))
        recording_hold();
}

void before_change(struct change *change)
{
    struct saved_state saved;
    change->parked = agent_is_active() && !self_busy() && agent_thread_park();
    if (!change->parked || !command_lock_enter(&saved))
        return;
    if (change->user == geteuid())
        change->user = SAME_USER;
    if (change->user != SAME_USER)
        prepare_for_user(change->user);
    if (change->hides_files)
        prepare_to_lose_files();
    command_lock_leave(&saved);
}

long after_change(const struct change *change, long result)
{
    struct saved_state saved;
    if (!change->parked)
        return result;
    if (change->user != SAME_USER && command_lock_enter(&saved)) {
        NOTIFY_BACKENDS(after_user_change);
        exec_state_publish();
        command_lock_leave(&saved);
    }
    agent_thread_unpark();
    return result;
}

// NOLINTBEGIN(bugprone-macro-parentheses): the lists bring their own
#define DEFINE_HOOK(name, parameters, arguments, new_user, hides)            \
    EXPORT int name parameters                                               \
    {                                                                        \
        struct change change = {.user = (new_user), .hides_files = (hides)}; \
        before_change(&change);                                              \
        return (int)after_change(&change, NEXT(name) arguments);             \
    }
// NOLINTEND(bugprone-macro-parentheses)

DEFINE_HOOK(setuid, (uid_t user), (user), user, false)
DEFINE_HOOK(seteuid, (uid_t user), (user), user, false)
DEFINE_HOOK(setreuid, (uid_t real, uid_t user), (real, user), user, false)
DEFINE_HOOK(setresuid, (uid_t real, uid_t user, uid_t saved), (real, user, saved), user, false)
DEFINE_HOOK(setgid, (gid_t group), (group), SAME_USER, false)
DEFINE_HOOK(setegid, (gid_t group), (group), SAME_USER, false)
DEFINE_HOOK(setregid, (gid_t real, gid_t group), (real, group), SAME_USER, false)
DEFINE_HOOK(setresgid, (gid_t real, gid_t group, gid_t saved), (real, group, saved), SAME_USER,
            false)
DEFINE_HOOK(setgroups, (size_t count, const gid_t *groups), (count, groups), SAME_USER, false)
DEFINE_HOOK(initgroups, (const char *name, gid_t group), (name, group), SAME_USER, false)
DEFINE_HOOK(capset, (void *header, const void *sets), (header, sets), SAME_USER, false)
DEFINE_HOOK(chroot, (const char *path), (path), SAME_USER, true)
DEFINE_HOOK(unshare, (int flags), (flags), SAME_USER, (flags & CLONE_NEWNS) != 0)
DEFINE_HOOK(setns, (int fd, int type), (fd, type), SAME_USER, setns_hides_files(type))

bool setns_hides_files(int type)
{
    return type == 0 || (type & CLONE_NEWNS);
}

/* A filter may kill the program for any system call that the agent makes. */
void before_seccomp(void)
{
    agent_retire("the program is installing a seccomp filter; turn its sandbox off to profile on");
}

EXPORT int prctl(int option, ...)
{
    unsigned long words[4];
    va_list rest;
    va_start(rest, option);
    for (size_t i = 0; i < COUNT_OF(words); i++)
        words[i] = va_arg(rest, unsigned long);
    va_end(rest);
    /* With no filter, the call only asks whether the kernel has seccomp. */
    if (option == PR_SET_SECCOMP && ((int)words[0] == SECCOMP_MODE_STRICT || words[1]))
        before_seccomp();
    return NEXT(prctl)(option, words[0], words[1], words[2], words[3]);
}
