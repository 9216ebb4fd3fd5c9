/* What /proc says about a process. None of it needs the process to answer. */
#pragma once

#include <stdbool.h>
#include <stdio.h>
#include <sys/types.h>

#include "base/memory.h"

struct process {
    pid_t parent;
    char state;         /* as in ps: R, S, D, T, t or Z */
    double cpu_seconds; /* of all its threads */
    double age_seconds;
    long threads;
};

/* Opens /proc/PID/FILE for reading, or returns NULL. */
FILE *process_open(pid_t pid, const char *file);

/* False if there is no such process. */
bool process_read(pid_t pid, struct process *process);

/* Whether it has ended, or is a zombie. */
bool process_gone(pid_t pid);

/* Whether a signal or a debugger has stopped it. */
bool process_stopped(pid_t pid);

/* Whether any of its threads is running, or waits for the disk. */
bool process_busy(pid_t pid);

/* Its effective user and group, as the client sees them. Root's if it has gone. */
struct owner {
    uid_t user;
    gid_t group;
};
struct owner process_owner(pid_t pid);

/* What follows a field's name in /proc/TID/status, or NULL. Free it. */
char *process_status_field(pid_t tid, const char *field);

/* Whether it has this other pid in a container. */
bool process_has_pid(pid_t pid, pid_t other);

typedef VECTOR(pid_t) pid_list;

pid_list process_list(void);
pid_list process_threads(pid_t pid);

/* Appends the children of all its threads. */
void process_children(pid_t pid, pid_list *children);

/* The name that ps shows; under valgrind, that of the program. It is safe to print. Free it. */
char *process_name(pid_t pid);

/* Whether that name, its executable's or its first argument's is `name`. */
bool process_is_named(pid_t pid, const char *name);
