/* What became of each process that has not written its last line: it is running, or was killed, or
 * went on as a program without the agent. */
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/intern.h"
#include "layout.h"
#include "recording/index_reader.h"

enum presence { ABSENT, PRESENT, DYING };

/* What this machine's /proc says of the process with a line's pid and start time. One that has been
 * killed takes a while to give up its memory, and then its lock. */
static enum presence look_in_proc(const json_t *line)
{
    enum { STATE = 3, FLAGS = 9, START_TIME = 22, PENDING_SIGNALS = 31, PF_SIGNALED = 0x400 };
    char path[48], stat[1024] = "", state = 'Z';
    unsigned long long fields[PENDING_SIGNALS + 1] = {0};
    snprintf(path, sizeof(path), "/proc/%d/stat", (int)details_integer(line, "pid"));
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return ABSENT;
    const char *at = read(fd, stat, sizeof(stat) - 1) > 0 ? strrchr(stat, ')') : NULL;
    close(fd);
    for (int field = STATE; at && field <= PENDING_SIGNALS && (at = strchr(at + 1, ' ')); field++) {
        if (field == STATE)
            state = at[1];
        fields[field] = strtoull(at + 1, NULL, 10);
    }
    if (!fields[START_TIME] || fields[START_TIME] != (uint64_t)details_integer(line, "started"))
        return ABSENT;
    if (fields[FLAGS] & PF_SIGNALED || fields[PENDING_SIGNALS] & 1U << (SIGKILL - 1))
        return DYING;
    return state == 'Z' ? ABSENT : PRESENT;
}

/* The lock is seen across PID namespaces, but not in a copy of the recording, nor during an exec.
 */
static bool is_running(const struct recording *recording, const struct recorded_process *process)
{
    enum presence presence = look_in_proc(process->details);
    if (presence != ABSENT)
        return presence == PRESENT;
    int fd = recording_open_folder(recording, &recording->indexes.items[process->index]);
    if (fd < 0)
        return false;
    struct flock lock = {.l_type = F_WRLCK,
                         .l_start =
                             recording_lock_offset(details_text(process->details, "process")),
                         .l_len = 1};
    bool is_locked = fcntl(fd, F_GETLK, &lock) == 0 && lock.l_type != F_UNLCK;
    close(fd);
    return is_locked;
}

static const struct recorded_span *last_ended(const struct recording *recording,
                                              const struct recorded_process *process)
{
    return process->last_ended == NONE ? NULL : &recording->spans.items[process->last_ended];
}

static bool has_open_span(const struct recording *recording, const struct recorded_process *process)
{
    const struct recorded_span *last = last_ended(recording, process);
    return process->last_begun > (last ? last->number : 0);
}

static bool ends_by(const struct recording *recording, const struct recorded_process *process,
                    const char *reason)
{
    const struct recorded_span *last = last_ended(recording, process);
    return last && span_ended_by(last, reason) && !has_open_span(recording, process);
}

static uint64_t identity(uint32_t machine, const json_t *line)
{
    return id_pair(machine << 22 ^ (uint32_t)details_integer(line, "pid"),
                   (uint32_t)details_integer(line, "started"));
}

static int compare_births(const void *left, const void *right, void *context)
{
    const struct recorded_process *processes = context;
    uint32_t a = *(const uint32_t *)left, b = *(const uint32_t *)right;
    return ORDER(processes[a].born, processes[b].born) ?: ORDER(a, b);
}

/* Returns the last image of each identity. Older agents wrote no start time, so their images are
 * linked only through their parents. */
static struct id_map link_images(struct recording *recording)
{
    struct recorded_process *processes = recording->processes.items;
    size_t count = recording->processes.count;
    AUTO_FREE uint32_t *order = id_array(count);
    for (size_t i = 0; i < count; i++) {
        order[i] = processes[i].first_image = i;
        processes[i].has_successor = false;
    }
    qsort_r(order, count, sizeof(*order), compare_births, processes);
    struct id_map last = {0};
    for (size_t i = 0; i < count; i++) {
        struct recorded_process *process = &processes[order[i]];
        if (!process->details)
            continue;
        uint32_t *known = id_map_slot(&last, identity(process->machine, process->details));
        uint32_t before = details_integer(process->details, "started") ? *known : process->parent;
        *known = order[i];
        if (before == NONE || before == order[i] || processes[before].pid != process->pid)
            continue;
        processes[before].has_successor = true;
        process->first_image = processes[before].first_image;
        process->parent = process->parent == NONE ? before : process->parent;
    }
    return last;
}

