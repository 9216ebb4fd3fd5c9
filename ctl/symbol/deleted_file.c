/* Root can open any mapped file under /proc/PID/map_files, and a user the main program. Otherwise
 * the file is put together from the process's memory, which has its exported symbols and its unwind
 * table, but no debug information. */
#include "symbol/deleted_file.h"

#include <elf.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/text.h"
#include "base/untrusted.h"
#include "symbol/binary.h"

enum { SEGMENTS_MAX = 64, IMAGE_SIZE_MAX = 1 << 30 };

/* The loader has added the load address to these entries. */
static void undo_relocation(Elf64_Dyn *entries, size_t count, uint64_t bias)
{
    for (Elf64_Dyn *entry = entries; entry < entries + count; entry++)
        if ((entry->d_tag == DT_SYMTAB || entry->d_tag == DT_STRTAB || entry->d_tag == DT_HASH ||
             entry->d_tag == DT_GNU_HASH) &&
            entry->d_un.d_ptr >= bias)
            entry->d_un.d_ptr -= bias;
}

static bool copy_segment(int memory, uint64_t bias, const Elf64_Phdr *segment, int image)
{
    if (segment->p_filesz > IMAGE_SIZE_MAX || segment->p_offset > IMAGE_SIZE_MAX)
        return false;
    ssize_t size = (ssize_t)segment->p_filesz;
    AUTO_FREE void *bytes = xcalloc(size, 1);
    if (pread(memory, bytes, size, (off_t)(bias + segment->p_vaddr)) != size)
        return false;
    if (segment->p_type == PT_DYNAMIC)
        undo_relocation(bytes, size / sizeof(Elf64_Dyn), bias);
    return pwrite(image, bytes, size, (off_t)segment->p_offset) == size;
}

static bool copy_image(int memory, uint64_t start, int image)
{
    Elf64_Ehdr header;
    Elf64_Phdr segments[SEGMENTS_MAX];
    if (pread(memory, &header, sizeof(header), (off_t)start) != sizeof(header) ||
        memcmp(header.e_ident, ELFMAG, SELFMAG) != 0 || header.e_phnum > SEGMENTS_MAX ||
        pread(memory, segments, sizeof(segments), (off_t)(start + header.e_phoff)) <
            (ssize_t)(header.e_phnum * sizeof(*segments)))
        return false;
    uint64_t bias = header.e_type == ET_DYN ? start : 0;
    for (size_t i = 0; i < header.e_phnum; i++)
        if ((segments[i].p_type == PT_LOAD || segments[i].p_type == PT_DYNAMIC) &&
            !copy_segment(memory, bias, &segments[i], image))
            return false;
    header.e_shoff = header.e_shnum = header.e_shstrndx = 0; /* section headers are not mapped */
    return pwrite(image, &header, sizeof(header), 0) == sizeof(header);
}

static int open_image(int pid, uint64_t start)
{
    int memory = open(intern_format("/proc/%d/mem", pid), O_RDONLY | O_CLOEXEC);
    if (memory < 0)
        return -1;
    int image = memfd_create("image", MFD_CLOEXEC);
    if (image >= 0 && !copy_image(memory, start, image)) {
        close(image);
        image = -1;
    }
    close(memory);
    return image;
}

static int keep_if_matching(int descriptor, const struct module *module)
{
    if (descriptor < 0 || binary_build_id(descriptor) == module->build_id)
        return descriptor;
    close(descriptor);
    return -1;
}

int deleted_file_open(int pid, const struct module *module)
{
    FILE *maps = module->build_id[0] ? fopen(intern_format("/proc/%d/maps", pid), "re") : NULL;
    if (!maps)
        return -1;
    int found = keep_if_matching(open_regular(intern_format("/proc/%d/exe", pid)), module);
    AUTO_FREE char *line = NULL;
    for (size_t capacity = 0; found < 0 && getline(&line, &capacity, maps) > 0;) {
        uint64_t start, end, offset;
        if (!ends_with(line, " (deleted)\n") ||
            sscanf(line, "%" SCNx64 "-%" SCNx64 " %*s %" SCNx64, &start, &end, &offset) != 3 ||
            offset != 0)
            continue;
        int file =
            open_regular(intern_format("/proc/%d/map_files/%" PRIx64 "-%" PRIx64, pid, start, end));
        found = keep_if_matching(file >= 0 ? file : open_image(pid, start), module);
    }
    fclose(maps);
    return found;
}
