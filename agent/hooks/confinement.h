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
