#include "profilers/callgrind/dumps.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <unistd.h>

#include "layout.h"
#include "os/descriptor.h"
#include "os/modules.h"
#include "output/part.h"
#include "util/clock.h"

enum { EDGE_BYTES = 1024, ROOM_MIN = 1 << 20, COPY_BYTES = 1 << 24 };

static uint64_t span_began, largest_dump;
static unsigned pieces, lost;

struct dump {
    int fd;
    const char *name;
    off_t size;
};

/* One pass over the folder. */
struct collection {
    const struct dump_dir *dump_dir;
    struct span *span; /* NULL to discard */
    struct failure *failure;
    unsigned found;
};

void dumps_begin(void)
{
    /* Files get their times from this clock. */
    span_began = clock_read(CLOCK_REALTIME_COARSE);
    pieces = lost = 0;
}

uint64_t dumps_room_needed(void)
{
    return ROOM_MIN + 2 * largest_dump;
}

/* PREFIX.PART, or with --separate-threads PREFIX.PART-THREAD. */
static bool is_dump_name(const char *name, const char *prefix)
{
    size_t length = strlen(prefix);
    if (strncmp(name, prefix, length) != 0 || name[length] != '.')
        return false;
    const char *part = name + length + 1;
    return part[0] && part[strspn(part, "0123456789-")] == '\0';
}

static const char *read_edge(const struct dump *dump, off_t offset, char text[EDGE_BYTES + 1])
{
    ssize_t count = pread(dump->fd, text, EDGE_BYTES, offset > 0 ? offset : 0);
    text[count > 0 ? count : 0] = '\0';
    return text;
}

/* An earlier run may have left files of that name, and a forked child may be writing some. */
static bool is_ours(struct dump *dump)
{
    struct stat status;
    char head[EDGE_BYTES + 1], line[32];
    if (fstat(dump->fd, &status) != 0 || !S_ISREG(status.st_mode) ||
        status.st_mtim.tv_sec * SECOND + status.st_mtim.tv_nsec < span_began)
        return false;
    dump->size = status.st_size;
    snprintf(line, sizeof(line), "\npid: %d\n", getpid());
    return dump->size == 0 || strstr(read_edge(dump, 0, head), line);
}

/* The last line is "totals: ...". Returns the first event's, or -1 if the file was cut short. */
static int64_t read_total(const struct dump *dump)
{
    static const char totals[] = "\ntotals: ";
    char tail[EDGE_BYTES + 1];
    const char *line = strstr(read_edge(dump, dump->size - EDGE_BYTES, tail), totals);
    return line && strchr(line + 1, '\n') ? (int64_t)strtoull(line + strlen(totals), NULL, 10) : -1;
}

static void describe(struct text *json, int64_t instructions)
{
    json_open(json, "totals", '{');
    json_integer(json, "Ir", instructions);
    json_close(json, '}');
    if (lost) {
        json_open(json, "dropped", '{');
        json_integer(json, "callgrind dumps that valgrind could not write", lost);
        json_close(json, '}');
    }
    modules_describe(json);
}

/* A copy, since the folders may be on different file systems, and valgrind's mode is 0600. */
static bool copy_to_recording(const struct dump *dump, int64_t total, struct span *span,
                              struct failure *failure)
{
    struct part part;
    if (!part_open(&part, span, "callgrind", RECORDING_CALLGRIND_SUFFIX, pieces + 1, NULL, failure))
        return false;
    for (off_t offset = 0; offset < dump->size && !part.error;) {
        ssize_t count = sendfile(part.fd, dump->fd, &offset, COPY_BYTES);
        if (count <= 0)
            part.error = count < 0 ? errno : EIO;
    }
    describe(&part.details, total);
    if (!part_commit(&part, failure))
        return false;
    pieces++;
    lost = 0;
    return true;
}

static bool take(struct collection *collection, const struct dump *dump)
{
    int64_t total = read_total(dump);
    collection->found++;
    if ((uint64_t)dump->size > largest_dump)
        largest_dump = dump->size;
    if (collection->span && total >= 0 &&
        !copy_to_recording(dump, total, collection->span, collection->failure))
        return false;
    unlinkat(collection->dump_dir->folder, dump->name, 0);
    if (!collection->span || total >= 0)
        return true;
    lost++;
    return fail_with(collection->failure,
                     "valgrind's dump was cut short at %lld bytes, probably by a full disk, and "
                     "its costs are lost; make room before the next one",
                     (long long)dump->size);
}

static bool consider(struct collection *collection, const char *name)
{
    struct dump dump = {.name = name};
    if (!is_dump_name(name, collection->dump_dir->prefix) ||
        !descriptor_open(&dump.fd, collection->dump_dir->folder, name,
                         O_RDONLY | O_NOFOLLOW | O_NONBLOCK, 0))
        return true;
    bool done = !is_ours(&dump) || take(collection, &dump);
    descriptor_close(&dump.fd);
    return done;
}

/* readdir would call malloc. */
static bool collect(struct collection *collection)
{
    _Alignas(struct dirent64) char entries[4096];
    bool done = true;
    lseek(collection->dump_dir->folder, 0, SEEK_SET);
    for (ssize_t length;
         (length = getdents64(collection->dump_dir->folder, entries, sizeof(entries))) > 0;) {
        for (ssize_t at = 0; at < length;) {
            const struct dirent64 *entry = (const struct dirent64 *)(entries + at);
            at += entry->d_reclen;
            done &= consider(collection, entry->d_name);
        }
    }
    return done;
}

bool dumps_collect(const struct dump_dir *dump_dir, struct span *span, bool expected,
                   struct failure *failure)
{
    struct collection collection = {.dump_dir = dump_dir, .span = span, .failure = failure};
    if (!collect(&collection))
        return false;
    if (collection.found || !expected)
        return true;
    lost++;
    return fail_with(failure,
                     "valgrind's dump is not at %.200s/%.100s.N; give --callgrind-out-file a name "
                     "with %%p in it",
                     dump_dir->path, dump_dir->prefix);
}

void dumps_discard(const struct dump_dir *dump_dir)
{
    collect(&(struct collection){.dump_dir = dump_dir});
}
