#include "os/object.h"

#include <string.h>

#include <stddef.h>

const ElfW(Phdr) * object_header(const struct dl_phdr_info *object, ElfW(Word) type)
{
    for (size_t i = 0; i < object->dlpi_phnum; i++)
        if (object->dlpi_phdr[i].p_type == type)
            return &object->dlpi_phdr[i];
    return NULL;
}

const ElfW(Phdr) * object_segment(const struct dl_phdr_info *object, const void *address)
{
    for (size_t i = 0; i < object->dlpi_phnum; i++) {
        const ElfW(Phdr) *header = &object->dlpi_phdr[i];
        if (header->p_type == PT_LOAD &&
            (uintptr_t)address - object->dlpi_addr - header->p_vaddr < header->p_memsz)
            return header;
    }
    return NULL;
}

uintptr_t object_dynamic_value(const struct dl_phdr_info *object, ElfW(Sxword) tag)
{
    const ElfW(Phdr) *header = object_header(object, PT_DYNAMIC);
    const ElfW(Dyn) *entry = header ? (const void *)(object->dlpi_addr + header->p_vaddr) : NULL;
    for (; entry && entry->d_tag != DT_NULL; entry++)
        if (entry->d_tag == tag)
            return entry->d_un.d_val;
    return 0;
}

/* The loader adds the bias to some entries, and to none where it can't write, as in the vDSO. */
void *object_dynamic_table(const struct dl_phdr_info *object, ElfW(Sxword) tag)
{
    uintptr_t value = object_dynamic_value(object, tag);
    return (void *)(value && value < object->dlpi_addr ? value + object->dlpi_addr : value);
}

const void *object_note(const struct dl_phdr_info *object, const char owner[4], ElfW(Word) type,
                        size_t *size)
{
    for (size_t i = 0; i < object->dlpi_phnum; i++) {
        const ElfW(Phdr) *header = &object->dlpi_phdr[i];
        if (header->p_type != PT_NOTE)
            continue;
        size_t mask = header->p_align == 8 ? 7 : 3;
        const unsigned char *notes = (const unsigned char *)(object->dlpi_addr + header->p_vaddr);
        for (size_t at = 0; at + sizeof(ElfW(Nhdr)) <= header->p_memsz;) {
            const ElfW(Nhdr) *note = (const ElfW(Nhdr) *)(notes + at);
            size_t content = (at + sizeof(*note) + note->n_namesz + mask) & ~mask;
            at = (content + note->n_descsz + mask) & ~mask;
            if (note->n_type == type && note->n_namesz == 4 &&
                content + note->n_descsz <= header->p_memsz && memcmp(note + 1, owner, 4) == 0) {
                *size = note->n_descsz;
                return notes + content;
            }
        }
    }
    return NULL;
}