/* The image that a child got, if it got the agent. A child that ended before its parent could read
 * its start time is known by its pid alone. */
static uint32_t image_of(const struct index_reader *reader, const struct id_map *images,
                         const struct birth *birth)
{
    const struct recorded_process *processes = reader->recording->processes.items;
    uint64_t key = identity(processes[birth->parent].machine, birth->details);
    if (details_integer(birth->details, "started"))
        return id_map_get(images, key);
    uint32_t image = id_map_get(&reader->latest_by_key, key >> 32);
    return image != NONE && processes[image].born >= details_time(birth->details, "time") ? image
                                                                                          : NONE;
}

void fates_find_dead(struct index_reader *reader)
{
    struct recording *recording = reader->recording;
    struct id_map images = link_images(recording);
    for (size_t i = 0; i < recording->processes.count; i++) {
        struct recorded_process *process = &recording->processes.items[i];
        process->is_dead =
            !process->details || process->has_successor || ends_by(recording, process, "exit") ||
            !recorded_process_is_accounted(process) || !is_running(recording, process);
    }
    for (size_t i = 0; i < reader->births.count; i++) {
        struct birth *birth = &reader->births.items[i];
        birth->was_dead =
            image_of(reader, &images, birth) == NONE && look_in_proc(birth->details) != PRESENT;
    }
    id_map_free(&images);
}

/* A child of vfork may try several programs, and its last line says how that went. */
static void settle_births(struct index_reader *reader, const struct id_map *images)
{
    struct recording *recording = reader->recording;
    struct id_map seen = {0};
    for (size_t i = reader->births.count; i-- > 0;) {
        const struct birth *birth = &reader->births.items[i];
        uint32_t machine = recording->processes.items[birth->parent].machine;
        uint32_t *later = id_map_slot(&seen, identity(machine, birth->details));
        bool is_void = *later != NONE || json_object_get(birth->details, "failed");
        *later = i;
        uint32_t image = image_of(reader, images, birth);
        if (image != NONE) {
            uint32_t first = recording->processes.items[image].first_image;
            if (recording->processes.items[first].parent == NONE && first != birth->parent)
                recording->processes.items[first].parent = birth->parent;
        } else if (!is_void) {
            int pid = (int)details_integer(birth->details, "pid");
            int64_t time = details_time(birth->details, "time");
            struct recorded_process child = recorded_process_new(
                intern_format("%d-child-%zu", pid, i), machine, recording->processes.count);
            child.name = details_text(birth->details, "name");
            child.pid = pid;
            child.parent = birth->parent;
            child.born = child.unprofiled_since = time;
            child.is_dead = birth->was_dead;
            VECTOR_PUSH(recording->processes, child);
        }
    }
    id_map_free(&seen);
}

static void settle_image(struct index_reader *reader, uint32_t position)
{
    struct recording *recording = reader->recording;
    struct recorded_process *process = &recording->processes.items[position];
    const struct recorded_span *last = last_ended(recording, process);
    if (ends_by(recording, process, "exec") && !process->has_successor &&
        json_is_true(json_object_get(last->details, "continues")))
        process->unprofiled_since = last->end;
    process->is_dead |= process->has_successor || ends_by(recording, process, "exit");
    if (!process->is_dead || !has_open_span(recording, process))
        return;
    process->cut_short = reader_span(reader, position, process->last_begun, process->last_begun_at);
    struct recorded_span *span = &recording->spans.items[process->cut_short];
    span->end = span->end > span->start ? span->end : span->start;
}

void fates_settle(struct index_reader *reader)
{
    struct id_map images = link_images(reader->recording);
    for (size_t i = 0; i < reader->recording->processes.count; i++)
        settle_image(reader, i);
    settle_births(reader, &images);
    id_map_free(&images);
}
