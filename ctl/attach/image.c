#include "attach/image.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "attach/obstacle.h"
#include "attach/tracee.h"

/* Exported names and unwind tables are enough, and separate debug files are slow to read. */
static int no_debug_file(Dwfl_Module *module, void **data, const char *name, Dwarf_Addr base,
                         const char *file, const char *link, GElf_Word checksum, char **found)
{
    (void)module, (void)data, (void)name, (void)base, (void)file, (void)link, (void)checksum;
    (void)found;
    return -1;
}

static const Dwfl_Callbacks callbacks = {.find_elf = dwfl_linux_proc_find_elf,
                                         .find_debuginfo = no_debug_file};

uint64_t image_function(Dwfl_Module *module, const char *name)
{
    int count = dwfl_module_getsymtab(module);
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

static bool file_name_begins(const char *path, const char *prefix)
{
    return strncmp(basename(path), prefix, strlen(prefix)) == 0;
}

struct survey {
    struct image *image;
    char program[PATH_MAX];
};

static int classify(Dwfl_Module *module, void **data, const char *path, Dwarf_Addr start,
                    void *context)
{
    (void)data, (void)start;
    struct survey *survey = context;
    struct image *image = survey->image;
    if (file_name_begins(path, "libc.so.6")) {
        /* A second copy, from dlmopen, comes later and so lies lower. */
        image->libc = module;
    } else if (file_name_begins(path, "ld-linux")) {
        image->loader = module;
    } else if (file_name_begins(path, "libprofagent.so")) {
        image->agent = path;
    } else if (!image->allocator_in_program && image_function(module, "malloc")) {
        image->allocator = module;
        image->allocator_in_program = strcmp(path, survey->program) == 0;
    }
    return DWARF_CB_OK;
}

static int read_modules(struct image *image, pid_t tid)
{
    struct survey survey = {.image = image};
    AUTO_FREE char *link = xformat("/proc/%d/exe", tid);
    image->session = dwfl_begin(&callbacks);
    if (!image->session || readlink(link, survey.program, sizeof(survey.program) - 1) < 0 ||
        dwfl_linux_proc_report(image->session, tid) != 0 ||
        dwfl_report_end(image->session, NULL, NULL) != 0 ||
        dwfl_linux_proc_attach(image->session, tid, true) != 0)
        return fail("cannot read the memory map of process %d; it may have ended", image->pid);
    dwfl_getmodules(image->session, classify, &survey, 0);
    return 0;
}

int image_open(struct image *image, pid_t pid, pid_t tid)
{
    /* Before the map is read, so that an exec in between can't go unnoticed. */
    AUTO_FREE char *path = xformat("/proc/%d/mem", tid);
    *image = (struct image){.pid = pid, .memory = open(path, O_RDWR | O_CLOEXEC)};
    if (image->memory < 0)
        return obstacle_explain_refusal(tid, errno) ? -1 : fail("process %d has ended", pid);
    if (read_modules(image, tid) != 0) {
        image_close(image);
        return -1;
    }
    return 0;
}

void image_close(struct image *image)
{
    dwfl_end(image->session);
    close(image->memory);
}

bool image_is_current(const struct image *image)
{
    /* An unmapped address is an error; only memory that is gone reads as empty. */
    char byte;
    return pread(image->memory, &byte, 1, 0) != 0;
}
