#include "output/checkpoint.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "layout.h"
#include "os/descriptor.h"
#include "os/process.h"
#include "output/recording.h"

enum { PROFILERS_MAX = 8, NAME_BYTES = 96 };

static struct checkpoint {
    const char *profiler;
    unsigned slot;  /* of the newest: 0 or 1 */
    bool exists[2]; /* by slot */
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

/* Never a file that someone else has put there. */
static bool reopen(struct part *file)
{
    struct stat status;
    if (descriptor_open(&file->fd, recording_folder(), file->name,
                        O_WRONLY | O_NOFOLLOW | O_NONBLOCK, 0) &&
        fstat(file->fd, &status) == 0 && S_ISREG(status.st_mode) && status.st_nlink == 1 &&
        status.st_uid == geteuid())
        return true;
    descriptor_close(&file->fd);
    return false;
}

static bool open_next(struct part *file, const char *profiler, const char *suffix,
                      struct failure *failure)
{
    const struct checkpoint *last = checkpoint_of(profiler);
    file_name(file->name, profiler, !last->slot, suffix);
    return (last->exists[!last->slot] && reopen(file)) || recording_create(&file->fd, file->name) ||
           recording_fail(failure, errno);
}

/* Removes what is left of an earlier, longer content. Returns an errno value. */
static int cut_off(int fd)
{
    off_t end = lseek(fd, 0, SEEK_CUR);
    return lseek(fd, 0, SEEK_END) == end || ftruncate(fd, end) == 0 ? 0 : errno;
}

bool checkpoint_open(struct part *part, struct failure *failure)
{
    return open_next(part, part->profiler, RECORDING_CHECKPOINT_SUFFIX, failure);
}

bool checkpoint_commit(const struct part *part, struct text *line, struct failure *failure)
{
    struct checkpoint *last = checkpoint_of(part->profiler);
    struct part file = {0};
    text_format(line, "}\n");
    int error = line->failed ? ENOMEM : cut_off(part->fd);
    if (error)
        return recording_fail(failure, error);
    if (!open_next(&file, part->profiler, RECORDING_CHECKPOINT_LINE_SUFFIX, failure))
        return false;
    part_write(&file, line->data, line->length);
    error = file.error ? file.error : cut_off(file.fd);
    descriptor_close(&file.fd);
    if (error)
        return recording_fail(failure, error);
    last->slot = !last->slot;
    last->exists[last->slot] = true;
    return true;
}

void checkpoint_discard(const struct part *part)
{
    struct checkpoint *last = checkpoint_of(part->profiler);
    delete_files(part->profiler, !last->slot);
    last->exists[!last->slot] = false;
}

/* The older goes first, or it would count if the process were killed in between. */
void checkpoints_delete(void)
{
    for (const struct checkpoint *each = checkpoints; each < checkpoints + PROFILERS_MAX; each++) {
        if (each->exists[!each->slot])
            delete_files(each->profiler, !each->slot);
        if (each->exists[each->slot])
            delete_files(each->profiler, each->slot);
    }
    checkpoints_forget();
}

void checkpoints_forget(void)
{
    memset(checkpoints, 0, sizeof(checkpoints));
}
