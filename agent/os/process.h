/* Which process image this is. Each fork and each exec makes a new one. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "util/text.h"

enum { PROCESS_ID_MAX = 32, PROCESS_NAME_MAX = 64 };

struct process {
    pid_t pid;         /* from getpid() */
    pid_t visible_pid; /* as /proc, and so a client, sees it; differs in a new PID namespace */
    char id[PROCESS_ID_MAX];
    char parent[PROCESS_ID_MAX]; /* the id of the image that it came from, or empty */
    char name[PROCESS_NAME_MAX];
};

const struct process *process_self(void);
void process_set_parent(const char *id);

/* What the recording says of an attached process, and not of its children: its pid on the host, if
 * not 0, since a container's programs are often pid 1; and its parent's id, if not empty. */
void process_set_attached(pid_t host_pid, const char *parent);

/* Copies the arguments, which a program may overwrite. */
void process_load(int count, char **arguments);

/* Takes a new id, with the old one as its parent's. */
void process_renew(void);

/* False in a child made by vfork or clone, which shares or copied the agent's memory without the
 * agent's knowing. Such a child must change none of it. */
bool process_is_current(void);

/* A number of /proc/PID/stat, or 0. The start time tells a process from a dead one with its pid. */
enum { STAT_PARENT = 4, STAT_START_TIME = 22 };
uint64_t process_stat_field(pid_t pid, int number);

/* This process's own start time, which is read only once. */
uint64_t process_start_ticks(void);

/* What /proc/self/exe led to as the agent loaded, or "". */
const char *process_executable(void);

/* Adds the members of the index's "process" line. */
void process_describe(struct text *json);
