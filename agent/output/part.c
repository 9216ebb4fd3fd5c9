#include "output/part.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "layout.h"
#include "os/descriptor.h"
#include "os/glibc.h"
#include "os/process.h"
#include "output/checkpoint.h"
#include "output/recording.h"
#include "output/shared_file.h"
#include "util/clock.h"
#include "util/compiler.h"

enum { TEMPORARY_NAME_MAX = sizeof(((struct part *)0)->name) + 8, CLAIMS_MAX = 4 };

/* The parts that got a name of the user's choosing. Only the same part may replace such a file. */
static struct claim {
    char part[sizeof(((struct part *)0)->name)];
    char name[PROTOCOL_FILE_NAME_MAX + 1];
} claims[CLAIMS_MAX] LARGE;
static size_t claim_count;

static bool starts_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

bool part_name_allowed(const char *name)
{
    for (const char *at = name; *at; at++)
        if (*at == '/' || (unsigned char)*at < ' ' || *at == 0x7f)
            return false;
    return name[0] && name[0] != '.' && strlen(name) <= PROTOCOL_FILE_NAME_MAX && is_utf8(name) &&
           strcmp(name, RECORDING_INDEX) != 0 && strcmp(name, RECORDING_SYMBOLS) != 0 &&
           !starts_with(name, RECORDING_USER_PREFIX);
}

