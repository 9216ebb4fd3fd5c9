#include "unwind/cfi.h"

#include <stdbool.h>
#include <string.h>

#include "os/glibc.h"
#include "util/arch.h"

/* Pointer encodings, from the Linux Standard Base. */
enum {
    PE_ABSOLUTE = 0x00,
    PE_UDATA2 = 0x02,
    PE_UDATA4 = 0x03,
    PE_UDATA8 = 0x04,
    PE_SDATA2 = 0x0a,
    PE_SDATA4 = 0x0b,
    PE_SDATA8 = 0x0c,
    PE_FORMAT_MASK = 0x0f,
    PE_DATA_RELATIVE = 0x30,
};

/* Call frame instructions, from DWARF 5, section 7.24. The first three carry an operand. */
enum {
    CFA_ADVANCE = 0x40,
    CFA_OFFSET = 0x80,
    CFA_RESTORE = 0xc0,
    CFA_OPERAND_MASK = 0x3f,
    CFA_NOP = 0x00,
    CFA_ADVANCE1 = 0x02,
    CFA_ADVANCE2 = 0x03,
    CFA_ADVANCE4 = 0x04,
    CFA_OFFSET_EXTENDED = 0x05,
    CFA_RESTORE_EXTENDED = 0x06,
    CFA_UNDEFINED = 0x07,
    CFA_SAME_VALUE = 0x08,
    CFA_REGISTER = 0x09,
    CFA_REMEMBER = 0x0a,
    CFA_RECALL = 0x0b,
    CFA_DEFINE = 0x0c,
    CFA_DEFINE_REGISTER = 0x0d,
    CFA_DEFINE_OFFSET = 0x0e,
    CFA_DEFINE_EXPRESSION = 0x0f,
    CFA_EXPRESSION = 0x10,
    CFA_OFFSET_SIGNED = 0x11,
    CFA_DEFINE_SIGNED = 0x12,
    CFA_DEFINE_OFFSET_SIGNED = 0x13,
    CFA_VALUE_EXPRESSION = 0x16,
    CFA_NEGATE_RA_STATE = 0x2d,
    CFA_ARGS_SIZE = 0x2e,
};

enum { NO_REGISTER = -1, REMEMBERED_MAX = 4 };

struct saved {
    enum { UNCHANGED, AT_OFFSET, UNDEFINED, ELSEWHERE } how;
    int64_t offset;
};

struct row {
    int64_t cfa_register, cfa_offset;
    struct saved ra, fp, sp;
};

struct machine {
    const uint8_t *at;
    uint64_t code_factor, ra_register;
    int64_t data_factor;
    uint8_t address_encoding;
    bool has_augmentation;
    uint64_t location; /* from the start of the function */
    struct row row, initial, remembered[REMEMBERED_MAX];
    unsigned remembered_count;
};

static uint64_t read_fixed(struct machine *m, size_t size)
{
    uint64_t value = 0;
    memcpy(&value, m->at, size);
    m->at += size;
    return value;
}

static uint64_t read_leb(struct machine *m, bool is_signed)
{
    uint64_t value = 0;
    unsigned shift = 0;
    uint8_t byte;
    do {
        byte = *m->at++;
        value |= (uint64_t)(byte & 0x7f) << (shift & 63);
        shift += 7;
    } while (byte & 0x80);
    return is_signed && (byte & 0x40) && shift < 64 ? value | UINT64_MAX << shift : value;
}

static uint64_t read_unsigned(struct machine *m)
{
    return read_leb(m, false);
}

static int64_t read_signed(struct machine *m)
{
    return (int64_t)read_leb(m, true);
}

static void skip_block(struct machine *m)
{
    uint64_t length = read_unsigned(m);
    m->at += length;
}

/* Returns 0 for an encoding of no fixed size. */
static size_t encoded_size(uint8_t encoding)
{
    static const uint8_t sizes[PE_FORMAT_MASK + 1] = {
        [PE_ABSOLUTE] = 8, [PE_UDATA2] = 2, [PE_UDATA4] = 4, [PE_UDATA8] = 8,
        [PE_SDATA2] = 2,   [PE_SDATA4] = 4, [PE_SDATA8] = 8,
    };
    return sizes[encoding & PE_FORMAT_MASK];
}

