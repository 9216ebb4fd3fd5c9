#include "symbol/binary.h"

#include <elfutils/libdwelf.h>
#include <elfutils/libdwfl.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/in_root.h"
#include "base/untrusted.h"
#include "symbol/debug_info.h"
#include "symbol/symbol_table.h"
#include "symbol/zstd_sections.h"

enum { BUILD_ID_MAX = 64 };

struct binary {
    Dwfl_Callbacks callbacks;
    char *debug_folders;
    Dwfl *dwfl;
    Dwfl_Module *module;
    Elf *elf;
    GElf_Addr bias; /* what libdwfl adds to the linker's addresses */
    const char *path;
    struct symbol_table *symbols;
    struct debug_info *debug_info;
    bool looked_for_debug_info, has_dwarf_section, skips_slow_sources;
    const char *debug_fault;
    int unpacked; /* a copy of the file that has the DWARF, without zstd; or -1 */
    Dwarf *unpacked_dwarf;
};

const char *binary_build_id(int descriptor)
{
    elf_version(EV_CURRENT);
    Elf *elf = elf_begin(descriptor, ELF_C_READ_MMAP, NULL);
    const void *bits;
    ssize_t size = elf ? dwelf_elf_gnu_build_id(elf, &bits) : 0;
    char text[2 * BUILD_ID_MAX + 1] = "";
    for (ssize_t i = 0; i < size && i < BUILD_ID_MAX; i++)
        sprintf(text + 2 * i, "%02x", ((const unsigned char *)bits)[i]);
    elf_end(elf);
    return intern(text);
}

/* The vDSO has no file, but on the same kernel the client has the same one. */
static int open_own_vdso(void)
{
    const Elf64_Ehdr *header = (const Elf64_Ehdr *)getauxval(
        AT_SYSINFO_EHDR); // NOLINT(performance-no-int-to-ptr): an address
    int descriptor = header ? memfd_create("vdso", MFD_CLOEXEC) : -1;
    if (descriptor >= 0 &&
        write(descriptor, header, header->e_shoff + header->e_shnum * header->e_shentsize) < 0) {
        close(descriptor);
        return -1;
    }
    return descriptor;
}

static int open_checked(const char *path, const struct module *module, time_t profile_time,
                        const char **cause)
{
    struct stat status = {0};
    bool is_vdso = strcmp(path, "[vdso]") == 0 || strcmp(path, "linux-vdso.so.1") == 0;
    int descriptor = is_vdso && module->build_id[0] ? open_own_vdso() : open_regular(path);
    if (descriptor < 0 || fstat(descriptor, &status) < 0) {
        *cause = intern(errno == ENOENT ? "the file is missing" : open_beneath_error(errno));
        return -1;
    }
    /* Files of /proc have no size, and reading one can block or have effects. */
    if (status.st_size < (off_t)sizeof(Elf32_Ehdr))
        *cause = "the file is not an ELF binary";
    else if (module->build_id[0] && strcasecmp(binary_build_id(descriptor), module->build_id) != 0)
        *cause = "the file has been rebuilt, as its build ID shows";
    else if (!module->build_id[0] && profile_time && status.st_mtime > profile_time)
        *cause = "the file is newer than the profile, which has no build ID to check it by";
    else
        return descriptor;
    close(descriptor);
    return -1;
}

/* Looks only beside the binary: a debug file there is lost in a rebuild, so it can't wait. */
static int find_adjacent_debug_file(Dwfl_Module *module, const char *file, const char *link,
                                    char **found)
{
    const char *slash = file ? strrchr(file, '/') : NULL;
    const unsigned char *bits;
    GElf_Addr address;
    if (!slash || dwfl_module_build_id(module, &bits, &address) <= 0)
        return -1;
    int own = open_regular(file);
    if (own < 0)
        return -1;
    struct module wanted = {.build_id = binary_build_id(own)};
    close(own);
    link = link ? link : intern_format("%s.debug", slash + 1);
    static const char *const folders[] = {"", ".debug/"};
    for (size_t i = 0; i < COUNT_OF(folders); i++) {
        const char *path = intern_format("%.*s/%s%s", (int)(slash - file), file, folders[i], link);
        const char *cause;
        int descriptor = open_checked(path, &wanted, 0, &cause);
        if (descriptor >= 0) {
            *found = xstrdup(path);
            return descriptor;
        }
    }
    return -1;
}

