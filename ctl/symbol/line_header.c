#include "symbol/line_header.h"

#include <dwarf.h>
#include <stdlib.h>

#include "base/intern.h"
#include "base/text.h"

/* libdw has unpacked it, if it was compressed. `name` is without ".debug_". */
static struct cursor find_section(Elf *elf, const char *name)
{
    size_t names = 0;
    GElf_Shdr header;
    elf_getshdrstrndx(elf, &names);
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        const char *own =
            gelf_getshdr(section, &header) ? elf_strptr(elf, names, header.sh_name) : NULL;
        if (!own || !(starts_with(own, ".debug_") || starts_with(own, ".zdebug_")) ||
            strcmp(strchr(own, '_') + 1, name) != 0 || (header.sh_flags & SHF_COMPRESSED))
            continue;
        const Elf_Data *data = elf_getdata(section, NULL);
        if (data && data->d_buf)
            return (struct cursor){data->d_buf, (const uint8_t *)data->d_buf + data->d_size,
                                   .is_big_endian =
                                       elf_getident(elf, NULL)[EI_DATA] == ELFDATA2MSB};
    }
    return (struct cursor){(const uint8_t *)name, (const uint8_t *)name, .is_broken = true};
}

/* A split unit has its skeleton's attributes, and so its table. */
struct line_source line_source_of(Dwarf_Die *unit)
{
    Dwarf_Attribute attribute = {.cu = unit->cu};
    Dwarf_Word offset = UINT64_MAX;
    dwarf_formudata(dwarf_attr_integrate(unit, DW_AT_stmt_list, &attribute), &offset);
    Elf *elf = dwarf_getelf(dwarf_cu_getdwarf(attribute.cu));
    struct line_source source = {
        find_section(elf, "line"), find_section(elf, "str"), find_section(elf, "line_str"),
        dwarf_formstring(dwarf_attr_integrate(unit, DW_AT_comp_dir, &attribute))};
    cursor_take(&source.table, offset);
    return source;
}

struct header_reader {
    struct line_source source;
    struct cursor header;
    size_t offset_size;
};

struct value {
    uint64_t number;
    const char *text;
};

static struct value read_string_in(struct header_reader *reader, struct cursor section)
{
    cursor_take(&section, cursor_fixed(&reader->header, reader->offset_size));
    return (struct value){0, cursor_string(&section)};
}

static struct value read_value(struct header_reader *reader, uint64_t form)
{
    struct cursor *header = &reader->header;
    switch (form) {
    case DW_FORM_string:
        return (struct value){0, cursor_string(header)};
    case DW_FORM_strp:
        return read_string_in(reader, reader->source.strings);
    case DW_FORM_line_strp:
        return read_string_in(reader, reader->source.line_strings);
    case DW_FORM_udata:
        return (struct value){cursor_unsigned(header), ""};
    case DW_FORM_data1:
        return (struct value){cursor_fixed(header, 1), ""};
    case DW_FORM_data2:
        return (struct value){cursor_fixed(header, 2), ""};
    case DW_FORM_data4:
        return (struct value){cursor_fixed(header, 4), ""};
    case DW_FORM_data8:
        return (struct value){cursor_fixed(header, 8), ""};
    case DW_FORM_data16:
        cursor_take(header, 16);
        break;
    case DW_FORM_block:
        cursor_take(header, cursor_unsigned(header));
        break;
    default:
        cursor_break(header);
    }
    return (struct value){0, ""};
}

/* DWARF 5 says first which fields each entry of a list has, and in what forms. */
static void read_described_list(struct header_reader *reader, struct line_files *list)
{
    struct cursor *header = &reader->header;
    struct {
        uint64_t content, form;
    } fields[UINT8_MAX];
    size_t field_count = cursor_byte(header);
    for (size_t i = 0; i < field_count; i++) {
        fields[i].content = cursor_unsigned(header);
        fields[i].form = cursor_unsigned(header);
    }
    for (uint64_t left = cursor_unsigned(header); left > 0 && field_count > 0 && !header->is_broken;
         left--) {
        struct line_file file = {.name = ""};
        for (size_t i = 0; i < field_count; i++) {
            struct value value = read_value(reader, fields[i].form);
            if (fields[i].content == DW_LNCT_path)
                file.name = value.text;
            else if (fields[i].content == DW_LNCT_directory_index)
                file.folder = value.number;
        }
        VECTOR_PUSH(*list, file);
    }
}

/* Before DWARF 5, folder 0 is the unit's and there is no file 0. */
static void read_plain_lists(struct cursor *cursor, struct line_header *header)
{
    VECTOR_PUSH(header->folders, (struct line_file){.name = header->unit_folder});
    for (const char *name; *(name = cursor_string(cursor));)
        VECTOR_PUSH(header->folders, (struct line_file){.name = name});
    VECTOR_PUSH(header->files, (struct line_file){.name = ""});
    for (const char *name; *(name = cursor_string(cursor));) {
        VECTOR_PUSH(header->files, (struct line_file){name, .folder = cursor_unsigned(cursor)});
        cursor_unsigned(cursor); /* its time */
        cursor_unsigned(cursor); /* its size */
    }
}

struct line_header line_header_read(struct line_source source)
{
    struct header_reader reader = {source, .offset_size = 4};
    uint64_t size = cursor_fixed(&source.table, reader.offset_size);
    if (size == DWARF3_LENGTH_64_BIT)
        size = cursor_fixed(&source.table, reader.offset_size = 8);
    struct line_header header = {cursor_take(&source.table, size),
                                 .unit_folder = source.folder ?: ""};
    uint64_t version = cursor_fixed(&header.program, 2);
    cursor_take(&header.program, version >= 5 ? 2 : 0); /* the sizes of addresses and segments */
    reader.header = cursor_take(&header.program, cursor_fixed(&header.program, reader.offset_size));
    header.instruction_size = cursor_byte(&reader.header);
    cursor_take(&reader.header, version >= 4 ? 2 : 1); /* VLIW's operations, and is_stmt */
    header.line_base = (int8_t)cursor_byte(&reader.header);
    header.line_range = cursor_byte(&reader.header);
    header.opcode_base = cursor_byte(&reader.header);
    header.operand_counts = cursor_take(&reader.header, (uint64_t)header.opcode_base - 1).at;
    if (version >= 5) {
        read_described_list(&reader, &header.folders);
        read_described_list(&reader, &header.files);
    } else {
        read_plain_lists(&reader.header, &header);
    }
    if (version < 2 || version > 5 || header.line_range == 0 || reader.header.is_broken) {
        cursor_break(&header.program);
        header.files.count = 0;
    }
    return header;
}

void line_header_free(struct line_header *header)
{
    free(header->folders.items);
    free(header->files.items);
}

static const char *join(const char *folder, const char *name)
{
    return name[0] == '/' || !name[0] || !folder[0] ? intern(name)
                                                    : intern_format("%s/%s", folder, name);
}

const char *line_header_path(struct line_header *header, uint64_t number)
{
    if (number >= header->files.count)
        return intern("");
    struct line_file *file = &header->files.items[number];
    if (!file->path) {
        const char *folder =
            file->folder < header->folders.count ? header->folders.items[file->folder].name : "";
        file->path = join(header->unit_folder[0] == '/' ? header->unit_folder : "",
                          join(folder, file->name));
    }
    return file->path;
}