static struct saved *column(const struct machine *m, struct row *row, uint64_t number)
{
    return number == m->ra_register ? &row->ra
           : number == ARCH_FP      ? &row->fp
           : number == ARCH_SP      ? &row->sp
                                    : NULL;
}

static void set_saved(struct machine *m, uint64_t number, struct saved saved)
{
    struct saved *target = column(m, &m->row, number);
    if (target)
        *target = saved;
}

static void restore(struct machine *m, uint64_t number)
{
    const struct saved *initial = column(m, &m->initial, number);
    if (initial)
        set_saved(m, number, *initial);
}

static bool execute_on_register(struct machine *m, uint8_t code, uint64_t number)
{
    switch (code) {
    case CFA_OFFSET_EXTENDED:
        set_saved(m, number, (struct saved){AT_OFFSET, (int64_t)read_unsigned(m) * m->data_factor});
        return true;
    case CFA_OFFSET_SIGNED:
        set_saved(m, number, (struct saved){AT_OFFSET, read_signed(m) * m->data_factor});
        return true;
    case CFA_RESTORE_EXTENDED:
        restore(m, number);
        return true;
    case CFA_UNDEFINED:
    case CFA_SAME_VALUE:
        set_saved(m, number, (struct saved){code == CFA_UNDEFINED ? UNDEFINED : UNCHANGED, 0});
        return true;
    case CFA_REGISTER:
        read_unsigned(m);
        set_saved(m, number, (struct saved){ELSEWHERE, 0});
        return true;
    case CFA_EXPRESSION:
    case CFA_VALUE_EXPRESSION:
        skip_block(m);
        set_saved(m, number, (struct saved){ELSEWHERE, 0});
        return true;
    case CFA_DEFINE:
        m->row.cfa_register = (int64_t)number;
        m->row.cfa_offset = (int64_t)read_unsigned(m);
        return true;
    case CFA_DEFINE_SIGNED:
        m->row.cfa_register = (int64_t)number;
        m->row.cfa_offset = read_signed(m) * m->data_factor;
        return true;
    case CFA_DEFINE_REGISTER:
        m->row.cfa_register = (int64_t)number;
        return true;
    default:
        return false;
    }
}

static bool execute(struct machine *m, uint8_t code)
{
    switch (code & ~CFA_OPERAND_MASK ? code & ~CFA_OPERAND_MASK : code) {
    case CFA_ADVANCE:
        m->location += (code & CFA_OPERAND_MASK) * m->code_factor;
        return true;
    case CFA_ADVANCE1:
    case CFA_ADVANCE2:
    case CFA_ADVANCE4:
        m->location += read_fixed(m, 1U << (code - CFA_ADVANCE1)) * m->code_factor;
        return true;
    case CFA_OFFSET:
        return execute_on_register(m, CFA_OFFSET_EXTENDED, code & CFA_OPERAND_MASK);
    case CFA_RESTORE:
        return execute_on_register(m, CFA_RESTORE_EXTENDED, code & CFA_OPERAND_MASK);
    case CFA_REMEMBER:
        if (m->remembered_count == REMEMBERED_MAX)
            return false;
        m->remembered[m->remembered_count++] = m->row;
        return true;
    case CFA_RECALL:
        if (m->remembered_count == 0)
            return false;
        m->row = m->remembered[--m->remembered_count];
        return true;
    case CFA_DEFINE_OFFSET:
        m->row.cfa_offset = (int64_t)read_unsigned(m);
        return true;
    case CFA_DEFINE_OFFSET_SIGNED:
        m->row.cfa_offset = read_signed(m) * m->data_factor;
        return true;
    case CFA_DEFINE_EXPRESSION:
        skip_block(m);
        m->row.cfa_register = NO_REGISTER;
        return true;
    case CFA_ARGS_SIZE:
        read_unsigned(m);
        return true;
    case CFA_NOP:
    case CFA_NEGATE_RA_STATE:
        return true;
    default:
        return execute_on_register(m, code, read_unsigned(m));
    }
}

static bool run(struct machine *m, const uint8_t *end, uint64_t until_location)
{
    while (m->at < end && m->location <= until_location)
        if (!execute(m, *m->at++))
            return false;
    return true;
}

