#include "control/credentials.h"

#include <linux/capability.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "control/checkpoint_policy.h"
#include "control/exec_state.h"
#include "control/lifecycle.h"
#include "control/socket_dir.h"
#include "os/proc.h"
#include "os/process.h"
#include "output/checkpoint.h"
#include "output/recording.h"
#include "profilers/backends.h"
#include "util/pages.h"

enum { REAL, EFFECTIVE, SAVED, ID_KINDS };

struct ids {
    uid_t users[ID_KINDS];
    gid_t groups[ID_KINDS];
};

struct capabilities {
    uint64_t effective, permitted, inheritable;
};

static bool is_privileged; /* the control thread */

static struct ids own_ids(void)
{
    struct ids ids = {0};
    getresuid(&ids.users[REAL], &ids.users[EFFECTIVE], &ids.users[SAVED]);
    getresgid(&ids.groups[REAL], &ids.groups[EFFECTIVE], &ids.groups[SAVED]);
    return ids;
}

/* 0 stands for the calling thread. */
static struct capabilities capabilities_of(pid_t thread)
{
    struct __user_cap_header_struct header = {_LINUX_CAPABILITY_VERSION_3, thread};
    struct __user_cap_data_struct halves[2] = {0};
    syscall(SYS_capget, &header, halves);
    return (struct capabilities){halves[0].effective | (uint64_t)halves[1].effective << 32,
                                 halves[0].permitted | (uint64_t)halves[1].permitted << 32,
                                 halves[0].inheritable | (uint64_t)halves[1].inheritable << 32};
}

/* Takes these capabilities, as far as the thread's own allow. */
static void limit_capabilities(struct capabilities to)
{
    struct capabilities own = capabilities_of(0);
    struct __user_cap_header_struct header = {_LINUX_CAPABILITY_VERSION_3, 0};
    struct __user_cap_data_struct halves[2];
    for (int i = 0; i < 2; i++)
        halves[i] = (struct __user_cap_data_struct){(to.effective & own.permitted) >> 32 * i,
                                                    (to.permitted & own.permitted) >> 32 * i,
                                                    (to.inheritable & own.inheritable) >> 32 * i};
    syscall(SYS_capset, &header, halves);
}

bool credentials_ids_agree(void)
{
    struct ids ids = own_ids();
    for (int kind = EFFECTIVE; kind < ID_KINDS; kind++)
        if (ids.users[kind] != ids.users[REAL] || ids.groups[kind] != ids.groups[REAL])
            return false;
    return true;
}

bool credentials_are_privileged(void)
{
    return capabilities_of(0).permitted || !credentials_ids_agree();
}

void credentials_before_user_change(uid_t user)
{
    if (user != 0 && geteuid() == 0) {
        checkpoints_delete(); /* the new user couldn't */
        checkpoint_policy_new_span();
        recording_hold_for(user);
        socket_dir_prepare_for(user);
    }
    exec_state_withdraw();
    NOTIFY_BACKENDS(before_user_change, user);
}

void credentials_after_user_change(void)
{
    NOTIFY_BACKENDS(after_user_change);
    exec_state_publish();
}

/* Reads the numbers on a line of /proc/PID/status, and returns how many there were. */
static size_t read_ids(const char *status, const char *key, uint32_t *ids, size_t capacity)
{
    size_t count = 0;
    const char *at = strstr(status, key);
    for (at = at ? at + strlen(key) : NULL; at && count < capacity; count++) {
        at += strspn(at, " \t");
        if (*at < '0' || *at > '9')
            break;
        char *end;
        ids[count] = strtoul(at, &end, 10);
        at = end;
    }
    return count;
}

static void take_groups(const struct text *status)
{
    gid_t *groups = pages_map(status->length * sizeof(*groups));
    size_t count = groups ? read_ids(status->data, "\nGroups:", groups, status->length) : 0;
    syscall(SYS_setgroups, count, groups);
    pages_unmap(groups, status->length * sizeof(*groups));
}

/* Raw calls, since glibc's would change the program's threads too. */
static void take_ids(const struct ids *ids, const struct text *status)
{
    bool changes_user = ids->users[EFFECTIVE] != geteuid();
    int dumpable = prctl(PR_GET_DUMPABLE); /* each change of ids resets it, for all threads */
    if (changes_user)
        credentials_before_user_change(ids->users[EFFECTIVE]);
    limit_capabilities((struct capabilities){UINT64_MAX, UINT64_MAX, UINT64_MAX});
    take_groups(status);
    syscall(SYS_setresgid, ids->groups[REAL], ids->groups[EFFECTIVE], ids->groups[SAVED]);
    prctl(PR_SET_KEEPCAPS, 1L);
    syscall(SYS_setresuid, ids->users[REAL], ids->users[EFFECTIVE], ids->users[SAVED]);
    prctl(PR_SET_DUMPABLE, (long)dumpable);
    if (changes_user)
        credentials_after_user_change();
}

void credentials_begin(void)
{
    is_privileged = credentials_are_privileged();
    credentials_follow();
}

void credentials_follow(void)
{
    if (!is_privileged)
        return;
    const uint64_t may_set_ids = 1 << CAP_SETUID | 1 << CAP_SETGID;
    struct capabilities own = capabilities_of(0), program = capabilities_of(process_self()->pid);
    bool same = own.effective == program.effective && own.permitted == program.permitted;
    if (same && (program.effective & may_set_ids) == may_set_ids)
        return; /* whatever ids it has now, it can have ours back */

    struct text status = {0};
    struct ids wanted, held = own_ids();
    if (!proc_read_file("/proc/self/status", &status) ||
        read_ids(status.data, "\nUid:", wanted.users, ID_KINDS) != ID_KINDS ||
        read_ids(status.data, "\nGid:", wanted.groups, ID_KINDS) != ID_KINDS) {
        if (own.effective & ~program.effective & may_set_ids)
            agent_leave("the program dropped a privilege, and there is no /proc to say which");
    } else if (memcmp(&wanted, &held, sizeof(held)) != 0) {
        take_ids(&wanted, &status);
        same = false;
    }
    text_free(&status);
    if (!same)
        limit_capabilities(program);
    is_privileged = credentials_are_privileged();
}
