/* The two halves of a call that changes who the process is, or what it can see. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#define SAME_USER ((uid_t)-1)

struct change {
    uid_t user;       /* the effective user to be */
    bool hides_files; /* paths may mean something else afterwards */
    bool parked;
};

void before_change(struct change *change);

/* Returns the call's result, and keeps errno. */
long after_change(const struct change *change, long result);

/* Whether setns() with this type may enter another mount namespace. */
bool setns_hides_files(int type);

/* For a program that is about to forbid itself system calls. */
void before_seccomp(void);

enum { PRCTL_WORDS = 4 };
long confine_by_prctl(int (*next)(int option, ...), int option, const long words[PRCTL_WORDS]);

/* In a privileged process, also catches the calls that are looked up in the C library itself, by
 * dlsym or for a module opened with RTLD_DEEPBIND. Call it once, after rebind_agent_to_libc(). */
void confinement_hook_libc(void);

/* In a process that isn't profiled: before it drops root, it makes the folders of the new user. */
void confinement_prepare_for_others(void);