static bool has_dwarf_section(int descriptor)
{
    Elf *elf = elf_begin(descriptor, ELF_C_READ_MMAP, NULL);
    size_t names = 0;
    bool found = false;
    GElf_Shdr header;
    for (Elf_Scn *section = NULL; elf && elf_getshdrstrndx(elf, &names) == 0 && !found &&
                                  (section = elf_nextscn(elf, section));) {
        const char *name =
            gelf_getshdr(section, &header) ? elf_strptr(elf, names, header.sh_name) : NULL;
        found = name && header.sh_type != SHT_NOBITS &&
                (strcmp(name, ".debug_info") == 0 || strcmp(name, ".zdebug_info") == 0);
    }
    elf_end(elf);
    return found;
}

/* Every file passes through here on its way to libdwfl, which may have mapped it already. So an
 * unpacked copy is kept beside it. */
static int prepare_file(struct binary *binary, int descriptor)
{
    if (descriptor >= 0 && has_dwarf_section(descriptor)) {
        binary->has_dwarf_section = true;
        if (binary->unpacked < 0)
            binary->unpacked = zstd_sections_unpack(descriptor);
    }
    return descriptor;
}

static int find_debug_file(Dwfl_Module *module, void **user_data, const char *name, Dwarf_Addr base,
                           const char *file, const char *link, GElf_Word checksum, char **found)
{
    struct binary *binary = *user_data;
    return prepare_file(binary, binary->skips_slow_sources
                                    ? find_adjacent_debug_file(module, file, link, found)
                                    : dwfl_standard_find_debuginfo(module, user_data, name, base,
                                                                   file, link, checksum, found));
}

/* An absolute link under a sysroot, such as /lib64/ld-linux-x86-64.so.2, means the sysroot's file.
 */
static int open_under_sysroot(const char *sysroot, const struct module *module, const char **cause)
{
    int file = open_in_root(sysroot, module->path, O_PATH);
    AUTO_FREE char *path =
        file >= 0 ? xformat("/proc/self/fd/%d", file) : xformat("%s/%s", sysroot, module->path);
    int descriptor = open_checked(path, module, 0, cause);
    if (file >= 0)
        close(file);
    return descriptor;
}

static void report_file(struct binary *binary, const struct module *module,
                        const struct binary_search *search, const char **cause)
{
    int descriptor = -1;
    /* Files under a sysroot have often been copied, so their times say nothing. */
    if (search->sysroot) {
        binary->path = intern_format("%s/%s", search->sysroot, module->path);
        descriptor = open_under_sysroot(search->sysroot, module, cause);
    }
    if (descriptor < 0 && search->copy) {
        binary->path = search->copy;
        descriptor = open_checked(binary->path, module, 0, cause);
    }
    if (descriptor < 0 && (!search->sysroot || module->build_id[0])) {
        binary->path = module->path;
        descriptor = open_checked(binary->path, module, search->profile_time, cause);
    }
    if (descriptor < 0)
        return;
    prepare_file(binary, descriptor);
    binary->module = dwfl_report_elf(binary->dwfl, "module", binary->path, descriptor, 0, true);
    if (!binary->module) {
        *cause = "the file is not an ELF binary";
        close(descriptor);
    }
}

/* Leaves it to libdwfl to find the file in the debug folders, or through debuginfod. */
static void report_build_id(struct binary *binary, const char *build_id)
{
    unsigned char bits[BUILD_ID_MAX];
    size_t size = 0;
    for (; size < sizeof(bits) && build_id[2 * size] && build_id[2 * size + 1]; size++)
        bits[size] = strtoul((char[]){build_id[2 * size], build_id[2 * size + 1], 0}, NULL, 16);
    binary->module = dwfl_report_module(binary->dwfl, "module", 0, UINT64_C(1) << 40);
    if (binary->module)
        dwfl_module_report_build_id(binary->module, bits, size, 0);
}

