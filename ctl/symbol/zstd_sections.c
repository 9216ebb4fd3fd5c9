#include "symbol/zstd_sections.h"

#include <gelf.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>
#include <zstd.h>

#include "base/copy.h"
#include "base/file.h"
#include "base/memory.h"

enum { COMPRESSED_WITH_ZSTD = 2 }; /* ELFCOMPRESS_ZSTD, which older headers lack */

static bool is_packed(Elf_Scn *section, GElf_Chdr *compression)
{
    return gelf_getchdr(section, compression) && compression->ch_type == COMPRESSED_WITH_ZSTD &&
           compression->ch_size <= FILE_SIZE_MAX;
}

/* Appends the section's contents to the copy, and points the copy's section header at them. */
static bool unpack(Elf *elf, Elf_Scn *section, const GElf_Chdr *compression, int copy)
{
    Elf_Data *packed = elf_rawdata(section, NULL);
    Elf64_Shdr header;
    AUTO_FREE char *contents = xcalloc(compression->ch_size + 1, 1);
    if (!packed || !gelf_getshdr(section, &header) ||
        ZSTD_decompress(contents, compression->ch_size, (char *)packed->d_buf + sizeof(Elf64_Chdr),
                        packed->d_size - sizeof(Elf64_Chdr)) != compression->ch_size)
        return false;
    header.sh_flags &= ~(Elf64_Xword)SHF_COMPRESSED;
    header.sh_offset = (lseek(copy, 0, SEEK_END) + 63) & ~63;
    header.sh_size = compression->ch_size;
    header.sh_addralign = compression->ch_addralign;
    off_t position = (off_t)(elf64_getehdr(elf)->e_shoff + elf_ndxscn(section) * sizeof(header));
    return pwrite(copy, contents, header.sh_size, (off_t)header.sh_offset) ==
               (ssize_t)header.sh_size &&
           pwrite(copy, &header, sizeof(header), position) == sizeof(header);
}

int zstd_sections_unpack(int descriptor)
{
    elf_version(EV_CURRENT);
    Elf *elf = descriptor < 0 ? NULL : elf_begin(descriptor, ELF_C_READ_MMAP, NULL);
    const Elf64_Ehdr *file = elf ? elf64_getehdr(elf) : NULL;
    int copy = -1;
    bool is_whole = file && file->e_ident[EI_DATA] == ELFDATA2LSB;
    for (Elf_Scn *section = NULL; is_whole && (section = elf_nextscn(elf, section));) {
        GElf_Chdr compression;
        if (!is_packed(section, &compression))
            continue;
        if (copy < 0) {
            copy = memfd_create("unpacked", MFD_CLOEXEC);
            is_whole = copy >= 0 && copy_contents(descriptor, copy);
        }
        is_whole = is_whole && unpack(elf, section, &compression, copy);
    }
    elf_end(elf);
    if (copy >= 0 && !is_whole)
        close(copy);
    return is_whole ? copy : -1;
}
