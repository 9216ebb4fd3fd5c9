#include "symbol/debug_info.h"

#include <dwarf.h>
#include <stdlib.h>

#include "symbol/dwarf_names.h"
#include "symbol/line_table.h"

enum { NESTING_MAX = 256 };

struct range {
    uint64_t start, end;
    uint32_t owner;
};

NAMED_VECTOR(ranges, struct range);

/* A function with code of its own, or a call inlined into one. */
struct scope {
    Dwarf_Die die;
    uint32_t parent;
    struct ranges inlined; /* of a function: all its inlined calls, each after its parent */
    bool indexed;
    const char *name, *decl_file, *call_file; /* NULL until needed */
    uint32_t decl_line, call_line;
};

enum scan { NOT_SCANNED, SCANNED_OUTSIDE_FUNCTIONS, SCANNED_FULLY };

struct source_unit {
    Dwarf_Die die, contents; /* they differ for split DWARF */
    struct ranges functions;
    enum scan scan;
};

struct debug_info {
    VECTOR(struct source_unit) units;
    struct ranges unit_ranges;
    VECTOR(struct scope) scopes;
    struct dwarf_names names;
    VECTOR(struct line_table *) line_tables;
    struct id_map line_table_ids; /* by libdw's pointer to the unit */
    const char *fault;
};

static bool add_ranges(struct ranges *ranges, Dwarf_Die *die, uint32_t owner)
{
    size_t before = ranges->count;
    Dwarf_Addr base, start, end;
    /* The linker leaves the ranges of discarded code at 0. */
    for (ptrdiff_t at = 0; (at = dwarf_ranges(die, at, &base, &start, &end)) > 0;)
        if (start > 1 && start < end)
            VECTOR_PUSH(*ranges, (struct range){start, end, owner});
    return ranges->count > before;
}

/* Much quicker than to find that it has no ranges. */
static bool has_code(Dwarf_Die *die)
{
    return dwarf_hasattr(die, DW_AT_low_pc) || dwarf_hasattr(die, DW_AT_ranges);
}

static int compare_ranges(const void *left, const void *right)
{
    const struct range *a = left, *b = right;
    return ORDER(a->start, b->start) ?: ORDER(b->owner, a->owner);
}

static const struct range *find_range(const struct ranges *sorted, uint64_t address)
{
    size_t low = VECTOR_UPPER_BOUND(*sorted, start, address);
    return low > 0 && address < sorted->items[low - 1].end ? &sorted->items[low - 1] : NULL;
}

static uint32_t find_owner(const struct ranges *sorted, uint64_t address)
{
    const struct range *range = find_range(sorted, address);
    return range ? range->owner : NONE;
}

/* The units' ranges come from their own entries, because clang writes no .debug_aranges. */
struct debug_info *debug_info_new(Dwarf *dwarf)
{
    struct debug_info *info = xcalloc(1, sizeof(*info));
    struct source_unit unit = {.scan = NOT_SCANNED};
    uint8_t type;
    int status;
    for (Dwarf_CU *at = NULL;
         (status = dwarf_get_units(dwarf, at, &at, NULL, &type, &unit.die, &unit.contents)) == 0;) {
        if (type == DW_UT_skeleton && dwarf_tag(&unit.contents) == DW_TAG_invalid)
            info->fault = "a .dwo file is missing or unusable";
        if (type != DW_UT_skeleton || dwarf_tag(&unit.contents) == DW_TAG_invalid)
            unit.contents = unit.die;
        if (add_ranges(&info->unit_ranges, &unit.die, info->units.count))
            VECTOR_PUSH(info->units, unit);
    }
    if (status < 0)
        info->fault = intern(dwarf_errmsg(-1));
    VECTOR_SORT(info->unit_ranges, compare_ranges);
    return info;
}

const char *debug_info_fault(const struct debug_info *info)
{
    return info->fault;
}