/* Signal frames ('S') are among the letters that this refuses. */
static bool read_augmentation(struct machine *m, const char *letters)
{
    m->has_augmentation = letters[0] == 'z';
    if (!m->has_augmentation)
        return letters[0] == '\0';
    uint64_t length = read_unsigned(m);
    const uint8_t *end = m->at + length;
    for (const char *letter = letters + 1; *letter; letter++) {
        if (*letter == 'R')
            m->address_encoding = *m->at++;
        else if (*letter == 'L')
            m->at++;
        else if (*letter == 'P' && encoded_size(*m->at))
            m->at += 1 + encoded_size(*m->at);
        else if (*letter != 'B' && *letter != 'G')
            return false;
    }
    m->at = end;
    return true;
}

static bool run_common_entry(struct machine *m, const uint8_t *entry)
{
    m->at = entry;
    const uint8_t *end = entry + 4 + read_fixed(m, 4);
    m->at += 4;
    uint8_t version = *m->at++;
    const char *letters = (const char *)m->at;
    m->at += strlen(letters) + 1;
    m->code_factor = read_unsigned(m);
    m->data_factor = read_signed(m);
    m->ra_register = version == 1 ? read_fixed(m, 1) : read_unsigned(m);
    if ((version != 1 && version != 3) || !read_augmentation(m, letters) || !run(m, end, 0))
        return false;
    m->initial = m->row;
    return true;
}

static bool run_function_entry(struct machine *m, const uint8_t *entry, uint64_t location)
{
    m->at = entry;
    uint64_t length = read_fixed(m, 4);
    if (length == UINT32_MAX || !run_common_entry(m, entry + 4 - read_fixed(m, 4)))
        return false;
    size_t size = encoded_size(m->address_encoding);
    m->at = entry + 8 + size;
    if (location >= read_fixed(m, size))
        return false;
    if (m->has_augmentation)
        skip_block(m);
    return run(m, entry + 4 + length, location);
}

/* The head of .eh_frame_hdr, as every linker writes it. Offsets count from its first byte. */
struct search_table {
    uint8_t version, frame_encoding, count_encoding, table_encoding;
    int32_t frame;
    uint32_t count;
    struct {
        int32_t start, entry;
    } functions[];
};

static bool find_row(struct machine *m, uintptr_t address)
{
    struct found_object object;
    if (!glibc_find_object((void *)address, &object) || !object.eh_frame_header)
        return false;
    const struct search_table *table = object.eh_frame_header;
    if (table->version != 1 || encoded_size(table->frame_encoding) != 4 ||
        table->count_encoding != PE_UDATA4 ||
        table->table_encoding != (PE_DATA_RELATIVE | PE_SDATA4))
        return false;

    intptr_t wanted = (intptr_t)(address - (uintptr_t)table);
    uint32_t low = 0;
    for (uint32_t high = table->count; low < high;) {
        uint32_t middle = low + (high - low) / 2;
        if (table->functions[middle].start <= wanted)
            low = middle + 1;
        else
            high = middle;
    }
    return low > 0 &&
           run_function_entry(m, (const uint8_t *)table + table->functions[low - 1].entry,
                              wanted - table->functions[low - 1].start);
}

static bool fits(int64_t offset)
{
    return offset == (int32_t)offset && offset % (int)sizeof(void *) == 0;
}

struct step cfi_step(uintptr_t return_address)
{
    struct machine m = {.row.cfa_register = NO_REGISTER};
    const struct row *row = &m.row;
    /* The call may be its function's last instruction. */
    if (!find_row(&m, return_address - 1))
        return (struct step){.kind = STEP_UNUSUAL};
    if (row->ra.how == UNDEFINED)
        return (struct step){.kind = STEP_OUTERMOST};
    bool plain = (row->cfa_register == ARCH_SP || row->cfa_register == ARCH_FP) &&
                 row->sp.how == UNCHANGED && row->ra.how == AT_OFFSET && row->ra.offset < 0 &&
                 (row->fp.how == UNCHANGED || (row->fp.how == AT_OFFSET && row->fp.offset < 0)) &&
                 fits(row->cfa_offset) && fits(row->ra.offset) && fits(row->fp.offset);
    if (!plain)
        return (struct step){.kind = STEP_UNUSUAL};
    return (struct step){(int32_t)row->cfa_offset, (int32_t)row->ra.offset, (int32_t)row->fp.offset,
                         row->cfa_register == ARCH_SP ? STEP_FROM_SP : STEP_FROM_FP};
}
