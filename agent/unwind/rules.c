#include "unwind/rules.h"

#include <string.h>

#include "os/unloading.h"
#include "unwind/machine_code.h"
#include "unwind/tables.h"
#include "unwind/unwinder.h"
#include "util/chunks.h"

enum { FIRST_CAPACITY = 1 << 6, CHUNK = 1 << 17, LOCATIONS_MAX = 1 << 22 };
enum { WORTH_RECLAIMING = 1 << 12 };

/* Set in the key of a rule whose module was unloaded. No lookup matches it, but the rule keeps its
 * place, and its location too if the same module comes back. */
#define RETIRED ((uintptr_t)1 << 63)

struct rule_table *_Atomic rule_table;

static struct location *chunks[LOCATIONS_MAX / CHUNK];
static _Atomic uint32_t count;
static const struct module *libc;
static _Atomic bool are_kept_for_ever;

/* Reclaimed locations are linked by their return addresses. */
static uint32_t first_free, free_count;

static size_t table_size(size_t capacity)
{
    return sizeof(struct rule_table) + capacity * sizeof(struct rule);
}

static struct rule_table *table_new(size_t capacity)
{
    struct rule_table *table = pages_map_dense(table_size(capacity));
    if (table)
        table->mask = capacity - 1;
    return table;
}

/* The place that holds an address, retired or not, or else the free place for it. */
static struct rule *place_for(struct rule_table *table, uintptr_t return_address)
{
    for (size_t i = rules_first_place(table, return_address);; i = (i + 1) & table->mask) {
        uintptr_t found = table->rules[i].return_address;
        if (!found || (found & ~RETIRED) == return_address)
            return &table->rules[i];
    }
}

static bool make_room(void)
{
    const struct rule_table *old = rule_table;
    if (old->used < old->mask / 2)
        return true;
    struct rule_table *table = table_new(4 * (old->mask + 1));
    if (!table)
        return false;
    table->used = old->used;
    table->outgrown = rule_table;
    for (size_t i = 0; i <= old->mask; i++) {
        uintptr_t key = old->rules[i].return_address;
        if (key)
            memcpy(place_for(table, key & ~RETIRED), &old->rules[i], sizeof(struct rule));
    }
    rule_table = table;
    return true;
}

static bool assign_location(struct rule *rule, uintptr_t return_address, bool may_read)
{
    const struct module *module = (may_read ? modules_locate : modules_find)(return_address - 1);
    if (modules_is_agent(return_address - 1) ||
        (rule->location && locations_at(rule->location)->module == module))
        return true;
    uint32_t id = first_free ? first_free : count;
    if (id == LOCATIONS_MAX || !chunk_ensure(chunks, id / CHUNK, CHUNK * sizeof(struct location)))
        return false;
    if (first_free) {
        first_free = locations_at(id)->return_address;
        free_count--;
    }
    chunks[id / CHUNK][id % CHUNK] = (struct location){return_address, module};
    count += id == count;
    rule->location = id;
    return true;
}

/* A walk by rules reads the stack unchecked. So a return address that no call has pushed, as at the
 * top of a coroutine's stack, is left to the unwinder. */
static struct step step_for(uintptr_t return_address)
{
    struct frame_info info;
    if (return_address == unwind_context_end())
        return (struct step){.kind = STEP_OUTERMOST};
    if (!cfi_find(return_address - 1, &info) ||
        !code_follows_call(&(struct memory){0}, return_address))
        return (struct step){.kind = STEP_UNUSUAL};
    return cfi_plain_step(&info);
}

static const struct rule *learn_locked(uintptr_t return_address, bool is_on_own_stack)
{
    if (!make_room())
        return NULL;
    struct rule *rule = place_for(rule_table, return_address);
    if (rule->return_address == return_address)
        return rule;
    bool may_read = is_on_own_stack || unloading_hold_off();
    bool assigned = assign_location(rule, return_address, may_read);
    rule->step = may_read ? step_for(return_address) : (struct step){.kind = STEP_UNUSUAL};
    if (may_read && !is_on_own_stack)
        unloading_allow();
    if (!assigned)
        return NULL;
    rule_table->used += !rule->return_address;
    rule->return_address = return_address;
    return rule;
}

const struct rule *rules_learn(uintptr_t return_address)
{
    const struct rule *rule = rules_find_in(rules_current(), return_address);
    if (rule || (return_address & RETIRED) || !tables_lock())
        return rule;
    rule = learn_locked(return_address, true);
    tables_unlock();
    return rule;
}

void rules_keep_for_ever(void)
{
    if (are_kept_for_ever)
        return;
    bool locked = tables_lock();
    are_kept_for_ever = true;
    if (locked)
        tables_unlock();
}

static void free_locations(const bool *is_used)
{
    first_free = free_count = 0;
    for (uint32_t id = count - 1; id > LOCATION_HIDDEN; id--) {
        if (!is_used[id]) {
            chunks[id / CHUNK][id % CHUNK] = (struct location){.return_address = first_free};
            first_free = id;
            free_count++;
        }
    }
}

void rules_reclaim(const bool *is_used)
{
    size_t used = 0, capacity = FIRST_CAPACITY;
    for (uint32_t id = 0; id < count; id++)
        used += is_used[id];
    if (are_kept_for_ever || count - free_count < 2 * used + WORTH_RECLAIMING)
        return;
    while (capacity < 4 * used)
        capacity *= 2;
    struct rule_table *old = rule_table, *table = table_new(capacity);
    if (!table)
        return;
    for (const struct rule *rule = old->rules; rule <= &old->rules[old->mask]; rule++) {
        if (is_used[rule->location]) {
            memcpy(place_for(table, rule->return_address & ~RETIRED), rule, sizeof(*rule));
            table->used++;
        }
    }
    rule_table = table;
    for (struct rule_table *next; old; old = next) {
        next = old->outgrown;
        pages_unmap(old, table_size(old->mask + 1));
    }
    free_locations(is_used);
    unloading_next_generation();
}

void rules_forget_unloaded(void)
{
    static _Atomic uint64_t unloads_seen;
    if (!rule_table || unloads_seen == modules_unloads() || !tables_lock())
        return;
    uint64_t unloads = modules_unloads();
    struct rule_table *table = rule_table;
    bool changed = false;
    for (size_t i = 0; i <= table->mask; i++) {
        struct rule *rule = &table->rules[i];
        const struct module *module = rule->location ? locations_at(rule->location)->module : NULL;
        if (module && module->unloaded && !(rule->return_address & RETIRED)) {
            rule->return_address |= RETIRED;
            changed = true;
        }
    }
    if (changed)
        unloading_next_generation();
    unloads_seen = unloads;
    tables_unlock();
}

bool locations_enter(uintptr_t return_address, uint32_t *location)
{
    if (!return_address || (return_address & RETIRED))
        return false;
    const struct rule *rule = learn_locked(return_address, false);
    *location = rule ? rule->location : LOCATION_HIDDEN;
    return rule != NULL;
}

uint32_t locations_count(void)
{
    return count;
}

const struct location *locations_at(uint32_t location)
{
    return &chunks[location / CHUNK][location % CHUNK];
}

bool locations_is_in_libc(uint32_t location)
{
    return location != LOCATION_HIDDEN && libc && locations_at(location)->module == libc;
}

bool rules_begin(void)
{
    struct rule_table *table = table_new(FIRST_CAPACITY);
    if (!table)
        return false;
    libc = modules_locate(unwind_context_end());
    count = LOCATION_HIDDEN + 1;
    first_free = free_count = 0;
    rule_table = table;
    unloading_next_generation();
    return true;
}
