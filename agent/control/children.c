#include "control/children.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "control/command_lock.h"
#include "control/lifecycle.h"
#include "control/profilers.h"
#include "os/next.h"
#include "os/process.h"
#include "os/signal_names.h"
#include "output/part.h"
#include "output/recording.h"
#include "protocol.h"
#include "util/clock.h"
#include "util/self.h"
#include "util/settings.h"

/* In a new PID namespace, a child's pid is not the one that its own lines would have. */
static bool pids_match_the_index(void)
{
    return process_self()->pid == process_self()->visible_pid;
}

bool children_are_expected(void)
{
    return profiler_sets().running && !agent_is_attached() && !setting(ENV_ONLY_PROGRAMS);
}

/* Makes the members of a "child" line without allocating. Returns their length. */
static int describe_birth(char *line, size_t size, pid_t pid, const char *program, uint64_t time)
{
    char name[PROCESS_NAME_MAX];
    snprintf(name, sizeof(name), "%s", program ? basename(program) : process_self()->name);
    part_name_clean(name);
    return snprintf(line, size,
                    "{\"type\":\"child\",\"process\":\"%s\",\"pid\":%d,\"name\":\"%s\","
                    "\"started\":%" PRIu64 ",\"time\":%" PRIu64,
                    process_self()->id, pid, name, process_stat_field(pid, STAT_START_TIME), time);
}

void children_note_birth(pid_t pid, const char *program, uint64_t time)
{
    struct saved_state saved;
    struct failure ignored;
    if (!children_are_expected() || !agent_is_active() || !pids_match_the_index() || self_busy() ||
        !command_lock_enter(&saved))
        return;
    char members[256];
    struct text line = {0};
    text_append(&line, members, describe_birth(members, sizeof(members), pid, program, time));
    recording_append(&line, &ignored);
    command_lock_leave(&saved);
}

bool children_note_own_exec(const char *program, bool failed)
{
    if (!children_are_expected() || !pids_match_the_index() || getppid() != process_self()->pid)
        return false;
    int saved_errno = errno;
    char line[320];
    int length = describe_birth(line, sizeof(line), getpid(), program, clock_read(CLOCK_REALTIME));
    length +=
        snprintf(line + length, sizeof(line) - length, failed ? ",\"failed\":true}\n" : "}\n");
    recording_append_from_child(line, length);
    errno = saved_errno;
    return true;
}

void children_note_unprofiled(pid_t pid, const char *program, uint64_t time)
{
    if (!children_are_expected() || !pids_match_the_index())
        return;
    int saved_errno = errno;
    char name[PROCESS_NAME_MAX] = "", line[320];
    if (program) {
        snprintf(name, sizeof(name), "%s", basename(program));
        part_name_clean(name);
    }
    int length = snprintf(line, sizeof(line),
                          "{\"type\":\"unprofiled\",\"process\":\"%s\",\"pid\":%d,\"name\":\"%s\","
                          "\"time\":%" PRIu64 "}\n",
                          process_self()->id, pid, name, time);
    recording_append_from_child(line, length);
    errno = saved_errno;
}

bool children_are_watched(void)
{
    return profiler_sets().running && pids_match_the_index();
}

void children_note_end(pid_t pid, int status, const struct rusage *usage)
{
    struct saved_state saved;
    struct failure ignored;
    if (!children_are_watched() || !agent_is_active() || self_busy() || !command_lock_enter(&saved))
        return;
    struct text line = {0};
    recording_begin_line(&line, "wait");
    json_integer(&line, "pid", pid);
    if (WIFSIGNALED(status))
        json_string(&line, "signal", signal_name(WTERMSIG(status), (char[SIGNAL_NAME_MAX]){0}));
    else
        json_integer(&line, "status", WEXITSTATUS(status));
    if (usage)
        json_integer(&line, "cpu_time", (int64_t)usage_cpu_time(usage));
    json_integer(&line, "time", (int64_t)clock_read(CLOCK_REALTIME));
    recording_append(&line, &ignored);
    command_lock_leave(&saved);
}
