#include "unwind/cfi.h"

#include "os/glibc.h"
#include "unwind/bytes.h"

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
    CFA_VALUE_OFFSET = 0x14,
    CFA_VALUE_OFFSET_SIGNED = 0x15,
    CFA_VALUE_EXPRESSION = 0x16,
    CFA_NEGATE_RA_STATE_WITH_PC = 0x2c,
    CFA_NEGATE_RA_STATE = 0x2d,
    CFA_ARGS_SIZE = 0x2e,
    CFA_OFFSET_NEGATED = 0x2f,
};

enum { REMEMBERED_MAX = 4 };

struct machine {
    const uint8_t *at;
    struct frame_info *info;
    uint64_t code_factor;
    int64_t data_factor;
    uint8_t address_encoding;
    bool has_augmentation;
    uint64_t location; /* from the start of the function */
    struct row initial, *remembered;
    unsigned remembered_count;
};

/* Returns 0 for an encoding of no fixed size. */
static size_t encoded_size(uint8_t encoding)
{
    static const uint8_t sizes[PE_FORMAT_MASK + 1] = {
        [PE_ABSOLUTE] = 8, [PE_UDATA2] = 2, [PE_UDATA4] = 4, [PE_UDATA8] = 8,
        [PE_SDATA2] = 2,   [PE_SDATA4] = 4, [PE_SDATA8] = 8,
    };
    return sizes[encoding & PE_FORMAT_MASK];
}

static int32_t factored(const struct machine *m, int64_t number)
{
    return (int32_t)(number * m->data_factor);
}

static int32_t take_expression(struct machine *m)
{
    return (int32_t)(skip_block(&m->at) - m->info->tables);
}

/* Vector registers play no part in finding a caller. */
static bool set_saved(struct machine *m, uint64_t number, enum saved_how how, int32_t operand)
{
    if (number < ARCH_REGISTERS)
        m->info->row.registers[number] = (struct saved){how, operand};
    return true;
}

static bool execute_on_register(struct machine *m, uint8_t code, uint64_t number)
{
    struct row *row = &m->info->row;
    switch (code) {
    case CFA_OFFSET_EXTENDED:
        return set_saved(m, number, SAVED_AT_OFFSET, factored(m, (int64_t)read_unsigned(&m->at)));
    case CFA_OFFSET_NEGATED:
        return set_saved(m, number, SAVED_AT_OFFSET, -factored(m, (int64_t)read_unsigned(&m->at)));
    case CFA_OFFSET_SIGNED:
        return set_saved(m, number, SAVED_AT_OFFSET, factored(m, read_signed(&m->at)));
    case CFA_VALUE_OFFSET:
        return set_saved(m, number, SAVED_IS_OFFSET, factored(m, (int64_t)read_unsigned(&m->at)));
    case CFA_VALUE_OFFSET_SIGNED:
        return set_saved(m, number, SAVED_IS_OFFSET, factored(m, read_signed(&m->at)));
    case CFA_UNDEFINED:
        return set_saved(m, number, SAVED_UNDEFINED, 0);
    case CFA_SAME_VALUE:
        return set_saved(m, number, SAVED_UNCHANGED, 0);
    case CFA_REGISTER:
        return set_saved(m, number, SAVED_IN_REGISTER, (int32_t)read_unsigned(&m->at));
    case CFA_EXPRESSION:
        return set_saved(m, number, SAVED_AT_EXPRESSION, take_expression(m));
    case CFA_VALUE_EXPRESSION:
        return set_saved(m, number, SAVED_IS_EXPRESSION, take_expression(m));
    case CFA_RESTORE_EXTENDED:
        if (number < ARCH_REGISTERS)
            row->registers[number] = m->initial.registers[number];
        return true;
    case CFA_DEFINE:
        row->cfa_register = (int32_t)number;
        row->cfa_operand = (int32_t)read_unsigned(&m->at);
        return true;
    case CFA_DEFINE_SIGNED:
        row->cfa_register = (int32_t)number;
        row->cfa_operand = factored(m, read_signed(&m->at));
        return true;
    case CFA_DEFINE_REGISTER:
        row->cfa_register = (int32_t)number;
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
        m->location += read_fixed(&m->at, 1U << (code - CFA_ADVANCE1)) * m->code_factor;
        return true;
    case CFA_OFFSET:
        return execute_on_register(m, CFA_OFFSET_EXTENDED, code & CFA_OPERAND_MASK);
    case CFA_RESTORE:
        return execute_on_register(m, CFA_RESTORE_EXTENDED, code & CFA_OPERAND_MASK);
    case CFA_REMEMBER:
        if (m->remembered_count == REMEMBERED_MAX)
            return false;
        m->remembered[m->remembered_count++] = m->info->row;
        return true;
    case CFA_RECALL:
        if (m->remembered_count == 0)
            return false;
        m->info->row = m->remembered[--m->remembered_count];
        return true;
    case CFA_DEFINE_OFFSET:
        m->info->row.cfa_operand = (int32_t)read_unsigned(&m->at);
        return true;
    case CFA_DEFINE_OFFSET_SIGNED:
        m->info->row.cfa_operand = factored(m, read_signed(&m->at));
        return true;
    case CFA_DEFINE_EXPRESSION:
        m->info->row.cfa_register = CFA_BY_EXPRESSION;
        m->info->row.cfa_operand = take_expression(m);
        return true;
    case CFA_ARGS_SIZE:
        read_unsigned(&m->at);
        return true;
    case CFA_NOP:
    case CFA_NEGATE_RA_STATE: /* every return address is stripped, signed or not */
    case CFA_NEGATE_RA_STATE_WITH_PC:
        return true;
    default:
        return execute_on_register(m, code, read_unsigned(&m->at));
    }
}

