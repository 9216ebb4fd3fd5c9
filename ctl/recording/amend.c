#include "recording/amend.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/untrusted.h"
#include "layout.h"

bool recording_append(const struct recording *recording, const struct recorded_index *index,
                      const json_t *line)
{
    AUTO_FREE char *file = xformat("%s" RECORDING_INDEX, index->prefix);
    AUTO_FREE char *members = json_dumps(line, JSON_COMPACT);
    AUTO_FREE char *text = xformat("%s\n", members);
    int fd = open_beneath(recording->folders.items[index->machine], file, O_WRONLY | O_APPEND);
    if (fd < 0)
        return false;
    bool is_written = write(fd, text, strlen(text)) == (ssize_t)strlen(text);
    close(fd);
    return is_written;
}

static const char *suffix_of(const char *profiler)
{
    static const char *const suffixes[] = {RECORDING_PART_SUFFIXES};
    for (size_t i = 0; i < COUNT_OF(suffixes); i++)
        if (strncmp(suffixes[i] + 1, profiler, strlen(profiler)) == 0)
            return suffixes[i];
    return NULL;
}

/* A checkpoint's name is a stem, the digit of one of two slots, and a suffix. */
static void delete_both_slots(int folder, const char *stem, int length)
{
    for (int slot = 0; slot < 2; slot++) {
        AUTO_FREE char *line =
            xformat("%.*s%d" RECORDING_CHECKPOINT_LINE_SUFFIX, length, stem, slot);
        AUTO_FREE char *file = xformat("%.*s%d" RECORDING_CHECKPOINT_SUFFIX, length, stem, slot);
        unlinkat(folder, line, 0);
        unlinkat(folder, file, 0);
    }
}

/* The line is added while the checkpoint is still there, which then no longer counts. */
static void promote(const struct recording *recording, const struct recorded_part *part)
{
    const struct recorded_index *index = &recording->indexes.items[part->index];
    const char *old = details_text(part->details, "file"), *suffix = suffix_of(part->profiler);
    size_t length = strlen(old), suffix_length = strlen(RECORDING_CHECKPOINT_SUFFIX);
    int folder = suffix && length > suffix_length && !strchr(old, '/')
                     ? recording_open_folder(recording, index)
                     : -1;
    if (folder < 0)
        return;
    AUTO_FREE char *name = xformat("killed.%.*s%s", (int)strcspn(old, "."), old, suffix);
    json_auto_t *line = json_deep_copy(part->details);
    json_object_set_new(line, "file", json_string(name));
    if (linkat(folder, old, folder, name, 0) == 0 && recording_append(recording, index, line))
        delete_both_slots(folder, old, (int)(length - suffix_length - 1));
    close(folder);
}

void checkpoints_promote(const struct recording *recording)
{
    for (size_t i = 0; i < recording->parts.count; i++)
        if (recording->parts.items[i].is_checkpoint && !recording->parts.items[i].replaces_flush)
            promote(recording, &recording->parts.items[i]);
}
