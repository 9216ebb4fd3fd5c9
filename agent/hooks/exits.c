/* The ways out of a process image that run no exit handlers: _exit, daemon and the exec family. */
#include "hooks/exits.h"

#include <errno.h>
#include <fcntl.h>
#include <spawn.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "control/children.h"
#include "control/forks.h"
#include "control/lifecycle.h"
#include "os/musl.h"
#include "os/next.h"
#include "os/process.h"
#include "os/reserved_signal.h"
#include "util/clock.h"

EXPORT void _exit(int status)
{
    agent_exit();
    NEXT(_exit)(status);
    __builtin_unreachable();
}

EXPORT void _Exit(int status) __attribute__((alias("_exit"), nothrow, leaf));

EXPORT int daemon(int keep_folder, int keep_streams)
{
    forks_before_daemon();
    int result = NEXT(daemon)(keep_folder, keep_streams);
    forks_after_daemon();
    return result;
}

static bool preloads(char *const environment[])
{
    for (; environment && *environment; environment++)
        if (strncmp(*environment, "LD_PRELOAD=", strlen("LD_PRELOAD=")) == 0)
            return true;
    return false;
}

/* The file is read only if something depends on its kind. */
static enum program_kind kind_of(const char *file, bool searches, char *const environment[])
{
    return file && (children_are_expected() || environment_preloads_agent(environment))
               ? program_examine(file, searches)
               : PROGRAM_OTHER;
}

/* Shells and Python try each folder of PATH in turn. A miss shouldn't cost a save. */
static bool is_missing(const char *path)
{
    int saved_errno = errno;
    bool missing = access(path, F_OK) != 0 && (errno == ENOENT || errno == ENOTDIR);
    errno = saved_errno;
    return missing;
}

/* `file` is NULL if only a descriptor names it. */
static bool prepare_exec(const char *file, bool searches, enum program_kind kind,
                         char *const environment[])
{
    bool is_child = !process_is_current();
    bool is_unfollowed_child = is_child && children_are_expected();
    if (is_child)
        reserved_signal_before_exec();
    if (!agent_is_active() && !is_unfollowed_child)
        return false;
    const char *path = searches && !strchr(file, '/') ? NULL : file;
    if (path && kind != PROGRAM_PRELOADABLE && is_missing(path))
        return false;
    if (children_are_expected() && program_may_lack_agent(kind, environment))
        children_note_unprofiled(getpid(), file, clock_read(CLOCK_REALTIME));
    return is_unfollowed_child ? children_note_own_exec(file, false)
                               : agent_before_exec(preloads(environment));
}

bool before_exec(char *const environment[])
{
    return prepare_exec(NULL, false, PROGRAM_OTHER, environment);
}

int after_exec(bool prepared, int result)
{
    if (prepared && process_is_current())
        agent_after_failed_exec();
    else if (prepared)
        children_note_own_exec(NULL, true);
    return result;
}

static int exec_file(const char *file, bool searches, char *const arguments[], char *const given[])
{
    enum program_kind kind = kind_of(file, searches, given);
    ENVIRONMENT_FOR(environment, kind, given);
    bool prepared = prepare_exec(file, searches, kind, environment);
    return after_exec(prepared,
                      (searches ? NEXT(execvpe) : NEXT(execve))(file, arguments, environment));
}

EXPORT int execve(const char *path, char *const arguments[], char *const environment[])
{
    return exec_file(path, false, arguments, environment);
}

EXPORT int execvpe(const char *file, char *const arguments[], char *const environment[])
{
    return exec_file(file, true, arguments, environment);
}

EXPORT int fexecve(int fd, char *const arguments[], char *const environment[])
{
    bool prepared = before_exec(environment);
    return after_exec(prepared, NEXT(fexecve)(fd, arguments, environment));
}

EXPORT int execveat(int folder, const char *path, char *const arguments[],
                    char *const environment[], int flags)
{
    bool prepared = before_exec(environment);
    return after_exec(prepared, NEXT(execveat)(folder, path, arguments, environment, flags));
}

EXPORT int execv(const char *path, char *const arguments[])
{
    return exec_file(path, false, arguments, environ);
}

EXPORT int execvp(const char *file, char *const arguments[])
{
    return exec_file(file, true, arguments, environ);
}

enum list_form { PLAIN, SEARCHING, WITH_ENVIRONMENT };

static int exec_list(enum list_form form, const char *path, const char *first, va_list rest)
{
    size_t count = 1;
    va_list counting;
    va_copy(counting, rest);
    for (const char *word = first; word; word = va_arg(counting, const char *))
        count++;
    va_end(counting);

    char *arguments[count];
    arguments[0] = (char *)first;
    for (size_t i = 1; i < count; i++)
        arguments[i] = va_arg(rest, char *);
    char *const *environment = form == WITH_ENVIRONMENT ? va_arg(rest, char *const *) : environ;
    return exec_file(path, form == SEARCHING, arguments, environment);
}

#define DEFINE_EXEC_LIST(name, form)                          \
    EXPORT int name(const char *path, const char *first, ...) \
    {                                                         \
        va_list rest;                                         \
        va_start(rest, first);                                \
        int result = exec_list(form, path, first, rest);      \
        va_end(rest);                                         \
        return result;                                        \
    }

DEFINE_EXEC_LIST(execl, PLAIN)
DEFINE_EXEC_LIST(execlp, SEARCHING)
DEFINE_EXEC_LIST(execle, WITH_ENVIRONMENT)

#define DEFINE_SPAWN(name, searches)                                                         \
    EXPORT int name(pid_t *pid, const char *file, const posix_spawn_file_actions_t *actions, \
                    const posix_spawnattr_t *attributes, char *const arguments[],            \
                    char *const given[])                                                     \
    {                                                                                        \
        enum program_kind kind = kind_of(file, searches, given);                             \
        ENVIRONMENT_FOR(environment, kind, given);                                           \
        pid_t own, *child = pid ? pid : &own;                                                \
        uint64_t time = clock_read(CLOCK_REALTIME);                                          \
        int error = NEXT(name)(child, file, actions, attributes, arguments, environment);    \
        if (!error && children_are_expected() && program_may_lack_agent(kind, environment))  \
            children_note_unprofiled(*child, file, time);                                    \
        if (!error)                                                                          \
            children_note_birth(*child, file, time);                                         \
        return error;                                                                        \
    }

DEFINE_SPAWN(posix_spawn, false)
DEFINE_SPAWN(posix_spawnp, true)

/* glibc starts these shells by a call that no hook sees. One with the agent speaks for itself. */
static void before_shell(const char *command)
{
    if (command && children_are_expected() && !environment_preloads_agent(environ))
        children_note_unprofiled(0, "sh", clock_read(CLOCK_REALTIME));
}

EXPORT int system(const char *command)
{
    before_shell(command);
    return NEXT(system)(command);
}

EXPORT FILE *popen(const char *command, const char *mode)
{
    before_shell(command);
    return NEXT(popen)(command, mode);
}
