#include "os/symbols.h"

#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "os/modules.h"
#include "os/proc.h"

static bool map_file(const char *path, struct symbols *symbols)
{
    struct stat status;
    int fd = proc_open(path);
    void *file = MAP_FAILED;
    if (fd >= 0 && fstat(fd, &status) == 0 && (size_t)status.st_size >= sizeof(ElfW(Ehdr)))
        file = (void *)syscall(SYS_mmap, NULL, status.st_size, (long)PROT_READ, (long)MAP_PRIVATE,
                               (long)fd, 0L);
    proc_close(fd);
    if (file == MAP_FAILED)
        return false;
    symbols->file = file;
    symbols->file_size = status.st_size;
    return true;
}

static bool holds(const struct symbols *symbols, uint64_t offset, uint64_t size)
{
    return offset <= symbols->file_size && size <= symbols->file_size - offset;
}

/* The notes hold the build ID. */
static bool is_loaded_file(const struct symbols *symbols, const struct dl_phdr_info *object)
{
    const ElfW(Ehdr) *elf = (const ElfW(Ehdr) *)symbols->file;
    size_t size = object->dlpi_phnum * sizeof(ElfW(Phdr));
    bool same = holds(symbols, elf->e_phoff, size) &&
                memcmp(symbols->file + elf->e_phoff, object->dlpi_phdr, size) == 0;
    for (size_t i = 0; same && i < object->dlpi_phnum; i++) {
        const ElfW(Phdr) *notes = &object->dlpi_phdr[i];
        same = notes->p_type != PT_NOTE ||
               (holds(symbols, notes->p_offset, notes->p_filesz) &&
                memcmp(symbols->file + notes->p_offset,
                       (const void *)(object->dlpi_addr + notes->p_vaddr), notes->p_filesz) == 0);
    }
    return same;
}

static bool find_table(struct symbols *symbols, ElfW(Word) type)
{
    const ElfW(Ehdr) *elf = (const ElfW(Ehdr) *)symbols->file;
    if (!holds(symbols, elf->e_shoff, elf->e_shnum * sizeof(ElfW(Shdr))))
        return false;
    const ElfW(Shdr) *sections = (const ElfW(Shdr) *)(symbols->file + elf->e_shoff);
    for (const ElfW(Shdr) *table = sections; table < sections + elf->e_shnum; table++) {
        if (table->sh_type != type || table->sh_link >= elf->e_shnum)
            continue;
        const ElfW(Shdr) *names = &sections[table->sh_link];
        if (!holds(symbols, table->sh_offset, table->sh_size) ||
            !holds(symbols, names->sh_offset, names->sh_size) || names->sh_size == 0 ||
            symbols->file[names->sh_offset + names->sh_size - 1] != '\0')
            return false;
        symbols->items = (const ElfW(Sym) *)(symbols->file + table->sh_offset);
        symbols->count = table->sh_size / sizeof(ElfW(Sym));
        symbols->names = symbols->file + names->sh_offset;
        symbols->names_size = names->sh_size;
        return true;
    }
    return false;
}

static bool open_debug_file(const struct dl_phdr_info *object, struct symbols *symbols)
{
    char id[BUILD_ID_TEXT_MAX] = "", path[BUILD_ID_TEXT_MAX + 64];
    for (size_t i = 0; i < object->dlpi_phnum; i++) {
        const ElfW(Phdr) *code = &object->dlpi_phdr[i];
        const struct module *module = code->p_type == PT_LOAD && (code->p_flags & PF_X)
                                          ? modules_locate(object->dlpi_addr + code->p_vaddr)
                                          : NULL;
        if (module)
            memcpy(id, module->build_id, sizeof(id));
    }
    snprintf(path, sizeof(path), "/usr/lib/debug/.build-id/%.2s/%s.debug", id, id + 2);
    if (id[0] && map_file(path, symbols) && find_table(symbols, SHT_SYMTAB))
        return true;
    symbols_close(symbols);
    return false;
}

struct symbols symbols_open(const struct dl_phdr_info *object)
{
    struct symbols own = {.bias = object->dlpi_addr}, debug = own;
    bool is_there =
        map_file(object->dlpi_name[0] ? object->dlpi_name : "/proc/thread-self/exe", &own) &&
        is_loaded_file(&own, object);
    if (is_there && find_table(&own, SHT_SYMTAB))
        return own;
    if (open_debug_file(object, &debug)) {
        symbols_close(&own);
        return debug;
    }
    own.is_stripped = true;
    if (is_there)
        find_table(&own, SHT_DYNSYM);
    return own;
}

bool symbols_file_has_text(const struct symbols *symbols, const char *text)
{
    const ElfW(Ehdr) *elf = (const ElfW(Ehdr) *)symbols->file;
    if (symbols->count == 0)
        return false;
    const ElfW(Shdr) *sections = (const ElfW(Shdr) *)(symbols->file + elf->e_shoff);
    for (const ElfW(Shdr) *data = sections; data < sections + elf->e_shnum; data++)
        if (data->sh_type == SHT_PROGBITS &&
            (data->sh_flags & (SHF_ALLOC | SHF_WRITE | SHF_EXECINSTR)) == SHF_ALLOC &&
            holds(symbols, data->sh_offset, data->sh_size) &&
            memmem(symbols->file + data->sh_offset, data->sh_size, text, strlen(text)))
            return true;
    return false;
}

void symbols_close(struct symbols *symbols)
{
    if (symbols->file)
        syscall(SYS_munmap, symbols->file, symbols->file_size);
    *symbols = (struct symbols){0};
}
