#include "os/imports.h"

#include <string.h>

#include "os/exports.h"
#include "os/object.h"
#include "os/objects.h"
#include "util/compiler.h"

/* Prefixes of names. */
static const char *const loader_calls[] = {"dlopen", "dlmopen", "dlsym", "dlvsym"};
static const char *const launching_calls[] = {"exec",   "fexecve", "posix_spawn", "pidfd_spawn",
                                              "system", "popen",   "wordexp",     "vfork",
                                              "clone",  "syscall"};

struct survey {
    struct dl_phdr_info libc;
    struct abilities found;
};

static bool is_among(const char *name, const char *const prefixes[], size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (name[0] == prefixes[i][0] && strncmp(name, prefixes[i], strlen(prefixes[i])) == 0)
            return true;
    return false;
}

static void survey_object(const struct dl_phdr_info *object, void *context)
{
    struct survey *survey = context;
    struct abilities *found = &survey->found;
    if (found->uses_loader || object->dlpi_phdr == survey->libc.dlpi_phdr ||
        objects_is_agent(object))
        return;
    const ElfW(Sym) *symbols = object_dynamic_table(object, DT_SYMTAB);
    const char *names = object_dynamic_table(object, DT_STRTAB);
    size_t count = symbols && names ? exports_table_size(object) : 0;
    /* An object whose imports can't be listed may have any. */
    found->uses_loader = count == 0;
    for (size_t i = 1; i < count && !found->uses_loader; i++) {
        if (symbols[i].st_shndx != SHN_UNDEF)
            continue;
        const char *name = names + symbols[i].st_name;
        found->uses_loader = is_among(name, loader_calls, COUNT_OF(loader_calls));
        found->runs_programs |= is_among(name, launching_calls, COUNT_OF(launching_calls));
    }
}

/* Go makes its own system calls. */
struct abilities imports_survey(void)
{
    struct survey survey = {0};
    if (!objects_find_libc(&survey.libc) || !objects_each(survey_object, &survey))
        survey.found.uses_loader = true;
    survey.found.runs_programs |= survey.found.uses_loader || objects_program_is_go();
    return survey.found;
}
