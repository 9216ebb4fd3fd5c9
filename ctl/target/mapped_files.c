#include "target/mapped_files.h"

#include <elf.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/in_root.h"
#include "base/intern.h"

struct mapping {
    uint64_t start, end, inode;
    bool executable;
    const char *path; /* as the process sees it; interned */
};
typedef VECTOR(struct mapping) mapping_list;

static mapping_list read_file_mappings(pid_t pid)
{
    mapping_list mappings = {0};
    AUTO_FREE char *path = xformat("/proc/%d/maps", pid);
    AUTO_FREE char *line = NULL;
    /* After a chroot, the kernel's paths begin with the new root. */
    AUTO_FREE char *link = xformat("/proc/%d/root", pid);
    char root[PATH_MAX];
    ssize_t root_length = readlink(link, root, sizeof(root));
    FILE *maps = fopen(path, "re");
    for (size_t size = 0; maps && getline(&line, &size, maps) > 0;) {
        struct mapping mapping;
        char rights[5], *name = strchr(line, '/');
        /* NOLINTNEXTLINE(cert-err34-c): the kernel writes these numbers */
        if (!name || sscanf(line, "%" SCNx64 "-%" SCNx64 " %4s %*x %*s %" SCNu64, &mapping.start,
                            &mapping.end, rights, &mapping.inode) != 4)
            continue;
        if (root_length > 1 && strncmp(name, root, root_length) == 0 && name[root_length] == '/')
            name += root_length;
        mapping.executable = rights[2] == 'x';
        mapping.path = intern_span(name, strcspn(name, "\n"));
        VECTOR_PUSH(mappings, mapping);
    }
    if (maps)
        fclose(maps);
    return mappings;
}

/* map_files needs privileges. The path may lead to another file by now, so the inode is checked.
 * The file is opened for reading only once it is known not to be a device or a FIFO. */
static int open_mapping(pid_t pid, const struct mapping *mapping)
{
    AUTO_FREE char *link =
        xformat("/proc/%d/map_files/%" PRIx64 "-%" PRIx64, pid, mapping->start, mapping->end);
    AUTO_FREE char *root = xformat("/proc/%d/root", pid);
    int file = open(link, O_PATH | O_CLOEXEC);
    bool by_path = file < 0;
    if (by_path && (file = open_in_root(root, mapping->path, O_PATH)) < 0)
        file = open(mapping->path, O_PATH | O_CLOEXEC);
    if (file < 0)
        return -1;
    struct stat status;
    AUTO_FREE char *again = xformat("/proc/self/fd/%d", file);
    bool is_right = fstat(file, &status) == 0 && S_ISREG(status.st_mode) &&
                    (!by_path || status.st_ino == mapping->inode);
    int fd = is_right ? open(again, O_RDONLY | O_CLOEXEC) : -1;
    close(file);
    return fd;
}

int mapped_file_open(pid_t pid, uint64_t address)
{
    mapping_list mappings = read_file_mappings(pid);
    int fd = -1;
    for (size_t i = 0; i < mappings.count; i++)
        if (mappings.items[i].start <= address && address < mappings.items[i].end)
            fd = open_mapping(pid, &mappings.items[i]);
    free(mappings.items);
    return fd;
}

static bool is_the_hosts(int fd, const char *path)
{
    struct stat ours, theirs;
    return fstat(fd, &theirs) == 0 && stat(path, &ours) == 0 && ours.st_dev == theirs.st_dev &&
           ours.st_ino == theirs.st_ino;
}

void mapped_files_visit(pid_t pid, void (*take)(void *context, const char *path, int fd),
                        void *context)
{
    mapping_list mappings = read_file_mappings(pid);
    for (size_t i = 0; i < mappings.count; i++) {
        int fd = mappings.items[i].executable ? open_mapping(pid, &mappings.items[i]) : -1;
        char magic[SELFMAG];
        if (pread(fd, magic, SELFMAG, 0) == SELFMAG && memcmp(magic, ELFMAG, SELFMAG) == 0 &&
            !is_the_hosts(fd, mappings.items[i].path))
            take(context, mappings.items[i].path, fd);
        else if (fd >= 0)
            close(fd);
    }
    free(mappings.items);
}

static void provide(void *symbolizer, const char *path, int fd)
{
    symbolizer_provide(symbolizer, path, fd);
}

void mapped_files_provide(pid_t pid, struct symbolizer *symbolizer)
{
    mapped_files_visit(pid, provide, symbolizer);
}
