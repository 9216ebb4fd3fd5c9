#include "os/proc.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "os/descriptor.h"

enum { CHUNK = 1024 };

int proc_open(const char *path)
{
    descriptor_hold_begin();
    return (int)syscall(SYS_openat, AT_FDCWD, path, O_RDONLY | O_CLOEXEC);
}

void proc_close(int fd)
{
    if (fd >= 0)
        syscall(SYS_close, fd);
    descriptor_hold_end();
}

static bool read_start(int fd, char line[PROC_LINE_MAX])
{
    long length = syscall(SYS_pread64, fd, line, (long)PROC_LINE_MAX - 1, 0L);
    line[length > 0 ? length : 0] = '\0';
    return length > 0;
}

bool proc_read_line(const char *path, int *slot, char line[PROC_LINE_MAX])
{
    if (slot && (descriptor_check(slot) || descriptor_open(slot, AT_FDCWD, path, O_RDONLY, 0)))
        return read_start(*slot, line);
    int fd = proc_open(path);
    bool read = read_start(fd, line);
    proc_close(fd);
    return read;
}

uint64_t proc_second_number(const char *line)
{
    return strtoull(strchrnul(line, ' '), NULL, 10);
}

uint64_t proc_resident(int *slot)
{
    char line[PROC_LINE_MAX];
    return proc_read_line("/proc/self/statm", slot, line) ? proc_second_number(line) * getpagesize()
                                                          : 0;
}

bool proc_read_file(const char *path, struct text *text)
{
    char chunk[CHUNK];
    long length;
    int fd = proc_open(path);
    while ((length = syscall(SYS_read, fd, chunk, sizeof(chunk))) > 0)
        text_append(text, chunk, length);
    proc_close(fd);
    return length == 0 && text->data && !text->failed;
}

void proc_read_start(pid_t pid, const char *name, char *content, size_t size)
{
    char path[64];
    snprintf(path, sizeof(path), "/proc/%d/%s", pid, name);
    int fd = proc_open(path);
    long length = syscall(SYS_read, fd, content, size - 1);
    content[length > 0 ? length : 0] = '\0';
    proc_close(fd);
}

const char *proc_stat_field(pid_t pid, int number, char *word, size_t size)
{
    char stat[640];
    proc_read_start(pid, "stat", stat, sizeof(stat));
    const char *at = strrchr(stat, ')');
    for (int field = 2; at && field < number; field++)
        at = strchr(at + 1, ' ');
    snprintf(word, size, "%.*s", at ? (int)strcspn(at + 1, " ") : 0, at ? at + 1 : "");
    return word;
}