void debug_info_free(struct debug_info *info)
{
    if (!info)
        return;
    for (size_t i = 0; i < info->units.count; i++)
        free(info->units.items[i].functions.items);
    for (size_t i = 0; i < info->scopes.count; i++)
        free(info->scopes.items[i].inlined.items);
    for (size_t i = 0; i < info->line_tables.count; i++)
        line_table_free(info->line_tables.items[i]);
    free(info->units.items);
    free(info->unit_ranges.items);
    free(info->scopes.items);
    free(info->line_tables.items);
    id_map_free(&info->line_table_ids);
    dwarf_names_free(&info->names);
    free(info);
}

/* Returns where the parent's children end, or NULL. Rust's entries don't point to their siblings,
 * so without that each namespace around an entry would mean one more pass over it. */
static uint8_t *scan_functions(struct debug_info *info, struct source_unit *unit, Dwarf_Die *parent,
                               int depth)
{
    Dwarf_Die die, next;
    for (int end = dwarf_child(parent, &die); end == 0; die = next) {
        int tag = dwarf_tag(&die);
        if (tag == DW_TAG_subprogram && has_code(&die) &&
            add_ranges(&unit->functions, &die, info->scopes.count))
            VECTOR_PUSH(info->scopes, (struct scope){die, .parent = NONE});
        bool enters =
            depth < NESTING_MAX && (unit->scan == SCANNED_FULLY || tag == DW_TAG_namespace);
        uint8_t *last = enters ? scan_functions(info, unit, &die, depth + 1) : NULL;
        if (last && dwarf_die_addr_die(dwarf_cu_getdwarf(die.cu), last + 1, &next) &&
            next.cu == die.cu) {
            if (last[1] == 0)
                return last + 1;
        } else if ((end = dwarf_siblingof(&die, &next)) == 1) {
            return next.addr;
        }
    }
    return NULL;
}

/* Types and function bodies are most of a unit, but hold few functions (such as lambdas). So they
 * are scanned only when an address is not found outside them. */
static uint32_t find_function(struct debug_info *info, struct source_unit *unit, uint64_t address)
{
    uint32_t function;
    while ((function = find_owner(&unit->functions, address)) == NONE &&
           unit->scan != SCANNED_FULLY) {
        unit->scan++;
        unit->functions.count = 0;
        scan_functions(info, unit, &unit->contents, 0);
        VECTOR_SORT(unit->functions, compare_ranges);
    }
    return function;
}

static void scan_inlined(struct debug_info *info, struct ranges *ranges, Dwarf_Die *parent,
                         uint32_t scope, int depth)
{
    Dwarf_Die die;
    for (int end = dwarf_child(parent, &die); end == 0 && depth < NESTING_MAX;
         end = dwarf_siblingof(&die, &die)) {
        int tag = dwarf_tag(&die);
        if (tag == DW_TAG_inlined_subroutine) {
            add_ranges(ranges, &die, info->scopes.count);
            VECTOR_PUSH(info->scopes, (struct scope){die, .parent = scope});
            scan_inlined(info, ranges, &die, info->scopes.count - 1, depth + 1);
        } else if (tag == DW_TAG_lexical_block || tag == DW_TAG_try_block ||
                   tag == DW_TAG_catch_block) {
            scan_inlined(info, ranges, &die, scope, depth + 1);
        }
    }
}

static const struct ranges *inlined_calls(struct debug_info *info, uint32_t function)
{
    if (!info->scopes.items[function].indexed) {
        struct ranges ranges = {0};
        Dwarf_Die die = info->scopes.items[function].die;
        scan_inlined(info, &ranges, &die, function, 0);
        info->scopes.items[function].inlined = ranges;
        info->scopes.items[function].indexed = true;
    }
    return &info->scopes.items[function].inlined;
}

