/* Calls by which a program confines itself: another user, root folder, namespace or seccomp filter.
 *
 * The control thread leaves for the length of each. The kernel refuses some of them in a process
 * with two threads; the others don't reach a thread that glibc doesn't know; and the thread that
 * comes back is confined as its maker is.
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
#include "control/credentials.h"
#include "control/lifecycle.h"
#include "control/profilers.h"
#include "control/socket_dir.h"
#include "os/exports.h"
#include "os/next.h"
#include "os/objects.h"
#include "output/recording.h"
#include "util/self.h"
#include "util/settings.h"

static void prepare_to_lose_files(void)
{
    if (profiler_sets().selected || setting(ENV_DIR))
        recording_hold();
}

static bool prepares_for_others;

void confinement_prepare_for_others(void)
{
    prepares_for_others = true;
}

static void prepare_for_others(uid_t user)
{
    struct saved_state saved;
    if (user == SAME_USER || user == 0 || geteuid() != 0 || !command_lock_enter(&saved))
        return;
    recording_make_user_folder(user);
    recording_close();
    socket_dir_prepare_for(user);
    command_lock_leave(&saved);
}

void before_change(struct change *change)
{
    struct saved_state saved;
    if (prepares_for_others)
        prepare_for_others(change->user);
    change->parked = agent_is_active() && !self_busy() && agent_thread_park();
    if (!change->parked || !command_lock_enter(&saved))
        return;
    if (change->user == geteuid())
        change->user = SAME_USER;
    if (change->user != SAME_USER)
        credentials_before_user_change(change->user);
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
        credentials_after_user_change();
        command_lock_leave(&saved);
    }
    agent_thread_unpark();
    return result;
}

/* Each function's name, parameters and arguments, the effective user to be, and whether paths may
 * mean something else afterwards. */
#define CALLS(X)                                                                                 \
    X(setuid, (uid_t user), (user), user, false)                                                 \
    X(seteuid, (uid_t user), (user), user, false)                                                \
    X(setreuid, (uid_t real, uid_t user), (real, user), user, false)                             \
    X(setresuid, (uid_t real, uid_t user, uid_t saved), (real, user, saved), user, false)        \
    X(setgid, (gid_t group), (group), SAME_USER, false)                                          \
    X(setegid, (gid_t group), (group), SAME_USER, false)                                         \
    X(setregid, (gid_t real, gid_t group), (real, group), SAME_USER, false)                      \
    X(setresgid, (gid_t real, gid_t group, gid_t saved), (real, group, saved), SAME_USER, false) \
    X(setgroups, (size_t count, const gid_t *groups), (count, groups), SAME_USER, false)         \
    X(initgroups, (const char *name, gid_t group), (name, group), SAME_USER, false)              \
    X(capset, (void *header, const void *sets), (header, sets), SAME_USER, false)                \
    X(chroot, (const char *path), (path), SAME_USER, true)                                       \
    X(unshare, (int flags), (flags), SAME_USER, (flags & CLONE_NEWNS) != 0)                      \
    X(setns, (int fd, int type), (fd, type), SAME_USER, setns_hides_files(type))

/* Each has two hooks. The exported one calls the next definition. The other takes the place of the
 * C library's own, and calls that, since the next definition may be its caller. */
// NOLINTBEGIN(bugprone-macro-parentheses): the lists bring their own
#define DEFINE_HOOK(declaration, call, new_user, hides)                      \
    declaration                                                              \
    {                                                                        \
        struct change change = {.user = (new_user), .hides_files = (hides)}; \
        before_change(&change);                                              \
        return (int)after_change(&change, call);                             \
    }
#define DEFINE_HOOKS(name, parameters, arguments, new_user, hides)                 \
    static int(*libc_##name) parameters;                                           \
    DEFINE_HOOK(EXPORT int name parameters, NEXT(name) arguments, new_user, hides) \
    DEFINE_HOOK(static int inner_##name parameters, libc_##name arguments, new_user, hides)
// NOLINTEND(bugprone-macro-parentheses)
CALLS(DEFINE_HOOKS)

bool setns_hides_files(int type)
{
    return type == 0 || (type & CLONE_NEWNS);
}

/* A filter may kill the program for any system call that the agent makes. */
void before_seccomp(void)
{
    agent_retire("the program is installing a seccomp filter; turn its sandbox off to profile on");
}

long confine_by_prctl(int (*next)(int option, ...), int option, const long words[PRCTL_WORDS])
{
    /* With no filter, the call only asks whether the kernel has seccomp. */
    if (option == PR_SET_SECCOMP && ((int)words[0] == SECCOMP_MODE_STRICT || words[1]))
        before_seccomp();
    struct change change = {.user = SAME_USER};
    if (option == PR_CAPBSET_DROP || option == PR_SET_SECUREBITS || option == PR_SET_NO_NEW_PRIVS)
        before_change(&change);
    return after_change(&change, next(option, words[0], words[1], words[2], words[3]));
}

static int (*libc_prctl)(int option, ...);

#define DEFINE_PRCTL(declaration, next)                    \
    declaration(int option, ...)                           \
    {                                                      \
        long words[PRCTL_WORDS];                           \
        va_list rest;                                      \
        va_start(rest, option);                            \
        for (size_t i = 0; i < PRCTL_WORDS; i++)           \
            words[i] = va_arg(rest, long);                 \
        va_end(rest);                                      \
        return (int)confine_by_prctl(next, option, words); \
    }
DEFINE_PRCTL(EXPORT int prctl, NEXT(prctl))
DEFINE_PRCTL(static int inner_prctl, libc_prctl)

void confinement_hook_libc(void)
{
#define LIST_HOOK(name, ...) {#name, inner_##name, &libc_##name},
    static const struct export_move moves[] = {CALLS(LIST_HOOK) LIST_HOOK(prctl, )};
    struct dl_phdr_info libc;
    if (credentials_are_privileged() && objects_find_libc(&libc))
        exports_move_all(&libc, moves, COUNT_OF(moves));
}
