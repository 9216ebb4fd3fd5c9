#include "os/musl.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#define PRELOAD "LD_PRELOAD="
#define AGENT_FILE "libprofagent.so"

enum { SCRIPT_DEPTH_MAX = 4, FIRST_SEGMENTS = 4 };

/* Linkers put the loader's segment first, or after that of the headers. */
union file_start {
    char line[256];
    struct {
        Elf64_Ehdr header;
        Elf64_Phdr segments[FIRST_SEGMENTS];
    };
};

static enum program_kind judge_loader(long fd, const union file_start *start)
{
    char loader[64] = "";
    if (memcmp(start->line, ELFMAG, SELFMAG) != 0 || start->header.e_phoff != sizeof(Elf64_Ehdr))
        return PROGRAM_OTHER;
    for (size_t i = 0; i < FIRST_SEGMENTS && i < start->header.e_phnum; i++)
        if (start->segments[i].p_type == PT_INTERP)
            syscall(SYS_pread64, fd, loader, sizeof(loader) - 1, start->segments[i].p_offset);
    if (strstr(loader, "/ld-musl-"))
        return PROGRAM_MUSL;
    struct stat file;
    bool is_plain = syscall(SYS_fstat, fd, &file) == 0 && !(file.st_mode & (S_ISUID | S_ISGID));
    return is_plain && strstr(loader, "/ld-linux-") ? PROGRAM_PRELOADABLE : PROGRAM_OTHER;
}

/* Direct system calls, since an exec is no cancellation point. */
static enum program_kind examine(const char *path, int depth)
{
    union file_start start;
    memset(&start, 0, sizeof(start));
    long fd = syscall(SYS_openat, AT_FDCWD, path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    if (fd < 0)
        return errno == ENOENT || errno == ENOTDIR ? PROGRAM_MISSING : PROGRAM_OTHER;
    bool was_read = syscall(SYS_pread64, fd, &start, sizeof(start), 0) > 0;
    enum program_kind kind = was_read ? judge_loader(fd, &start) : PROGRAM_MISSING;
    syscall(SYS_close, fd);
    if (strncmp(start.line, "#!", 2) != 0 || depth == SCRIPT_DEPTH_MAX)
        return kind;
    start.line[sizeof(start.line) - 1] = '\0';
    char *interpreter = start.line + 2 + strspn(start.line + 2, " \t");
    interpreter[strcspn(interpreter, " \t\n")] = '\0';
    return examine(interpreter, depth + 1);
}

static enum program_kind search_path(const char *file)
{
    const char *folders = getenv("PATH");
    enum program_kind kind = PROGRAM_MISSING;
    size_t name_size = strnlen(file, NAME_MAX) + 1;
    for (const char *folder = folders ? folders : "/bin:/usr/bin"; kind == PROGRAM_MISSING;
         folder++) {
        size_t length = strcspn(folder, ":");
        char path[(length < PATH_MAX ? length : 0) + 1 + name_size];
        if (length < PATH_MAX && !file[name_size - 1]) {
            memcpy(path, folder, length);
            path[length] = '/';
            memcpy(path + length + (length > 0), file, name_size);
            kind = examine(path, 0);
        }
        if (!*(folder += length))
            break;
    }
    return kind;
}

static bool preloads_agent(const char *variable)
{
    return strncmp(variable, PRELOAD, strlen(PRELOAD)) == 0 && strstr(variable, AGENT_FILE);
}

enum program_kind program_examine(const char *file, bool searches)
{
    int saved_errno = errno;
    enum program_kind kind = searches && !strchr(file, '/') ? search_path(file) : examine(file, 0);
    errno = saved_errno;
    return kind;
}

bool environment_preloads_agent(char *const environment[])
{
    for (; environment && *environment; environment++)
        if (preloads_agent(*environment))
            return true;
    return false;
}

bool program_may_lack_agent(enum program_kind kind, char *const environment[])
{
    return kind != PROGRAM_MISSING &&
           (kind != PROGRAM_PRELOADABLE || !environment_preloads_agent(environment));
}

size_t musl_environment_room(enum program_kind kind, char *const environment[])
{
    if (kind != PROGRAM_MUSL)
        return 1;
    size_t count = 0, bytes = 0;
    for (; environment && environment[count]; count++)
        bytes += preloads_agent(environment[count]) ? strlen(environment[count]) + 1 : 0;
    return bytes ? count + 2 + bytes / sizeof(char *) : 1;
}

/* Returns the end of the copy, past its NUL. */
static char *copy_without_agent(char *to, const char *variable)
{
    to = mempcpy(to, PRELOAD, strlen(PRELOAD));
    for (const char *item = variable + strlen(PRELOAD); *item;) {
        size_t length = strcspn(item, " :");
        bool is_agent = memmem(item, length, AGENT_FILE, strlen(AGENT_FILE));
        length += item[length] != '\0';
        to = is_agent ? to : mempcpy(to, item, length);
        item += length;
    }
    *to = '\0';
    return to + 1;
}

char *const *musl_environment(char *const environment[], char **room, size_t size)
{
    if (size == 1)
        return environment;
    size_t count = 0;
    while (environment[count])
        count++;
    char *text = (char *)(room + count + 1);
    for (size_t i = 0; i < count; i++) {
        room[i] = preloads_agent(environment[i]) ? text : environment[i];
        if (room[i] == text)
            text = copy_without_agent(text, environment[i]);
    }
    room[count] = NULL;
    return room;
}
