#include "control/heritage.h"

#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/process.h"
#include "base/recording.h"
#include "base/self.h"
#include "base/settings.h"
#include "control/duties.h"
#include "control/profilers.h"
#include "control/runtime.h"

enum { STAT_START_TIME_FIELD = 22, WORD_MAX = 24 };

static struct text published; /* the link's path */

/* When a process began, which tells it from a dead one that had the same pid. */
static const char *start_time(pid_t pid, char word[WORD_MAX])
{
    char stat[640];
    process_read_file(pid, "stat", stat, sizeof(stat));
    const char *at = strrchr(stat, ')');
    for (int field = 2; at && field < STAT_START_TIME_FIELD; field++)
        at = strchr(at + 1, ' ');
    snprintf(word, WORD_MAX, "%.*s", at ? (int)strcspn(at + 1, " ") : 0, at ? at + 1 : "");
    return word;
}

/* FNV-1a over the settings that the heritage overrides; "0" if there are none. */
static const char *settings_digest(char word[WORD_MAX])
{
    static const char *const names[] = {ENV_DIR, ENV_START, ENV_SELECT, ENV_HEAP, ENV_CPU_HZ};
    uint64_t digest = 0;
    for (size_t i = 0; i < COUNT_OF(names); i++)
        for (const char *at = setting(names[i]); at && *at; at++)
            digest = (digest ^ ((unsigned char)*at + (i << 8))) * 0x100000001b3;
    snprintf(word, WORD_MAX, "%" PRIx64, digest);
    return word;
}

static bool has_value(const struct heritage *heritage, const char *key, const char *expected)
{
    const char *value = option_value(&heritage->request.options, key);
    return value && strcmp(value, expected) == 0;
}

static bool read_from(pid_t pid, struct heritage *heritage)
{
    struct failure ignored;
    struct text path = {0};
    char content[PATH_MAX], word[WORD_MAX];
    ssize_t length = runtime_path(&path, pid, RUNTIME_STATE_SUFFIX, &ignored)
                         ? readlink(path.data, content, sizeof(content))
                         : -1;
    text_free(&path);
    *heritage = (struct heritage){0};
    text_append(&heritage->line, content, length > 0 ? length : 0);
    if (heritage->line.data &&
        request_parse(heritage->line.data, heritage->line.length, &heritage->request, &ignored) &&
        option_value(&heritage->request.options, "id") &&
        has_value(heritage, "began", start_time(pid, word)))
        return true;
    text_free(&heritage->line);
    return false;
}

static void take_parent(const struct heritage *heritage)
{
    snprintf(process.parent, sizeof(process.parent), "%s",
             option_value(&heritage->request.options, "id"));
}

/* A user who can't reach the recording by its path gets there through the giver's descriptor. After
 * an exec that is our own, and was left open for this alone. */
static void take_folder(const struct heritage *heritage, pid_t giver)
{
    const char *number = option_value(&heritage->request.options, "folder");
    const char *inode = option_value(&heritage->request.options, "inode");
    char path[64];
    if (!number || !inode)
        return;
    snprintf(path, sizeof(path), "/proc/%d/fd/%s", giver, number);
    if (recording_adopt(path, strtoull(inode, NULL, 10)) && giver == process.visible_pid)
        close((int)strtol(number, NULL, 10));
}

bool heritage_receive(struct heritage *heritage)
{
    char digest[WORD_MAX];
    pid_t giver = process.visible_pid;
    if (!read_from(giver, heritage) && !read_from(giver = getppid(), heritage))
        return false;
    bool applies =
        has_value(heritage, "settings", settings_digest(digest)) || strcmp(digest, "0") == 0;
    if (applies)
        recording_choose(option_value(&heritage->request.options, "dir"));
    take_folder(heritage, giver);
    if (has_value(heritage, "dir", recording_path()))
        take_parent(heritage);
    else
        recording_close();
    if (!applies)
        text_free(&heritage->line);
    return applies;
}

void heritage_find_parent(void)
{
    struct heritage heritage;
    if (process.parent[0] || !read_from(getppid(), &heritage))
        return;
    if (has_value(&heritage, "dir", recording_path()))
        take_parent(&heritage);
    text_free(&heritage.line);
}

static void describe(struct text *line)
{
    char word[WORD_MAX];
    text_format(line, "state id=%s epoch=%" PRIu64, process.id, duties_epoch());
    request_add(line, "began", start_time(process.visible_pid, word));
    request_add(line, "settings", settings_digest(word));
    request_add(line, "dir", recording_path());
    struct stat folder;
    int fd = recording_unreachable();
    if (fd >= 0 && fstat(fd, &folder) == 0)
        text_format(line, " folder=%d inode=%ju", fd, (uintmax_t)folder.st_ino);
    text_format(line, " selected=");
    profilers_format(profiler_sets.selected, line);
    text_format(line, " running=");
    profilers_format(profiler_sets.running, line);
    for (int i = 0; i < PROFILER_COUNT; i++)
        if (profilers[i].tuning[0])
            request_add(line, profilers[i].tuning_key, profilers[i].tuning);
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
    return !profiler_sets.selected && !recording_is_open() && (!dir || dir[0] == '/');
}

void heritage_publish(void)
{
    struct failure ignored;
    struct text path = {0}, line = {0};
    if (settings_suffice())
        return;
    describe(&line);
    if (!line.failed && runtime_path(&path, process.visible_pid, RUNTIME_STATE_SUFFIX, &ignored) &&
        replace_link(path.data, line.data)) {
        text_free(&published);
        published = path;
    } else {
        text_free(&path);
        heritage_withdraw();
    }
    text_free(&line);
}

void heritage_withdraw(void)
{
    if (published.data)
        unlink(published.data);
    text_free(&published);
}

void heritage_before_exec(bool keeps_agent)
{
    int folder = recording_unreachable();
    if (!keeps_agent) {
        heritage_withdraw();
    } else if (folder >= 0) {
        heritage_publish();
        fcntl(folder, F_SETFD, published.data ? 0 : FD_CLOEXEC);
    }
}

void heritage_after_failed_exec(void)
{
    int folder = recording_unreachable();
    if (folder >= 0)
        fcntl(folder, F_SETFD, FD_CLOEXEC);
}

void heritage_after_fork(void)
{
    text_free(&published);
    heritage_publish();
}
