#include "control/exec_state.h"

#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "control/periodic.h"
#include "control/profilers.h"
#include "control/socket_dir.h"
#include "os/proc.h"
#include "os/process.h"
#include "output/recording.h"
#include "profilers/backends.h"
#include "util/compiler.h"
#include "util/settings.h"

enum { WORD_MAX = 24 };

static char origin[PROCESS_ID_MAX]; /* names the tree: the id of its first image */
static struct text published;       /* the link's path */
static bool has_stale_link;         /* of a dead process that had this pid */
static bool is_postponed;

static const char *start_time(pid_t pid, char word[WORD_MAX])
{
    snprintf(word, WORD_MAX, "%" PRIu64,
             pid == process_self()->visible_pid ? process_start_ticks()
                                                : process_stat_field(pid, STAT_START_TIME));
    return word;
}

/* FNV-1a over the settings that an inherited state overrides; "0" if there are none. */
static const char *settings_digest(char word[WORD_MAX])
{
    const char *names[3 + BACKEND_COUNT] = {ENV_DIR, ENV_START, ENV_SELECT};
    for (int i = 0; i < BACKEND_COUNT; i++)
        names[3 + i] = backends[i]->setting;
    uint64_t digest = 0;
    for (size_t i = 0; i < COUNT_OF(names); i++)
        for (const char *at = names[i] ? setting(names[i]) : NULL; at && *at; at++)
            digest = (digest ^ ((unsigned char)*at + (i << 8))) * 0x100000001b3;
    snprintf(word, WORD_MAX, "%" PRIx64, digest);
    return word;
}

static bool has_value(const struct exec_state *inherited, const char *key, const char *expected)
{
    const char *value = option_value(&inherited->request.options, key);
    return value && strcmp(value, expected) == 0;
}

static bool read_from(pid_t pid, struct exec_state *inherited)
{
    struct failure ignored;
    struct text path = {0};
    char content[PATH_MAX], word[WORD_MAX];
    ssize_t length = socket_dir_path(&path, pid, RUNTIME_STATE_SUFFIX, &ignored)
                         ? readlink(path.data, content, sizeof(content))
                         : -1;
    *inherited = (struct exec_state){0};
    text_append(&inherited->line, content, length > 0 ? length : 0);
    bool is_valid = inherited->line.data &&
                    request_parse(inherited->line.data, inherited->line.length, &inherited->request,
                                  &ignored) &&
                    option_value(&inherited->request.options, "id") &&
                    has_value(inherited, "began", start_time(pid, word));
    bool is_own = length > 0 && pid == process_self()->visible_pid;
    has_stale_link |= is_own && !is_valid;
    /* The link from before an exec serves until it is replaced, and goes at the exit. */
    if (is_own && is_valid)
        published = path;
    else
        text_free(&path);
    if (!is_valid)
        text_free(&inherited->line);
    return is_valid;
}

/* The parent's; or with PROFCTL_ONLY_PROGRAMS, that of the nearest ancestor that has an agent. */
static bool read_from_ancestor(pid_t *source, struct exec_state *inherited)
{
    for (*source = getppid(); !read_from(*source, inherited);) {
        if (!setting(ENV_ONLY_PROGRAMS) || *source <= 1)
            return false;
        *source = (pid_t)process_stat_field(*source, STAT_PARENT);
    }
    return true;
}

static void take_parent(const struct exec_state *inherited)
{
    const char *parents = option_value(&inherited->request.options, "origin");
    process_set_parent(option_value(&inherited->request.options, "id"));
    snprintf(origin, sizeof(origin), "%s", parents ? parents : "");
}

/* A user who can't reach the recording by its path gets there through the source's descriptor.
 * After an exec that is our own, and was left open for this alone. */
static void take_folder(const struct exec_state *inherited, pid_t source)
{
    const char *number = option_value(&inherited->request.options, "folder");
    const char *inode = option_value(&inherited->request.options, "inode");
    char path[64];
    if (!number || !inode)
        return;
    snprintf(path, sizeof(path), "/proc/%d/fd/%s", source, number);
    if (recording_adopt(path, strtoull(inode, NULL, 10)) && source == process_self()->visible_pid)
        close((int)strtol(number, NULL, 10));
}

