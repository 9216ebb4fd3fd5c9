#include "attach/address_space.h"

#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "attach/preflight.h"
#include "target/agent_path.h"
#include "target/mapped_files.h"

/* Exported names and unwind tables are enough, and separate debug files are slow to read. */
static int no_debug_file(Dwfl_Module *module, void **data, const char *name, Dwarf_Addr base,
                         const char *file, const char *link, GElf_Word checksum, char **found)
{
    (void)module, (void)data, (void)name, (void)base, (void)file, (void)link, (void)checksum;
    (void)found;
    return -1;
}

/* libdwfl would open the path on the host, where a container's libc is another file. It is left
 * with what it can read from memory: the vDSO, and deleted files. */
static int find_mapped_file(Dwfl_Module *module, void **data, const char *name, Dwarf_Addr base,
                            char **found, Elf **elf)
{
    const struct address_space *space = *data;
    int fd = name[0] == '/' ? mapped_file_open(space->tid, base) : -1;
    if (fd < 0 && (name[0] != '/' || strstr(name, " (deleted)")))
        return dwfl_linux_proc_find_elf(module, data, name, base, found, elf);
    return fd;
}

static int set_module_data(Dwfl_Module *module, void **data, const char *path, Dwarf_Addr start,
                           void *space)
{
    (void)module, (void)path, (void)start;
    *data = space;
    return DWARF_CB_OK;
}

static const Dwfl_Callbacks callbacks = {.find_elf = find_mapped_file,
                                         .find_debuginfo = no_debug_file};

static uint64_t module_function(Dwfl_Module *module, const char *name)
{
    int count = module ? dwfl_module_getsymtab(module) : 0;
    for (int i = dwfl_module_getsymtab_first_global(module); i >= 0 && i < count; i++) {
        GElf_Sym symbol;
        GElf_Addr address;
        const char *found = dwfl_module_getsym_info(module, i, &symbol, &address, NULL, NULL, NULL);
        /* A full symbol table spells versions out, as in dlopen@@GLIBC_2.34. */
        if (found && symbol.st_shndx != SHN_UNDEF && GELF_ST_TYPE(symbol.st_info) == STT_FUNC &&
            strncmp(found, name, strlen(name)) == 0 && strchr("@", found[strlen(name)]))
            return address;
    }
    return 0;
}

bool address_space_is_libc(const struct address_space *space, const Dwfl_Module *module)
{
    return module &&
           (module == space->libc || module == space->libpthread || module == space->libdl);
}

uint64_t address_space_function(const struct address_space *space, const char *name)
{
    Dwfl_Module *parts[] = {space->libc, space->libpthread, space->libdl};
    uint64_t address = 0;
    for (size_t i = 0; i < COUNT_OF(parts) && !address; i++)
        address = module_function(parts[i], name);
    return address;
}

static bool is_named(const char *path, const char *pattern)
{
    return fnmatch(pattern, basename(path), FNM_EXTMATCH) == 0;
}

struct module_search {
    struct address_space *space;
    char program[PATH_MAX];
};

static int classify(Dwfl_Module *module, void **data, const char *path, Dwarf_Addr start,
                    void *context)
{
    (void)data, (void)start;
    struct module_search *search = context;
    struct address_space *space = search->space;
    if (is_named(path, "libc@(.so.6|-2.*.so)*")) {
        /* A second copy, from dlmopen, comes later and so lies lower. */
        space->libc = module;
    } else if (is_named(path, "ld-@(linux|2.*.so)*")) {
        space->loader = module;
    } else if (is_named(path, "libpthread[-.]*")) {
        space->libpthread = module;
    } else if (is_named(path, "libdl[-.]*")) {
        space->libdl = module;
    } else if (is_named(path, "ld-musl-*") || strstr(path, "musl/libc.so")) {
        space->has_musl = true;
    } else if (is_named(path, "?(memfd:)" AGENT_FILE "*")) {
        space->agent = path;
    } else if (!space->allocator_in_program && module_function(module, "malloc")) {
        space->allocator = module;
        space->allocator_in_program = strcmp(path, search->program) == 0;
    }
    return DWARF_CB_OK;
}

static int read_modules(struct address_space *space, pid_t tid)
{
    struct module_search search = {.space = space};
    AUTO_FREE char *link = xformat("/proc/%d/exe", tid);
    space->session = dwfl_begin(&callbacks);
    if (!space->session || readlink(link, search.program, sizeof(search.program) - 1) < 0 ||
        dwfl_linux_proc_report(space->session, tid) != 0 ||
        dwfl_report_end(space->session, NULL, NULL) != 0 ||
        dwfl_getmodules(space->session, set_module_data, space, 0) != 0 ||
        dwfl_linux_proc_attach(space->session, tid, true) != 0)
        return fail("cannot read the memory map of process %d; it may have ended", space->pid);
    dwfl_getmodules(space->session, classify, &search, 0);
    return 0;
}

int address_space_open(struct address_space *space, pid_t pid, pid_t tid)
{
    /* Before the map is read, so that an exec in between can't go unnoticed. */
    AUTO_FREE char *path = xformat("/proc/%d/mem", tid);
    *space =
        (struct address_space){.pid = pid, .tid = tid, .memory = open(path, O_RDWR | O_CLOEXEC)};
    if (space->memory < 0)
        return explain_access_error(tid, errno) ? -1 : fail("process %d has ended", pid);
    if (read_modules(space, tid) != 0) {
        address_space_close(space);
        return -1;
    }
    return 0;
}

void address_space_close(struct address_space *space)
{
    dwfl_end(space->session);
    close(space->memory);
}

bool address_space_is_current(const struct address_space *space)
{
    /* An unmapped address is an error; only memory that is gone reads as empty. */
    char byte;
    return pread(space->memory, &byte, 1, 0) != 0;
}
