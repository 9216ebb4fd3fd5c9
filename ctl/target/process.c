#include "target/process.h"

#include <ctype.h>
#include <dirent.h>
#include <glob.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "base/intern.h"

enum { COMM_LENGTH = 15, STAT_UTIME = 14, STAT_STIME = 15, STAT_THREADS = 20, STAT_START = 22 };

FILE *process_open(pid_t pid, const char *file)
{
    AUTO_FREE char *path = xformat("/proc/%d/%s", pid, file);
    return fopen(path, "re");
}

/* Reads the beginning of a file, and ends it with a NUL. Returns its length. */
static size_t read_proc(pid_t pid, const char *file, char *buffer, size_t size)
{
    AUTO_CLOSE FILE *stream = process_open(pid, file);
    size_t length = stream ? fread(buffer, 1, size - 1, stream) : 0;
    buffer[length] = '\0';
    return length;
}

/* Fields are numbered as in proc(5). */
static bool read_stat(pid_t pid, const char *file, struct process *process)
{
    char line[1024];
    read_proc(pid, file, line, sizeof(line));
    char *rest = strrchr(line, ')');
    if (!rest || strlen(rest) < 4)
        return false;
    process->state = rest[2];
    rest += 3;
    long fields[STAT_START + 1];
    for (int field = 4; field <= STAT_START; field++)
        fields[field] = strtol(rest, &rest, 10);
    process->parent = (pid_t)fields[4];
    struct timespec uptime;
    clock_gettime(CLOCK_BOOTTIME, &uptime);
    double tick = 1.0 / (double)sysconf(_SC_CLK_TCK);
    process->cpu_seconds = (double)(fields[STAT_UTIME] + fields[STAT_STIME]) * tick;
    process->age_seconds =
        (double)uptime.tv_sec + (double)uptime.tv_nsec / 1e9 - (double)fields[STAT_START] * tick;
    process->threads = fields[STAT_THREADS];
    return true;
}

bool process_read(pid_t pid, struct process *process)
{
    return read_stat(pid, "stat", process);
}

bool process_gone(pid_t pid)
{
    /* A process whose main thread has left by pthread_exit also shows as a zombie. */
    struct process process;
    return !process_read(pid, &process) || (strchr("ZX", process.state) && process.threads <= 1);
}

static bool any_thread_in(pid_t pid, const char *states)
{
    AUTO_FREE_ITEMS pid_list tids = process_threads(pid);
    for (size_t i = 0; i < tids.count; i++) {
        AUTO_FREE char *file = xformat("task/%d/stat", tids.items[i]);
        struct process thread;
        if (read_stat(pid, file, &thread) && strchr(states, thread.state))
            return true;
    }
    return false;
}

bool process_stopped(pid_t pid)
{
    struct process process;
    return process_read(pid, &process) &&
           (process.state == 'Z' ? any_thread_in(pid, "Tt") : strchr("Tt", process.state) != NULL);
}

bool process_busy(pid_t pid)
{
    return any_thread_in(pid, "RD");
}

struct owner process_owner(pid_t pid)
{
    /* The folder has these ids even when the files in it are root's. */
    AUTO_FREE char *path = xformat("/proc/%d", pid);
    struct stat status = {0};
    stat(path, &status);
    return (struct owner){status.st_uid, status.st_gid};
}

char *process_status_field(pid_t tid, const char *field)
{
    AUTO_FREE char *prefix = xformat("%s:\t", field);
    AUTO_FREE char *line = NULL;
    AUTO_CLOSE FILE *file = process_open(tid, "status");
    for (size_t size = 0; file && getline(&line, &size, file) > 0;)
        if (strncmp(line, prefix, strlen(prefix)) == 0)
            return xstrdup(line + strlen(prefix));
    return NULL;
}

bool process_has_pid(pid_t pid, pid_t other)
{
    AUTO_FREE char *pids = process_status_field(pid, "NSpid");
    long number = 0;
    for (char *rest = pids; rest && (number = strtol(rest, &rest, 10)) > 0 && number != other;)
        continue;
    return number == other;
}

static pid_list numbered_entries(const char *folder)
{
    pid_list pids = {0};
    DIR *listing = opendir(folder);
    for (struct dirent *entry; listing && (entry = readdir(listing));)
        if (isdigit((unsigned char)entry->d_name[0]))
            VECTOR_PUSH(pids, (pid_t)strtol(entry->d_name, NULL, 10));
    if (listing)
        closedir(listing);
    return pids;
}

pid_list process_list(void)
{
    return numbered_entries("/proc");
}

pid_list process_threads(pid_t pid)
{
    AUTO_FREE char *path = xformat("/proc/%d/task", pid);
    return numbered_entries(path);
}

void process_children(pid_t pid, pid_list *children)
{
    AUTO_FREE char *pattern = xformat("/proc/%d/task/*/children", pid);
    glob_t files = {0};
    glob(pattern, GLOB_NOSORT, NULL, &files);
    for (size_t i = 0; i < files.gl_pathc; i++) {
        AUTO_CLOSE FILE *file = fopen(files.gl_pathv[i], "re");
        for (pid_t child; file && fscanf(file, "%d", &child) == 1;)
            VECTOR_PUSH(*children, child);
    }
    globfree(&files);
}

/* The first word of the command line, or with `skip` the first later one that is no option. */
static char *command_word(pid_t pid, bool skip)
{
    char words[4 * PATH_MAX];
    const char *end = words + read_proc(pid, "cmdline", words, sizeof(words));
    const char *word = words;
    while (skip && word < end && (word == words || word[0] == '-'))
        word += strlen(word) + 1;
    return xstrdup(word < end ? basename(word) : "");
}

char *process_name(pid_t pid)
{
    char comm[64];
    size_t length = read_proc(pid, "comm", comm, sizeof(comm));
    comm[length ? length - 1 : 0] = '\0';
    if (strncmp(comm, "callgrind-", strlen("callgrind-")) != 0)
        return xstrdup(intern_printable(comm));
    AUTO_FREE char *program = command_word(pid, true);
    return xstrdup(intern_printable(program));
}

bool process_is_named(pid_t pid, const char *name)
{
    AUTO_FREE char *shown = process_name(pid);
    AUTO_FREE char *first_word = command_word(pid, false);
    AUTO_FREE char *link = xformat("/proc/%d/exe", pid);
    AUTO_FREE char *executable = realpath(link, NULL);
    bool cut_short = strlen(shown) == COMM_LENGTH && strncmp(shown, name, COMM_LENGTH) == 0;
    return cut_short || strcmp(shown, name) == 0 || strcmp(first_word, name) == 0 ||
           (executable && strcmp(basename(executable), name) == 0);
}
