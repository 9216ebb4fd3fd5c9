#include "target/program.h"

#include <errno.h>
#include <fcntl.h>
#include <gelf.h>
#include <limits.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "allocators.h"
#include "base/memory.h"

/* The kernel's limits on "#!". */
enum { SCRIPT_LINE_MAX = 256, SCRIPT_DEPTH_MAX = 4 };

static int why_not_executable(const char *path)
{
    struct stat status;
    if (stat(path, &status) != 0)
        return errno;
    return S_ISDIR(status.st_mode) ? EISDIR : eaccess(path, X_OK) == 0 ? 0 : errno;
}

static int search_path(const char *name, char **path)
{
    const char *variable = getenv("PATH");
    AUTO_FREE char *folders = xstrdup(variable ? variable : "/bin:/usr/bin");
    int cause = ENOENT;
    for (char *rest = folders, *folder; (folder = strsep(&rest, ":"));) {
        AUTO_FREE char *candidate = xformat("%s/%s", folder[0] ? folder : ".", name);
        int error = why_not_executable(candidate);
        if (!error) {
            *path = xstrdup(candidate);
            return 0;
        }
        if (error == EACCES && access(candidate, F_OK) == 0)
            cause = EACCES;
    }
    return cause;
}

int program_find(const char *name, char **path)
{
    bool is_path = strchr(name, '/');
    int error = is_path ? why_not_executable(name) : search_path(name, path);
    if (!error && is_path)
        *path = xstrdup(name);
    if (!error)
        return 0;
    fail("cannot run %s: %s", name,
         error == ENOENT && !is_path ? "it is not in any folder of PATH" : strerror(error));
    return error == ENOENT ? STATUS_NOT_FOUND : STATUS_CANNOT_EXECUTE;
}

/* The file that the kernel will map: for a script, its interpreter. */
struct executable {
    char *path;
    int fd;
    Elf *elf; /* NULL if it can't be read, or is of another kind */
    GElf_Ehdr header;
};

static void executable_close(struct executable *program)
{
    elf_end(program->elf);
    if (program->fd >= 0)
        close(program->fd);
    free(program->path);
}

static struct executable executable_open(const char *path, int depth)
{
    struct executable program = {.path = xstrdup(path), .fd = open(path, O_RDONLY | O_CLOEXEC)};
    char line[SCRIPT_LINE_MAX] = "";
    if (program.fd < 0 || read(program.fd, line, sizeof(line) - 1) < 2)
        return program;
    if (strncmp(line, "#!", 2) == 0 && depth < SCRIPT_DEPTH_MAX) {
        char *interpreter = line + 2 + strspn(line + 2, " \t");
        interpreter[strcspn(interpreter, " \t\n")] = '\0';
        executable_close(&program);
        return executable_open(interpreter, depth + 1);
    }
    elf_version(EV_CURRENT);
    Elf *elf = elf_begin(program.fd, ELF_C_READ_MMAP, NULL);
    if (gelf_getehdr(elf, &program.header))
        program.elf = elf;
    else
        elf_end(elf);
    return program;
}

/* The loader that the program names, or NULL. The loader itself can be run as a program. */
static const char *loader_of(const struct executable *program)
{
    size_t size;
    const char *bytes = elf_rawfile(program->elf, &size);
    GElf_Phdr segment;
    for (int i = 0; gelf_getphdr(program->elf, i, &segment); i++)
        if (segment.p_type == PT_INTERP && segment.p_offset < size)
            return memchr(bytes + segment.p_offset, '\0', size - segment.p_offset)
                       ? bytes + segment.p_offset
                       : NULL;
    const char *name = basename(program->path);
    return strncmp(name, "ld-", 3) == 0 || strcmp(name, "ld.so") == 0 ? program->path : NULL;
}

