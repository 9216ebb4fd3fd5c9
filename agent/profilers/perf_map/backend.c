/* Saves the names of generated code along with the profiles.
 *
 * Node, Java and Python can list their code in /tmp/perf-PID.map, as lines of "START SIZE NAME" in
 * hexadecimal. A part has the same form, but only the lines that recorded stacks may point into.
 */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "layout.h"
#include "os/descriptor.h"
#include "os/proc.h"
#include "os/process.h"
#include "output/part.h"
#include "profilers/backend.h"
#include "profilers/stack_sums.h"
#include "unwind/rules.h"
#include "util/clock.h"
#include "util/compiler.h"

/* Addresses are looked for by the block of 64 bytes that they lie in. */
enum { BLOCK_BITS = 6, CODE_BYTES_MAX = 16 << 20, BUFFER_BYTES = 64 << 10 };

static struct stack_sums unnamed_blocks(void)
{
    struct stack_sums blocks = {0};
    for (uint32_t i = 0, count = locations_count(); i < count; i++) {
        const struct location *location = locations_at(i);
        if (!location->module && location->return_address)
            stack_sums_get(&blocks, (struct stack_key){.detail = (location->return_address - 1) >>
                                                                 BLOCK_BITS});
    }
    return blocks;
}

static bool is_wanted(const char *line, const struct stack_sums *blocks)
{
    char *rest;
    uint64_t start = strtoull(line, &rest, 16), size = strtoull(rest, NULL, 16);
    for (uint64_t block = start >> BLOCK_BITS;
         size <= CODE_BYTES_MAX && block << BLOCK_BITS < start + size; block++)
        if (stack_sums_find(blocks, (struct stack_key){.detail = block}))
            return true;
    return false;
}

/* A last line without its end is still being written. One longer than the buffer is left out. */
static void choose_lines(int fd, const struct stack_sums *blocks, struct text *chosen)
{
    static char buffer[BUFFER_BYTES] LARGE;
    size_t used = 0;
    bool skipping = false;
    for (long length; (length = syscall(SYS_read, fd, buffer + used, sizeof(buffer) - used)) > 0;) {
        char *line = buffer, *limit = buffer + used + length;
        for (char *end; (end = memchr(line, '\n', limit - line)); line = end + 1) {
            *end = '\0';
            if (!skipping && is_wanted(line, blocks))
                text_format(chosen, "%s\n", line);
            skipping = false;
        }
        used = (limit - line) % sizeof(buffer);
        skipping |= limit - line == sizeof(buffer);
        memmove(buffer, line, used);
    }
}

/* In seconds since the epoch, or 0 without /proc. */
static time_t process_start_time(void)
{
    enum { START_TIME_FIELD = 22 };
    char ticks[32];
    proc_stat_field(process_self()->visible_pid, START_TIME_FIELD, ticks, sizeof(ticks));
    uint64_t boot = (clock_read(CLOCK_REALTIME) - clock_read(CLOCK_BOOTTIME)) / SECOND;
    return ticks[0] ? (time_t)(boot + strtoull(ticks, NULL, 10) / getauxval(AT_CLKTCK)) : 0;
}

/* Anybody can put a file in /tmp, and an earlier process may have had the same pid. */
static bool is_trusted(int fd)
{
    struct stat file;
    return fstat(fd, &file) == 0 && S_ISREG(file.st_mode) && file.st_uid == geteuid() &&
           file.st_mtime + 1 >= process_start_time();
}

static void read_map(struct text *chosen)
{
    char path[64];
    int fd;
    snprintf(path, sizeof(path), "/tmp/perf-%d.map", getpid());
    if (!descriptor_open(&fd, AT_FDCWD, path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK, 0))
        return;
    struct stack_sums blocks = is_trusted(fd) ? unnamed_blocks() : (struct stack_sums){0};
    if (blocks.count > 0)
        choose_lines(fd, &blocks, chosen);
    stack_sums_free(&blocks);
    descriptor_close(&fd);
}

static bool save(struct span *span, struct failure *failure)
{
    struct text chosen = {0};
    struct part part;
    bool saved = true;
    read_map(&chosen);
    if (chosen.length) {
        saved =
            part_open(&part, span, RECORDING_PERF_MAP, RECORDING_PERF_MAP_SUFFIX, 0, NULL, failure);
        if (saved)
            part_write(&part, chosen.data, chosen.length);
        saved = saved && part_commit(&part, failure);
    }
    text_free(&chosen);
    return saved;
}

static bool start(const struct options *options, struct failure *failure)
{
    (void)options, (void)failure;
    return true;
}

static bool stop(struct span *span, struct failure *failure)
{
    (void)span, (void)failure;
    return true;
}

static void reset(bool saved)
{
    (void)saved;
}

const struct backend perf_map_backend = {
    .name = RECORDING_PERF_MAP,
    .kind = BACKEND_COMPANION,
    .start = start,
    .stop = stop,
    .save = save,
    .reset = reset,
};
