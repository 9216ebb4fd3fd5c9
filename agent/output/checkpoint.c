#include "output/checkpoint.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "layout.h"
#include "os/descriptor.h"
#include "os/process.h"
#include "output/recording.h"

enum { PROFILERS_MAX = 8, NAME_BYTES = 96 };

static struct checkpoint {
    const char *profiler;
    bool exists;
    unsigned slot; /* of the one that exists: 0 or 1 */
} checkpoints[PROFILERS_MAX];

static struct checkpoint *checkpoint_of(const char *profiler)
{
    struct checkpoint *each = checkpoints;
    while (each < checkpoints + PROFILERS_MAX - 1 && each->profiler &&
           strcmp(each->profiler, profiler) != 0)
        each++;
    each->profiler = profiler;
    return each;
}

static const char *file_name(char name[NAME_BYTES], const char *profiler, unsigned slot,
                             const char *suffix)
{
    snprintf(name, NAME_BYTES, "%s.%s.%u%s", process_self()->id, profiler, slot, suffix);
    return name;
}

/* The line goes first, so that none is left without its profile. */
static void delete_files(const char *profiler, unsigned slot)
{
    char name[NAME_BYTES];
    int folder = recording_folder();
    unlinkat(folder, file_name(name, profiler, slot, RECORDING_CHECKPOINT_LINE_SUFFIX), 0);
    unlinkat(folder, file_name(name, profiler, slot, RECORDING_CHECKPOINT_SUFFIX), 0);
}

bool checkpoint_open(struct part *part, struct failure *failure)
{
    file_name(part->name, part->profiler, !checkpoint_of(part->profiler)->slot,
              RECORDING_CHECKPOINT_SUFFIX);
    return recording_create(&part->fd, part->name) || recording_fail(failure, errno);
}

bool checkpoint_commit(const struct part *part, struct text *line, struct failure *failure)
{
    struct checkpoint *last = checkpoint_of(part->profiler);
    struct part file = {0};
    text_format(line, "}\n");
    if (line->failed)
        return recording_fail(failure, ENOMEM);
    file_name(file.name, part->profiler, !last->slot, RECORDING_CHECKPOINT_LINE_SUFFIX);
    if (!recording_create(&file.fd, file.name))
        return recording_fail(failure, errno);
    part_write(&file, line->data, line->length);
    descriptor_close(&file.fd);
    if (file.error)
        return recording_fail(failure, file.error);
    if (last->exists)
        delete_files(part->profiler, last->slot);
    *last = (struct checkpoint){part->profiler, .exists = true, .slot = !last->slot};
    return true;
}

void checkpoint_discard(const struct part *part)
{
    delete_files(part->profiler, !checkpoint_of(part->profiler)->slot);
}

void checkpoints_delete(void)
{
    for (size_t i = 0; i < PROFILERS_MAX; i++)
        if (checkpoints[i].exists)
            delete_files(checkpoints[i].profiler, checkpoints[i].slot);
    checkpoints_forget();
}

void checkpoints_forget(void)
{
    memset(checkpoints, 0, sizeof(checkpoints));
}
