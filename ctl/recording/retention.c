#include "recording/retention.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/intern.h"
#include "base/text.h"
#include "base/untrusted.h"
#include "layout.h"
#include "recording/saved_symbols.h"

#define NEW_INDEX "." RECORDING_INDEX RECORDING_TEMPORARY_SUFFIX

/* A rewrite holds up the agents for a moment, and makes "serve" read the index again. */
enum { WORTHWHILE_BYTES = 64 << 10, LOCK_TRIES = 200, LOCK_PAUSE_MICROSECONDS = 1000 };

struct pruning {
    const struct recording *recording;
    struct id_map processes, spans; /* positions, by id and by process and number */
    bool *is_needed;                /* by process */
};

static bool is_expired(const struct recording *recording, const struct recorded_span *span)
{
    return span->phase == NONE && span->end <= recording->expired_until;
}

static void keep_with_ancestors(struct pruning *pruning, uint32_t process)
{
    for (; process != NONE && !pruning->is_needed[process];
         process = pruning->recording->processes.items[process].parent)
        pruning->is_needed[process] = true;
}

static void find_needed(struct pruning *pruning)
{
    const struct recording *recording = pruning->recording;
    for (size_t i = 0; i < recording->processes.count; i++) {
        const struct recorded_process *process = &recording->processes.items[i];
        *id_map_slot(&pruning->processes, (uintptr_t)process->id) = i;
        if (!process->is_dead || process->born > recording->expired_until)
            keep_with_ancestors(pruning, i);
    }
    for (size_t i = 0; i < recording->spans.count; i++) {
        const struct recorded_span *span = &recording->spans.items[i];
        *id_map_slot(&pruning->spans, id_pair(span->process, span->number)) = i;
        if (!is_expired(recording, span))
            keep_with_ancestors(pruning, span->process);
    }
}

/* An "end" line is also the only word that the next span has begun. */
static bool begins_open_span(const struct recording *recording, uint32_t span)
{
    const struct recorded_process *process =
        &recording->processes.items[recording->spans.items[span].process];
    return process->last_ended == span &&
           (!process->is_dead ||
            (process->cut_short != NONE &&
             !is_expired(recording, &recording->spans.items[process->cut_short])));
}

/* Lines about what the recording didn't hold when it was opened are newer, and stay. */
static bool is_obsolete(const struct pruning *pruning, const json_t *line)
{
    const struct recording *recording = pruning->recording;
    const char *type = details_text(line, "type");
    uint32_t process = id_map_get(&pruning->processes, (uintptr_t)details_text(line, "process"));
    if (strcmp(type, "child") == 0 || strcmp(type, "wait") == 0 || strcmp(type, "absent") == 0)
        return details_time(line, "time") <= recording->expired_until;
    if (process == NONE || !pruning->is_needed[process])
        return process != NONE;
    uint32_t span = id_map_get(&pruning->spans, id_pair(process, details_integer(line, "span")));
    return span != NONE && is_expired(recording, &recording->spans.items[span]) &&
           !(strcmp(type, "end") == 0 && begins_open_span(recording, span));
}

/* Deletes the files of the obsolete lines, and returns the size of those lines. */
static size_t filter(const struct pruning *pruning, int folder, FILE *index, FILE *kept)
{
    AUTO_FREE char *text = NULL;
    size_t capacity = 0, saved = 0;
    for (ssize_t length; (length = getline(&text, &capacity, index)) > 0;) {
        json_auto_t *line = json_loadb(text, length, JSON_ALLOW_NUL, NULL);
        const char *file = json_string_value(json_object_get(line, "file"));
        if (!line || !is_obsolete(pruning, line)) {
            fwrite(text, 1, length, kept);
            continue;
        }
        saved += length;
        if (file && !strchr(file, '/'))
            unlinkat(folder, file, 0);
    }
    return saved;
}

/* An agent holds a shared lock while it appends, and then looks whether the file is still linked.
 */
