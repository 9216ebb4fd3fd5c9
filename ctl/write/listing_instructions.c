#include <inttypes.h>
#include <string.h>

#include "symbol/disassemble.h"
#include "write/listing.h"

/* Longer code is shown only around the instructions that have a cost. */
enum { WHOLE_LISTING_MAX = 200, CONTEXT_INSTRUCTIONS = 4, LONGEST_INSTRUCTION = 16 };

static void add_row(const struct listing *listing, const struct position_cost *cost,
                    const char *address, const char *place, const char *text)
{
    listing_add_cost(listing, cost);
    table_text(listing->table, address);
    table_text(listing->table, place);
    table_text(listing->table, text);
}

static bool is_near_cost(const struct position_cost *costs, size_t count, size_t at, size_t reach)
{
    for (size_t i = at > reach ? at - reach : 0; i < count && i <= at + reach; i++)
        if (costs[i].total != 0 || costs[i].self != 0)
            return true;
    return false;
}

static void add_instructions(const struct listing *listing, const struct module *module,
                             const struct instructions *code, const struct position_cost *costs)
{
    size_t reach = !listing->with_context             ? 0
                   : code->count <= WHOLE_LISTING_MAX ? code->count
                                                      : CONTEXT_INSTRUCTIONS;
    const char *previous_place = NULL;
    bool in_gap = false;
    for (size_t i = 0; i < code->count; i++) {
        bool was_in_gap = in_gap;
        in_gap = !is_near_cost(costs, code->count, i, reach);
        if (in_gap && !was_in_gap && listing->with_context)
            add_row(listing, NULL, "", "", "...");
        if (in_gap)
            continue;
        const struct symbolized_frame *frame =
            symbolizer_innermost(listing->symbolizer, module, code->items[i].address);
        const char *place =
            frame && frame->line ? intern_format("%s:%u", basename(frame->file), frame->line) : "";
        add_row(listing, &costs[i], intern_format("0x%" PRIx64, code->items[i].address),
                place == previous_place && listing->with_context ? "" : place, code->items[i].text);
        previous_place = place;
    }
}

/* Lists the code that holds the cost at *next, and steps over the costs that lie in it. */
static int add_range(const struct listing *listing, size_t *next)
{
    const struct position_cost *all = listing->costs->items;
    uint32_t module_id = all[*next].module;
    const struct module *module = &listing->measure.profile->modules.items[module_id];
    const char *cause = NULL;
    uint64_t address;
    struct binary *binary = symbolizer_binary(listing->symbolizer, module, &cause);
    if (!binary ||
        !symbolizer_link_address(listing->symbolizer, module, all[*next].address, &address))
        return fail(
            "--asm needs %s as it was when profiled, but %s; --sysroot DIR takes it from a copy",
            intern_printable(module->path), binary ? "the address is not in it" : cause);
    struct code_range range;
    if (!binary_find_code(binary, address, &range))
        range = (struct code_range){address, address + LONGEST_INSTRUCTION};
    AUTO_FREE_ITEMS struct instructions code = {0};
    int result = disassemble(binary, range, &code);

    /* A return address less one lies within the call, so each cost goes to the instruction around
     * it. */
    AUTO_FREE struct position_cost *costs = xcalloc(code.count, sizeof(struct position_cost));
    uint64_t bias = address - all[*next].address;
    size_t at = 0;
    do {
        while (at + 1 < code.count && code.items[at + 1].address <= all[*next].address + bias)
            at++;
        costs[at].self += all[*next].self;
        costs[at].total += all[*next].total;
        ++*next;
    } while (*next < listing->costs->count && all[*next].module == module_id &&
             all[*next].address + bias < range.end);
    add_instructions(listing, module, &code, costs);
    return result;
}

int listing_add_instructions(const struct listing *listing)
{
    if (listing->table->columns.count == 0) {
        listing_add_cost_columns(listing);
        table_column(listing->table, "address", "address", COLUMN_TEXT, UNIT_COUNT);
        table_column(listing->table, "place", "line", COLUMN_TEXT, UNIT_COUNT);
        table_column(listing->table, "instruction", "instruction", COLUMN_CODE, UNIT_COUNT);
    }
    size_t placed = 0;
    for (size_t next = 0; next < listing->costs->count;) {
        const struct position_cost *cost = &listing->costs->items[next];
        if (cost->module == NONE || cost->address == 0) {
            add_row(listing, cost, "", "", "(no address)");
            next++;
        } else if (add_range(listing, &next) < 0) {
            return -1;
        } else {
            placed++;
        }
    }
    if (placed == 0)
        return fail("the profile has no instruction addresses for %s%s",
                    intern_printable(listing->function->name),
                    profile_is_graph(listing->measure.profile)
                        ? "; run callgrind with --dump-instr=yes"
                        : "");
    return 0;
}