static uint32_t innermost_scope(struct debug_info *info, uint32_t function, uint64_t address)
{
    const struct ranges *ranges = inlined_calls(info, function);
    for (size_t i = ranges->count; i-- > 0;)
        if (address >= ranges->items[i].start && address < ranges->items[i].end)
            return ranges->items[i].owner;
    return function;
}

static struct line_table *lines_of(struct debug_info *info, Dwarf_Die *unit)
{
    uint32_t id = FIND_OR_PUSH(info->line_tables, &info->line_table_ids, (uintptr_t)unit->cu,
                               line_table_new(line_source_of(unit)));
    return info->line_tables.items[id];
}

static uint32_t number_attribute(Dwarf_Die *die, unsigned name)
{
    Dwarf_Attribute attribute;
    Dwarf_Word number = 0;
    dwarf_formudata(dwarf_attr_integrate(die, name, &attribute), &number);
    return number;
}

/* The attribute may come from another unit than the entry, and counts in that unit's files. */
static const char *file_attribute(struct debug_info *info, Dwarf_Die *die, unsigned name)
{
    Dwarf_Attribute attribute;
    Dwarf_Word number;
    Dwarf_Die unit;
    if (dwarf_formudata(dwarf_attr_integrate(die, name, &attribute), &number) != 0 ||
        !dwarf_cu_die(attribute.cu, &unit, NULL, NULL, NULL, NULL, NULL, NULL))
        return intern("");
    return line_table_path(lines_of(info, &unit), number);
}

static const struct scope *described_scope(struct debug_info *info, uint32_t id)
{
    struct scope *scope = &info->scopes.items[id];
    if (!scope->name) {
        scope->name = dwarf_function_name(&info->names, &scope->die);
        scope->decl_file = file_attribute(info, &scope->die, DW_AT_decl_file);
        scope->decl_line = number_attribute(&scope->die, DW_AT_decl_line);
        scope->call_file = file_attribute(info, &scope->die, DW_AT_call_file);
        scope->call_line = number_attribute(&scope->die, DW_AT_call_line);
    }
    return scope;
}

/* `frame` has the file and line within the scope. */
static void push_frames(struct debug_info *info, uint32_t id, struct symbolized_frame frame,
                        struct address_table *table)
{
    const struct scope *scope = described_scope(info, id);
    frame.name = scope->name;
    frame.decl_file = scope->decl_file;
    frame.decl_line = scope->decl_line;
    if (scope->parent != NONE)
        push_frames(info, scope->parent,
                    (struct symbolized_frame){.file = scope->call_file, .line = scope->call_line},
                    table);
    if (scope->parent == NONE || frame.name[0])
        VECTOR_PUSH(table->frames, frame);
}

void debug_info_resolve(struct debug_info *info, uint64_t address, struct address_table *table)
{
    uint32_t owner = find_owner(&info->unit_ranges, address);
    if (owner == NONE)
        return;
    struct source_unit *unit = &info->units.items[owner];
    struct source_line row = line_table_find(lines_of(info, &unit->die), address);
    struct symbolized_frame frame = {.file = row.file, .line = row.line};
    uint32_t function = find_function(info, unit, address);
    if (function != NONE) {
        push_frames(info, innermost_scope(info, function, address), frame, table);
    } else {
        frame.name = intern("");
        frame.decl_file = frame.file;
        VECTOR_PUSH(table->frames, frame);
    }
}

uint64_t debug_info_same_inlining_size(struct debug_info *info, uint64_t address)
{
    uint32_t owner = find_owner(&info->unit_ranges, address);
    if (owner == NONE || find_function(info, &info->units.items[owner], address) == NONE)
        return 1;
    const struct range *function = find_range(&info->units.items[owner].functions, address);
    const struct ranges *calls = inlined_calls(info, function->owner);
    uint64_t end = function->end;
    for (size_t i = 0; i < calls->count; i++) {
        uint64_t border =
            calls->items[i].start > address ? calls->items[i].start : calls->items[i].end;
        end = border > address && border < end ? border : end;
    }
    return end - address;
}