static bool lock_exclusively(int index)
{
    struct stat status;
    for (int tries = 0; tries < LOCK_TRIES; tries++) {
        if (flock(index, LOCK_EX | LOCK_NB) == 0)
            return fstat(index, &status) == 0 && status.st_nlink > 0;
        usleep(LOCK_PAUSE_MICROSECONDS);
    }
    return false;
}

static void replace_index(int folder, int index, const char *content, size_t size)
{
    struct stat old;
    unlinkat(folder, NEW_INDEX, 0);
    int fd = openat(folder, NEW_INDEX, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (fd < 0)
        return;
    if (fstat(index, &old) != 0 || fchown(fd, old.st_uid, (gid_t)-1) != 0 ||
        write(fd, content, size) != (ssize_t)size ||
        renameat(folder, NEW_INDEX, folder, RECORDING_INDEX) != 0)
        unlinkat(folder, NEW_INDEX, 0);
    close(fd);
}

static void prune_index(const struct pruning *pruning, int folder, int fd, bool is_last_time)
{
    FILE *index = fdopen(fd, "r");
    AUTO_FREE char *content = NULL;
    size_t size = 0;
    FILE *kept = open_memstream(&content, &size);
    size_t saved = filter(pruning, folder, index, kept);
    bool rewrites = saved > (is_last_time ? 0 : WORTHWHILE_BYTES) && lock_exclusively(fd);
    clearerr(index);
    if (rewrites)
        filter(pruning, folder, index, kept); /* the lines that came meanwhile */
    if (fclose(kept) == 0 && rewrites && !ferror(index)) {
        replace_index(folder, fd, content, size);
        saved_symbols_forget_offsets(pruning->recording->folder);
    }
    fclose(index);
}

/* Whether it is the second name of parts that have all been deleted. */
static bool is_unused_shared_file(int folder, const char *name)
{
    struct stat status;
    return starts_with(name, RECORDING_SHARED_PREFIX) &&
           fstatat(folder, name, &status, AT_SYMLINK_NOFOLLOW) == 0 && status.st_nlink == 1;
}

static void delete_unlisted(const struct pruning *pruning, int folder)
{
    const struct recording *recording = pruning->recording;
    DIR *listing = fdopendir(dup(folder));
    for (struct dirent *entry; listing && (entry = readdir(listing));) {
        if (is_unused_shared_file(folder, entry->d_name))
            unlinkat(folder, entry->d_name, 0);
        if (!ends_with(entry->d_name, RECORDING_CHECKPOINT_SUFFIX))
            continue;
        const char *id = intern_span(entry->d_name, strcspn(entry->d_name, "."));
        uint32_t process = id_map_get(&pruning->processes, (uintptr_t)id);
        uint32_t span = process == NONE ? NONE : recording->processes.items[process].cut_short;
        if (span != NONE && is_expired(recording, &recording->spans.items[span]))
            unlinkat(folder, entry->d_name, 0);
    }
    if (listing)
        closedir(listing);
}

static void prune_folder(const struct pruning *pruning, const struct recorded_index *index,
                         bool is_last_time)
{
    int folder = recording_open_folder(pruning->recording, index);
    if (folder < 0)
        return;
    AUTO_FREE char *file = xformat("%s" RECORDING_INDEX, index->prefix);
    int fd = open_beneath(pruning->recording->folder, file, O_RDONLY);
    if (fd >= 0)
        prune_index(pruning, folder, fd, is_last_time);
    delete_unlisted(pruning, folder);
    close(folder);
}

bool retention_prune(const char *folder, bool is_last_time)
{
    struct recording *recording = recording_exists(folder) ? recording_open(folder) : NULL;
    if (!recording)
        return false;
    AUTO_FREE bool *is_needed = xcalloc(recording->processes.count, sizeof(bool));
    struct pruning pruning = {recording, .is_needed = is_needed};
    find_needed(&pruning);
    for (size_t i = 0; recording->expired_until && i < recording->indexes.count; i++)
        prune_folder(&pruning, &recording->indexes.items[i], is_last_time);
    bool is_running = recording->keep && recording_is_running(recording);
    id_map_free(&pruning.processes);
    id_map_free(&pruning.spans);
    recording_free(recording);
    return is_running;
}
