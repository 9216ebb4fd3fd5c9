#include "profilers/heap/leak_holders.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "os/objects.h"
#include "os/symbols.h"
#include "util/pages.h"

/* Globals come in the order of their addresses, so only the last symbol is remembered. */
struct namer {
    struct leak_report *report;
    struct dl_phdr_info object;
    struct symbols symbols;
    const char *symbol; /* or NULL */
    uintptr_t start, end;
};

static void find_symbol(struct namer *namer, uintptr_t address)
{
    struct dl_phdr_info object = {.dlpi_name = ""};
    objects_find((const void *)address, &object);
    if (object.dlpi_phdr != namer->object.dlpi_phdr) {
        symbols_close(&namer->symbols);
        namer->symbols = symbols_open(&object);
    }
    namer->object = object;
    namer->symbol = NULL;
    for (size_t i = 0; i < namer->symbols.count && !namer->symbol; i++) {
        const ElfW(Sym) *symbol = &namer->symbols.items[i];
        uintptr_t start = namer->symbols.bias + symbol->st_value;
        if (symbol_is(symbol, STT_OBJECT) && address - start < symbol->st_size) {
            namer->symbol = symbol_name(&namer->symbols, symbol);
            namer->start = start;
            namer->end = start + symbol->st_size;
        }
    }
}

/* Without a version, or the number that GCC gives a function's static variable. */
static int source_length(const char *symbol)
{
    const char *dot = strrchr(symbol, '.');
    bool is_numbered = dot && dot[1] && !dot[1 + strspn(dot + 1, "0123456789")];
    return (int)(is_numbered ? (size_t)(dot - symbol) : strcspn(symbol, "@"));
}

static void name_global(struct namer *namer, uintptr_t address, char *name)
{
    if (!namer->symbol || address < namer->start || address >= namer->end)
        find_symbol(namer, address);
    const char *path = namer->object.dlpi_name;
    if (namer->symbol)
        snprintf(name, HOLDER_NAME_MAX, "%.*s", source_length(namer->symbol), namer->symbol);
    else
        snprintf(name, HOLDER_NAME_MAX, "%s+%#lx",
                 path[0] ? basename(path) : program_invocation_short_name,
                 address - namer->object.dlpi_addr);
}

static uint32_t name_of(struct namer *namer, struct holder holder)
{
    struct leak_report *report = namer->report;
    if (report->name_count == HOLDER_NAMES_MAX)
        return 0;
    char *name = report->names[report->name_count];
    if (holder.kind == HELD_BY_GLOBAL)
        name_global(namer, holder.which, name);
    else if (holder.kind == HELD_BY_THREAD)
        snprintf(name, HOLDER_NAME_MAX, "thread %d", (int)holder.which);
    else
        snprintf(name, HOLDER_NAME_MAX,
                 holder.kind == HELD_BY_MAPPING ? "a mapping" : "an untracked block");
    bool is_repeat =
        report->name_count > 0 && strcmp(name, report->names[report->name_count - 1]) == 0;
    if (!is_repeat)
        report->name_list[report->name_count++] = name;
    return report->name_count;
}

static struct site_leaks *site_of(struct leak_report *report, const struct marked_block *block)
{
    return &report->sites[block->site - report->first_site];
}

/* Puts the blocks into the queue by their holders, with the lost ones first. */
static bool sort_by_holder(struct marks *marks)
{
    uint32_t *places = pages_map_dense((marks->holder_count + 1) * sizeof(*places));
    if (!places)
        return false;
    for (size_t i = 0; i < marks->count; i++)
        places[marks->nodes[i].holder + 1]++;
    for (size_t holder = 1; holder < marks->holder_count; holder++)
        places[holder] += places[holder - 1];
    for (size_t i = 0; i < marks->count; i++)
        marks->queue[places[marks->nodes[i].holder]++] = i;
    return true;
}

/* Each word of a global is a holder of its own. So a site gets the holder of its median byte, which
 * lies in any one global that holds more than half. */
bool holders_report(struct marks *marks, struct leak_report *report)
{
    enum { LOOKAHEAD = 32 };
    if (!sort_by_holder(marks))
        return false;
    for (size_t i = 0; i < marks->count; i++) {
        struct site_leaks *site = site_of(report, &marks->blocks[i]);
        *(marks->nodes[i].holder ? &site->held : &site->lost) += marks->blocks[i].size;
    }
    struct namer namer = {.report = report};
    for (size_t place = marks->count - marks->queue_end; place < marks->count; place++) {
        if (place + LOOKAHEAD < marks->count)
            __builtin_prefetch(&marks->blocks[marks->queue[place + LOOKAHEAD]]);
        uint32_t i = marks->queue[place];
        struct site_leaks *site = site_of(report, &marks->blocks[i]);
        site->counted += marks->blocks[i].size;
        if (!site->name && 2 * site->counted > site->held)
            site->name = name_of(&namer, marks->holders[marks->nodes[i].holder]);
    }
    return true;
}