void part_name_clean(char *name)
{
    static const char harmless[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
                                   "0123456789+-._";
    for (char *at = name; *(at += strspn(at, harmless));)
        *at = '_';
}

/* PROGRAM.ID.SPAN[.PIECE]SUFFIX */
static void make_name(struct part *part, const char *suffix)
{
    char piece[16] = "";
    if (part->piece > 0)
        snprintf(piece, sizeof(piece), ".%u", part->piece);
    snprintf(part->name, sizeof(part->name), "%s.%s.%" PRIu64 "%s%s", process_self()->name,
             process_self()->id, part->span->number, piece, suffix);
    part_name_clean(part->name);
    if (part->name[0] == '.')
        part->name[0] = '_';
}

static const char *temporary_name(const struct part *part, char name[TEMPORARY_NAME_MAX])
{
    snprintf(name, TEMPORARY_NAME_MAX, ".%s" RECORDING_TEMPORARY_SUFFIX, part->name);
    return name;
}

static bool create_temporary(struct part *part, struct failure *failure)
{
    char temporary[TEMPORARY_NAME_MAX];
    return recording_create(&part->fd, temporary_name(part, temporary)) ||
           recording_fail(failure, errno);
}

bool part_open(struct part *part, struct span *span, const char *profiler, const char *suffix,
               unsigned piece, const char *name, struct failure *failure)
{
    *part = (struct part){.fd = -1, .span = span, .profiler = profiler, .piece = piece};
    if (span->reason == SAVE_PEEK)
        return descriptor_memfd(&part->fd, profiler) ||
               fail_with(failure, "cannot make a memory file: %s", error_text(errno));
    if (span->reason == SAVE_CHECKPOINT)
        return checkpoint_open(part, failure);
    part->chosen_name = name && part_name_allowed(name) ? name : NULL;
    make_name(part, suffix);
    return recording_open(failure) >= 0 && create_temporary(part, failure);
}

bool part_open_sharable(struct part *part, struct span *span, const char *profiler,
                        const char *suffix, struct failure *failure)
{
    if (!span->is_short)
        return part_open(part, span, profiler, suffix, 0, NULL, failure);
    *part = (struct part){.fd = -1, .span = span, .profiler = profiler, .is_neutral = true};
    make_name(part, suffix);
    return true;
}

static void write_to_file(struct part *part, const void *bytes, size_t count)
{
    for (const char *rest = bytes; count > 0 && !part->error;) {
        ssize_t written = write(part->fd, rest, count);
        if (written > 0) {
            rest += written;
            count -= written;
        } else if (written == 0 || errno != EINTR) {
            part->error = written == 0 ? ENOSPC : errno;
        }
    }
}

void part_write(struct part *part, const void *bytes, size_t count)
{
    if (part->is_neutral)
        text_append(&part->content, bytes, count);
    else
        write_to_file(part, bytes, count);
}

static void release(struct part *part)
{
    text_free(&part->content);
    descriptor_close(&part->fd);
    text_free(&part->details);
}

void part_discard(struct part *part)
{
    char temporary[TEMPORARY_NAME_MAX];
    struct failure ignored;
    if (part->fd >= 0 && part->span->reason == SAVE_CHECKPOINT)
        checkpoint_discard(part);
    else if (part->fd >= 0 && part->span->reason != SAVE_PEEK)
        unlinkat(recording_open(&ignored), temporary_name(part, temporary), 0);
    release(part);
}

/* The user's name goes to the first part that asks for it. Later ones keep their own. */
static const char *final_name(const struct part *part, int folder, const char *temporary)
{
    for (size_t i = 0; i < CLAIMS_MAX; i++)
        if (strcmp(claims[i].part, part->name) == 0)
            return claims[i].name;
    bool replaces = faccessat(folder, part->name, F_OK, AT_EACCESS) == 0;
    if (replaces || !part->chosen_name || linkat(folder, temporary, folder, part->chosen_name, 0))
        return part->name;
    struct claim *claim = &claims[claim_count++ % CLAIMS_MAX];
    memcpy(claim->part, part->name, sizeof(claim->part));
    snprintf(claim->name, sizeof(claim->name), "%s", part->chosen_name);
    return claim->name;
}

static void describe(const struct part *part, struct text *json)
{
    json_string(json, "profiler", part->profiler);
    json_integer(json, "start", (int64_t)part->span->start);
    json_integer(json, "time", (int64_t)clock_read(CLOCK_REALTIME));
    json_splice(json, &part->details);
}

static struct text make_line(const struct part *part, const char *name)
{
    struct text line = {0};
    recording_begin_line(&line, "part");
    json_integer(&line, "span", (int64_t)part->span->number);
    json_string(&line, "file", name);
    describe(part, &line);
    return line;
}

static bool enter_as_checkpoint(const struct part *part, struct failure *failure)
{
    struct text line = make_line(part, part->name);
    bool entered = checkpoint_commit(part, &line, failure);
    text_free(&line);
    return entered;
}

static bool enter_in_index(const struct part *part, const char *name, struct failure *failure)
{
    struct text line = make_line(part, name);
    if (part->span->is_short)
        recording_defer(&line);
    else if (!recording_append(&line, failure))
        return false;
    if (part->span->output)
        recording_list_file(&part->span->output->files, name);
    return true;
}

static bool enter_in_recording(struct part *part, struct failure *failure)
{
    char temporary[TEMPORARY_NAME_MAX];
    int folder = recording_open(failure);
    if (folder < 0)
        return false;
    const char *name = final_name(part, folder, temporary_name(part, temporary));
    if (renameat(folder, temporary, folder, name) != 0)
        return recording_fail(failure, errno);
    if (name != part->name) /* a rename between two links to one file does nothing */
        unlinkat(folder, temporary, 0);
    return enter_in_index(part, name, failure);
}

static bool enter_as_shared(struct part *part, struct failure *failure)
{
    int folder = recording_open(failure);
    if (folder < 0)
        return false;
    if (shared_file_link(folder, &part->content, part->name))
        return enter_in_index(part, part->name, failure);
    if (!create_temporary(part, failure))
        return false;
    write_to_file(part, part->content.data, part->content.length);
    if (part->error)
        return recording_fail(failure, part->error);
    if (!enter_in_recording(part, failure))
        return false;
    shared_file_offer(recording_folder(), &part->content, part->name);
    return true;
}

static bool hand_to_client(struct part *part, struct failure *failure)
{
    struct span_output *output = part->span->output;
    if (output->descriptor_count == COUNT_OF(output->descriptors))
        return fail_with(failure, "the profile has too many parts for one reply");
    lseek(part->fd, 0, SEEK_SET);
    int *slot = &output->descriptors[output->descriptor_count];
    descriptor_release(&part->fd);
    *slot = part->fd;
    part->fd = -1;
    if (!descriptor_guard(slot))
        return fail_with(failure, "cannot keep a memory file: %s", error_text(errno));
    output->descriptor_count++;
    json_open(&output->parts, NULL, '{');
    describe(part, &output->parts);
    json_close(&output->parts, '}');
    return true;
}

bool part_commit(struct part *part, struct failure *failure)
{
    if (!part->error && (part->details.failed || part->content.failed))
        part->error = ENOMEM;
    bool done = part->error                             ? recording_fail(failure, part->error)
                : part->span->reason == SAVE_PEEK       ? hand_to_client(part, failure)
                : part->span->reason == SAVE_CHECKPOINT ? enter_as_checkpoint(part, failure)
                : part->is_neutral                      ? enter_as_shared(part, failure)
                                                        : enter_in_recording(part, failure);
    if (done)
        release(part);
    else
        part_discard(part);
    return done;
}
