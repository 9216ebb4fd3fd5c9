#include "os/object.h"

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