bool exec_state_receive(struct exec_state *inherited)
{
    char digest[WORD_MAX];
    pid_t source = process_self()->visible_pid;
    if (!read_from(source, inherited) && !read_from_ancestor(&source, inherited))
        return false;
    bool applies =
        has_value(inherited, "settings", settings_digest(digest)) || strcmp(digest, "0") == 0;
    if (applies)
        recording_choose(option_value(&inherited->request.options, "dir"));
    take_folder(inherited, source);
    if (has_value(inherited, "dir", recording_path()))
        take_parent(inherited);
    else
        recording_close();
    if (!applies)
        text_free(&inherited->line);
    return applies;
}

void exec_state_find_parent(void)
{
    struct exec_state inherited;
    if (process_self()->parent[0] || !read_from(getppid(), &inherited))
        return;
    if (has_value(&inherited, "dir", recording_path())) {
        take_parent(&inherited);
        recording_announce_again();
        exec_state_publish();
    }
    text_free(&inherited.line);
}

bool exec_state_is_descendant(void)
{
    return origin[0] && strtol(origin, NULL, 10) != process_self()->visible_pid;
}

static const char *tree_origin(void)
{
    if (!origin[0])
        snprintf(origin, sizeof(origin), "%s", process_self()->id);
    return origin;
}

static void describe(struct text *line)
{
    char word[WORD_MAX];
    text_format(line, "state id=%s epoch=%" PRIu64, process_self()->id, periodic_epoch());
    request_add(line, "origin", tree_origin());
    request_add(line, "began", start_time(process_self()->visible_pid, word));
    request_add(line, "settings", settings_digest(word));
    request_add(line, "dir", recording_path());
    struct stat folder;
    int fd = recording_unreachable();
    if (fd >= 0 && fstat(fd, &folder) == 0)
        text_format(line, " folder=%d inode=%ju", fd, (uintmax_t)folder.st_ino);
    text_format(line, " selected=");
    profilers_format(profiler_sets().selected, line);
    text_format(line, " running=");
    profilers_format(profiler_sets().running, line);
    for (int i = 0; i < BACKEND_COUNT; i++)
        if (profiler_at(i)->tuning[0])
            request_add(line, backends[i]->options[0], profiler_at(i)->tuning);
}

static bool replace_link(const char *path, const char *content)
{
    if (symlink(content, path) == 0)
        return true;
    struct text temporary = {0};
    text_format(&temporary, "%s.new", path);
    bool replaced = !temporary.failed && symlink(content, temporary.data) == 0 &&
                    rename(temporary.data, path) == 0;
    if (!replaced && !temporary.failed)
        unlink(temporary.data);
    text_free(&temporary);
    return replaced;
}

static bool settings_suffice(void)
{
    const char *dir = setting(ENV_DIR);
    return !profiler_sets().selected && !recording_is_open() && (!dir || dir[0] == '/');
}

void exec_state_publish(void)
{
    struct failure ignored;
    struct text path = {0}, line = {0};
    if (is_postponed || settings_suffice())
        return;
    describe(&line);
    if (!line.failed &&
        socket_dir_path(&path, process_self()->visible_pid, RUNTIME_STATE_SUFFIX, &ignored) &&
        replace_link(path.data, line.data)) {
        text_free(&published);
        published = path;
    } else {
        text_free(&path);
        exec_state_withdraw();
    }
    text_free(&line);
}

void exec_state_postpone(void)
{
    is_postponed = !has_stale_link && exec_state_is_descendant();
}

void exec_state_catch_up(void)
{
    if (!is_postponed)
        return;
    is_postponed = false;
    exec_state_publish();
}

void exec_state_withdraw(void)
{
    if (published.data)
        unlink(published.data);
    text_free(&published);
}

void exec_state_before_exec(bool keeps_agent)
{
    int folder = recording_unreachable();
    exec_state_catch_up(); /* for a module that the C library has loaded */
    if (!keeps_agent) {
        exec_state_withdraw();
    } else if (folder >= 0) {
        exec_state_publish();
        fcntl(folder, F_SETFD, published.data ? 0 : FD_CLOEXEC);
    }
}

void exec_state_after_failed_exec(void)
{
    int folder = recording_unreachable();
    if (folder >= 0)
        fcntl(folder, F_SETFD, FD_CLOEXEC);
}

void exec_state_after_fork(void)
{
    if (!origin[0])
        memcpy(origin, process_self()->parent, sizeof(origin));
    text_free(&published);
    is_postponed = false;
    exec_state_publish();
}