struct binary *binary_open(const struct module *module, const struct binary_search *search,
                           const char **cause)
{
    struct binary *binary = xcalloc(1, sizeof(*binary));
    binary->unpacked = -1;
    binary->debug_folders =
        xformat(":.debug:%s/usr/lib/debug:/usr/lib/debug", search->sysroot ? search->sysroot : "");
    binary->callbacks = (Dwfl_Callbacks){
        .find_elf = dwfl_build_id_find_elf,
        .find_debuginfo = find_debug_file,
        .debuginfo_path = &binary->debug_folders,
    };
    binary->dwfl = dwfl_begin(&binary->callbacks);
    *cause = "libdw could not be set up";
    if (binary->dwfl) {
        report_file(binary, module, search, cause);
        if (!binary->module && module->build_id[0] && !search->skips_slow_sources)
            report_build_id(binary, module->build_id);
        dwfl_report_end(binary->dwfl, NULL, NULL);
    }
    void **user_data = &(void *){NULL};
    dwfl_module_info(binary->module, &user_data, NULL, NULL, NULL, NULL, NULL, NULL);
    *user_data = binary;
    binary->skips_slow_sources = search->skips_slow_sources;
    binary->elf = binary->module ? dwfl_module_getelf(binary->module, &binary->bias) : NULL;
    if (!binary->elf) {
        binary_close(binary);
        return NULL;
    }
    const char *found = NULL;
    dwfl_module_info(binary->module, NULL, NULL, NULL, NULL, NULL, &found, NULL);
    binary->path = found ? intern(found) : binary->path;
    return binary;
}

void binary_close(struct binary *binary)
{
    if (!binary)
        return;
    symbol_table_free(binary->symbols);
    debug_info_free(binary->debug_info);
    dwarf_end(binary->unpacked_dwarf);
    if (binary->unpacked >= 0)
        close(binary->unpacked);
    dwfl_end(binary->dwfl);
    free(binary->debug_folders);
    free(binary);
}

bool binary_has_debug_info(struct binary *binary)
{
    if (!binary->looked_for_debug_info) {
        Dwarf_Addr bias;
        Dwarf *dwarf = dwfl_module_getdwarf(binary->module, &bias);
        if (binary->unpacked >= 0)
            dwarf = binary->unpacked_dwarf = dwarf_begin(binary->unpacked, DWARF_C_READ);
        binary->debug_info = dwarf ? debug_info_new(dwarf) : NULL;
        binary->debug_fault = dwarf                       ? debug_info_fault(binary->debug_info)
                              : binary->has_dwarf_section ? intern(dwfl_errmsg(-1))
                                                          : NULL;
        binary->looked_for_debug_info = true;
    }
    return binary->debug_info;
}

const char *binary_debug_fault(const struct binary *binary)
{
    return binary->debug_fault;
}

void binary_list_segments(const struct binary *binary, struct address_table *table)
{
    size_t count = 0;
    elf_getphdrnum(binary->elf, &count);
    table->segments.count = 0;
    GElf_Phdr header;
    for (size_t i = 0; i < count; i++)
        if (gelf_getphdr(binary->elf, (int)i, &header) && header.p_type == PT_LOAD)
            VECTOR_PUSH(table->segments,
                        (struct segment){header.p_offset, header.p_vaddr, header.p_filesz});
}

static struct symbol find_symbol(struct binary *binary, uint64_t address)
{
    if (!binary->symbols)
        binary->symbols = symbol_table_new(binary->module, binary->elf, binary->bias);
    return symbol_table_find(binary->symbols, address);
}

bool binary_find_code(struct binary *binary, uint64_t address, struct code_range *range)
{
    struct symbol symbol = find_symbol(binary, address);
    *range = (struct code_range){symbol.start, symbol.start + symbol.size};
    return symbol.size > 0;
}

void binary_resolve(struct binary *binary, uint64_t address, struct address_table *table)
{
    struct symbol symbol = find_symbol(binary, address);
    struct address_info entry = {address, symbol.start, table->frames.count,
                                 .from_debug_info =
                                     binary_has_debug_info(binary) && !binary->debug_fault};
    if (binary->debug_info)
        debug_info_resolve(binary->debug_info, address, table);
    if (table->frames.count == entry.first)
        VECTOR_PUSH(table->frames,
                    (struct symbolized_frame){intern(""), intern(""), intern(""), .line = 0});
    /* The symbol is the name that callers use, where DWARF may have an internal alias. */
    if (symbol.name) {
        table->frames.items[entry.first].name = symbol.name;
        table->frames.items[entry.first].is_mangled = true;
    }
    address_table_add(table, entry);
}

uint64_t binary_same_inlining_size(struct binary *binary, uint64_t address)
{
    return binary_has_debug_info(binary)
               ? debug_info_same_inlining_size(binary->debug_info, address)
               : 1;
}

const char *binary_path(const struct binary *binary)
{
    return binary->path;
}

unsigned binary_machine(const struct binary *binary)
{
    GElf_Ehdr header;
    return gelf_getehdr(binary->elf, &header) ? header.e_machine : EM_NONE;
}