static bool run(struct machine *m, const uint8_t *end, uint64_t until_location)
{
    while (m->at < end && m->location <= until_location)
        if (!execute(m, *m->at++))
            return false;
    return true;
}

static bool read_augmentation(struct machine *m, const char *letters)
{
    m->has_augmentation = letters[0] == 'z';
    if (!m->has_augmentation)
        return letters[0] == '\0';
    uint64_t length = read_unsigned(&m->at);
    const uint8_t *end = m->at + length;
    for (const char *letter = letters + 1; *letter; letter++) {
        if (*letter == 'R')
            m->address_encoding = *m->at++;
        else if (*letter == 'L')
            m->at++;
        else if (*letter == 'P' && encoded_size(*m->at))
            m->at += 1 + encoded_size(*m->at);
        else if (*letter == 'S')
            m->info->is_signal_frame = true;
        else if (*letter != 'B' && *letter != 'G')
            return false;
    }
    m->at = end;
    return true;
}

static bool run_common_entry(struct machine *m, const uint8_t *entry)
{
    m->at = entry;
    const uint8_t *end = entry + 4 + read_fixed(&m->at, 4);
    m->at += 4;
    uint8_t version = *m->at++;
    const char *letters = (const char *)m->at;
    m->at += strlen(letters) + 1;
    m->code_factor = read_unsigned(&m->at);
    m->data_factor = read_signed(&m->at);
    m->info->return_register = version == 1 ? read_fixed(&m->at, 1) : read_unsigned(&m->at);
    if ((version != 1 && version != 3) || m->info->return_register >= ARCH_REGISTERS ||
        !read_augmentation(m, letters) || !run(m, end, 0))
        return false;
    m->initial = m->info->row;
    return true;
}

static bool run_function_entry(struct machine *m, const uint8_t *entry, uint64_t location)
{
    m->at = entry;
    uint64_t length = read_fixed(&m->at, 4);
    if (length == UINT32_MAX || !run_common_entry(m, entry + 4 - read_fixed(&m->at, 4)))
        return false;
    size_t size = encoded_size(m->address_encoding);
    m->at = entry + 8 + size;
    if (location >= read_fixed(&m->at, size))
        return false;
    if (m->has_augmentation)
        skip_block(&m->at);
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

bool cfi_find(uintptr_t address, struct frame_info *info)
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
    if (low == 0)
        return false;
    *info = (struct frame_info){.row.cfa_register = ARCH_REGISTERS,
                                .tables = (const uint8_t *)table,
                                .function = (uintptr_t)table + table->functions[low - 1].start};
    struct row remembered[REMEMBERED_MAX];
    struct machine m = {.info = info, .remembered = remembered};
    return run_function_entry(&m, info->tables + table->functions[low - 1].entry,
                              address - info->function);
}

static bool is_below_cfa(struct saved saved)
{
    return saved.how == SAVED_AT_OFFSET && saved.operand < 0 &&
           saved.operand % (int)sizeof(void *) == 0;
}

struct step cfi_plain_step(const struct frame_info *info)
{
    const struct row *row = &info->row;
    struct saved ra = row->registers[info->return_register], fp = row->registers[ARCH_FP];
    if (ra.how == SAVED_UNDEFINED)
        return (struct step){.kind = STEP_OUTERMOST};
    bool plain = !info->is_signal_frame &&
                 (row->cfa_register == ARCH_SP || row->cfa_register == ARCH_FP) &&
                 row->cfa_operand % (int)sizeof(void *) == 0 &&
                 (row->cfa_register == ARCH_FP ||
                  (row->cfa_operand > 0 && row->cfa_operand <= STEP_BYTES_MAX)) &&
                 row->registers[ARCH_SP].how == SAVED_UNCHANGED && is_below_cfa(ra) &&
                 (fp.how == SAVED_UNCHANGED || is_below_cfa(fp));
    if (!plain)
        return (struct step){.kind = STEP_UNUSUAL};
    return (struct step){row->cfa_operand, ra.operand, fp.operand,
                         row->cfa_register == ARCH_SP ? STEP_FROM_SP : STEP_FROM_FP};
}
