#include "os/process.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "os/next.h"
#include "os/proc.h"
#include "util/clock.h"

enum { ARGUMENT_BYTES_MAX = 4096 };

static struct process process;
static uint64_t born, start_time;
static struct attached {
    pid_t pid, host_pid;
    char parent[PROCESS_ID_MAX];
} attached;
static struct text strings; /* the executable's path, then the arguments, each with its NUL */

const struct process *process_self(void)
{
    return &process;
}

void process_set_parent(const char *id)
{
    snprintf(process.parent, sizeof(process.parent), "%s", id);
}

void process_set_attached(pid_t host_pid, const char *parent)
{
    attached = (struct attached){.pid = getpid(), .host_pid = host_pid};
    snprintf(attached.parent, sizeof(attached.parent), "%s", parent);
}

/* By the time of an attach, a server may have written a title for ps over its arguments. */
static const char *short_name(void)
{
    const char *name = program_invocation_short_name, *file = (const char *)getauxval(AT_EXECFN);
    bool is_title =
        !*name || strchr(name, ' ') || strcmp(name, basename(program_invocation_name)) != 0;
    return agent_is_attached() && is_title && file ? basename(file) : name;
}

void process_load(int count, char **arguments)
{
    char path[PATH_MAX] = "";
    /* valgrind makes only the first lead to the program. The second outlasts the main thread. */
    ssize_t length = readlink("/proc/self/exe", path, sizeof(path) - 1);
    if (length < 0)
        length = readlink("/proc/thread-self/exe", path, sizeof(path) - 1);
    text_append(&strings, path, length > 0 ? length + 1 : 1);
    for (int i = 0; i < count && arguments[i] && strings.length < ARGUMENT_BYTES_MAX; i++) {
        text_append(&strings, arguments[i], strnlen(arguments[i], ARGUMENT_BYTES_MAX));
        text_append(&strings, "", 1);
    }
    /* A login shell's name begins with a dash. */
    const char *name = short_name();
    name += strspn(name, "-");
    snprintf(process.name, sizeof(process.name), "%s", *name ? name : "program");
}

void process_renew(void)
{
    char number[16] = "";
    process.pid = getpid();
    bool has_proc = readlink("/proc/self", number, sizeof(number) - 1) > 0;
    process.visible_pid = has_proc ? (pid_t)strtol(number, NULL, 10) : process.pid;
    start_time = 0;
    born = clock_read(CLOCK_REALTIME);
    memcpy(process.parent, process.id, sizeof(process.parent));
    snprintf(process.id, sizeof(process.id), "%d-%08" PRIx32, process.visible_pid,
             (uint32_t)(born / 1000));
}

bool process_is_current(void)
{
    return process.pid == getpid();
}

uint64_t process_stat_field(pid_t pid, int number)
{
    char word[24];
    return strtoull(proc_stat_field(pid, number, word, sizeof(word)), NULL, 10);
}

uint64_t process_start_ticks(void)
{
    if (!start_time)
        start_time = process_stat_field(process.visible_pid, STAT_START_TIME);
    return start_time;
}

const char *process_executable(void)
{
    return strings.data ? strings.data : "";
}

void process_describe(struct text *json)
{
    struct utsname system = {0};
    uname(&system);
    bool is_attached = attached.pid == process.pid;
    const char *parent = is_attached ? attached.parent : process.parent;
    json_integer(json, "pid",
                 is_attached && attached.host_pid ? attached.host_pid : process.visible_pid);
    if (parent[0])
        json_string(json, "parent", parent);
    json_string(json, "name", process.name);
    const char *exe = process_executable();
    json_string(json, "exe", exe);
    json_open(json, "args", '[');
    for (size_t at = strlen(exe) + 1; at < strings.length; at += strlen(strings.data + at) + 1)
        json_string(json, NULL, strings.data + at);
    json_close(json, ']');
    json_string(json, "arch", system.machine);
    json_integer(json, "started", (int64_t)process_start_ticks());
    json_integer(json, "time", (int64_t)born);
}