/* What would make the loader ignore LD_PRELOAD, or NULL. */
static const char *gained_privilege(const char *path)
{
    struct stat status;
    struct statvfs mount;
    if (stat(path, &status) != 0 || statvfs(path, &mount) != 0 || (mount.f_flag & ST_NOSUID))
        return NULL;
    if ((status.st_mode & S_ISUID) && status.st_uid != getuid())
        return "is setuid";
    if ((status.st_mode & S_ISGID) && (status.st_mode & S_IXGRP) && status.st_gid != getgid())
        return "is setgid";
    if (getuid() != 0 && getxattr(path, "security.capability", NULL, 0) > 0)
        return "has file capabilities";
    return NULL;
}

int program_check_preload(const char *path, const char *agent)
{
    CLEANUP(executable_close) struct executable program = executable_open(path, 0);
    CLEANUP(executable_close) struct executable ours = executable_open(agent, 0);
    const char *privilege = gained_privilege(program.path);
    if (privilege)
        return fail("%s %s, so the loader won't preload the agent into it; profile a plain copy "
                    "of it, as a user with the rights that it needs",
                    program.path, privilege);
    if (!program.elf || !ours.elf)
        return 0;
    if (program.header.e_machine != ours.header.e_machine ||
        program.header.e_ident[EI_CLASS] != ours.header.e_ident[EI_CLASS])
        return fail("%s is built for another architecture than the agent, %s", program.path, agent);
    const char *loader = loader_of(&program);
    if (loader && strncmp(basename(loader), "ld-musl", strlen("ld-musl")) == 0)
        return fail("%s uses the musl C library, and the agent needs glibc; build it against glibc",
                    program.path);
    if (!loader)
        return fail("%s is statically linked, so the agent can't be loaded into it; link it "
                    "dynamically",
                    program.path);
    return 0;
}

/* Most names differ in their first two letters, and a program may have 100,000. */
static bool is_named(const char *symbol, const char *name)
{
    return symbol[0] == name[0] && symbol[1] == name[1] && strcmp(symbol, name) == 0;
}

/* The agent patches such an allocator, or says why it can't. */
static bool is_known_to_agent(const char *symbol)
{
    for (size_t i = 0; i < COUNT_OF(allocator_families); i++)
        if (is_named(symbol, allocator_families[i].landmark))
            return true;
    return is_named(symbol, "malloc");
}

/* The first allocator that a symbol table defines; "" if the agent knows it; or NULL. */
static const char *allocator_in(Elf *elf, Elf_Scn *section, const GElf_Shdr *header)
{
    static const char *const entries[] = {"je_malloc", "_rjem_malloc", "mi_malloc", "tc_malloc",
                                          "mi_malloc_aligned"};
    Elf_Data *data = elf_getdata(section, NULL);
    const char *found = NULL;
    GElf_Sym symbol;
    for (int i = 0; gelf_getsym(data, i, &symbol); i++) {
        const char *name = elf_strptr(elf, header->sh_link, symbol.st_name);
        if (symbol.st_shndx == SHN_UNDEF || !name)
            continue;
        if (is_known_to_agent(name))
            return "";
        for (size_t entry = 0; entry < COUNT_OF(entries); entry++)
            if (is_named(name, entries[entry]))
                found = found ? found : entries[entry];
    }
    return found;
}

void program_check_allocator(const char *path)
{
    CLEANUP(executable_close) struct executable program = executable_open(path, 0);
    const char *allocator = NULL;
    GElf_Shdr header;
    for (Elf_Scn *section = NULL; !allocator && (section = elf_nextscn(program.elf, section));)
        if (gelf_getshdr(section, &header) &&
            (header.sh_type == SHT_DYNSYM || header.sh_type == SHT_SYMTAB))
            allocator = allocator_in(program.elf, section, &header);
    if (allocator && allocator[0])
        warning("%s has an allocator compiled in (%s), whose calls the heap tracker can't see; "
                "link the allocator as a shared library",
                program.path, allocator);
}
