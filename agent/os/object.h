/* Reading the headers of a loaded object. Something must keep it loaded meanwhile, as
 * objects_each() does. */
#pragma once

#include <link.h>
#include <stdint.h>

/* The first program header of a type, or NULL. */
const ElfW(Phdr) * object_header(const struct dl_phdr_info *object, ElfW(Word) type);

/* The loaded segment in which an address lies, or NULL. */
const ElfW(Phdr) * object_segment(const struct dl_phdr_info *object, const void *address);

/* An entry of the dynamic section, as a number or as an address; 0 if there is none. */
uintptr_t object_dynamic_value(const struct dl_phdr_info *object, ElfW(Sxword) tag);
void *object_dynamic_table(const struct dl_phdr_info *object, ElfW(Sxword) tag);

/* The content of the first note of a type, or NULL. The owner's name is padded to four bytes. */
const void *object_note(const struct dl_phdr_info *object, const char owner[4], ElfW(Word) type,
                        size_t *size);
