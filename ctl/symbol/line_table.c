/* A table is a program that emits rows, in sequences of rising addresses. One run of it finds the
 * sequences, and the rows of one are kept only once an address in it is asked for. */
#include "symbol/line_table.h"

#include <dwarf.h>
#include <stdlib.h>

#include "base/intern.h"

struct row {
    uint64_t address;
    uint32_t file, line;
};

static const struct row initial_row = {.file = 1, .line = 1};

struct sequence {
    uint64_t start, end;
    const uint8_t *program;
    VECTOR(struct row) rows;
};

struct line_table {
    struct line_header header;
    VECTOR(struct sequence) sequences; /* by address */
    bool has_sequences;
};

/* Returns whether it ends the sequence. */
static bool run_extended_opcode(struct cursor *program, struct row *row)
{
    struct cursor operands = cursor_take(program, cursor_unsigned(program));
    uint8_t opcode = cursor_byte(&operands);
    if (opcode == DW_LNE_set_address)
        row->address = cursor_fixed(&operands, operands.end - operands.at);
    return opcode == DW_LNE_end_sequence;
}

static uint64_t special_advance(const struct line_header *header, unsigned opcode)
{
    return (uint64_t)header->instruction_size *
           ((opcode - header->opcode_base) / header->line_range);
}

/* Runs the program up to its next row. Returns false at the end of a sequence or of the program. */
static inline bool next_row(const struct line_header *header, struct cursor *program,
                            struct row *row)
{
    while (!program->is_broken) {
        unsigned opcode = cursor_byte(program);
        if (opcode >= header->opcode_base) {
            row->address += special_advance(header, opcode);
            row->line += header->line_base + (opcode - header->opcode_base) % header->line_range;
            return true;
        }
        switch (opcode) {
        case 0:
            if (run_extended_opcode(program, row))
                return false;
            break;
        case DW_LNS_copy:
            return true;
        case DW_LNS_advance_pc:
            row->address += header->instruction_size * cursor_unsigned(program);
            break;
        case DW_LNS_advance_line:
            row->line += cursor_leb128(program, true);
            break;
        case DW_LNS_set_file:
            row->file = cursor_unsigned(program);
            break;
        case DW_LNS_const_add_pc:
            row->address += special_advance(header, UINT8_MAX);
            break;
        case DW_LNS_fixed_advance_pc:
            row->address += cursor_fixed(program, 2);
            break;
        default:
            for (size_t i = 0; i < header->operand_counts[opcode - 1]; i++)
                cursor_unsigned(program);
        }
    }
    return false;
}

static int compare_sequences(const void *left, const void *right)
{
    const struct sequence *a = left, *b = right;
    return ORDER(a->start, b->start) ?: ORDER(a->program, b->program);
}

/* The linker leaves the sequences of discarded code at 0. */
static void find_sequences(struct line_table *table)
{
    for (struct cursor program = table->header.program; program.at < program.end;) {
        struct sequence sequence = {.start = UINT64_MAX, .program = program.at};
        struct row row = initial_row;
        while (next_row(&table->header, &program, &row))
            sequence.start = row.address < sequence.start ? row.address : sequence.start;
        sequence.end = row.address;
        if (sequence.start > 1 && sequence.start < sequence.end && !program.is_broken)
            VECTOR_PUSH(table->sequences, sequence);
    }
    VECTOR_SORT(table->sequences, compare_sequences);
    table->has_sequences = true;
}

static void read_rows(const struct line_header *header, struct sequence *sequence)
{
    struct cursor program = header->program;
    program.at = sequence->program;
    for (struct row row = initial_row; next_row(header, &program, &row);)
        VECTOR_PUSH(sequence->rows, row);
}

struct line_table *line_table_new(struct line_source source)
{
    struct line_table *table = xcalloc(1, sizeof(*table));
    table->header = line_header_read(source);
    return table;
}

void line_table_free(struct line_table *table)
{
    for (size_t i = 0; i < table->sequences.count; i++)
        free(table->sequences.items[i].rows.items);
    free(table->sequences.items);
    line_header_free(&table->header);
    free(table);
}

struct source_line line_table_find(struct line_table *table, uint64_t address)
{
    struct source_line unknown = {intern(""), 0};
    if (!table->has_sequences)
        find_sequences(table);
    size_t low = VECTOR_UPPER_BOUND(table->sequences, start, address);
    if (low == 0 || address >= table->sequences.items[low - 1].end)
        return unknown;
    struct sequence *sequence = &table->sequences.items[low - 1];
    if (sequence->rows.count == 0)
        read_rows(&table->header, sequence);
    low = VECTOR_UPPER_BOUND(sequence->rows, address, address);
    const struct row *row = low > 0 ? &sequence->rows.items[low - 1] : NULL;
    return row ? (struct source_line){line_table_path(table, row->file), row->line} : unknown;
}

const char *line_table_path(struct line_table *table, uint64_t file)
{
    return line_header_path(&table->header, file);
}
