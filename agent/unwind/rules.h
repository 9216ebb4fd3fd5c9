/* Every return address seen so far: how to step over its frame, and its number as a location.
 *
 * A location is an address in one particular module, so it keeps its meaning after dlclose. All
 * threads read the table without a lock; a table that has been outgrown is left in place for them.
 */
#pragma once

#include <stdatomic.h>

#include "os/modules.h"
#include "unwind/cfi.h"
#include "util/hash.h"

/* Frames that are stepped over but not shown: the agent's own. */
enum { LOCATION_HIDDEN = 0 };

struct location {
    uintptr_t return_address;
    const struct module *module; /* NULL for code outside any object */
};

struct rule {
    _Atomic uintptr_t return_address;
    struct step step;
    uint32_t location;
    uint32_t padding;
};

struct rule_table {
    size_t mask, used;
    struct rule_table *outgrown;
    _Alignas(64) struct rule rules[];
};

extern HIDDEN struct rule_table *_Atomic rule_table;

/* Starts afresh. Returns false if there is no memory. */
bool rules_begin(void);

/* Finds a rule, or reads it, which is a slow path. Returns NULL if the table is full. */
const struct rule *rules_learn(uintptr_t return_address);

/* Catches up with the libraries that were closed. */
void rules_forget_unloaded(void);

/* Call it before the first walk that doesn't hold tables_lock(). From then on rules are kept. */
void rules_keep_for_ever(void);

/* Forgets the locations that aren't marked, and their rules, unless few would go. Under the lock.
 */
void rules_reclaim(const bool *is_used);

/* Under tables_lock(). The address need not be on any stack. False if the table is full. */
bool locations_enter(uintptr_t return_address, uint32_t *location);

uint32_t locations_count(void);
const struct location *locations_at(uint32_t location);
bool locations_is_in_libc(uint32_t location);

ALWAYS_INLINE size_t rules_first_place(const struct rule_table *table, uintptr_t return_address)
{
    return spread(return_address, 32) & table->mask;
}

ALWAYS_INLINE const struct rule_table *rules_current(void)
{
    return atomic_load_explicit(&rule_table, memory_order_acquire);
}

/* Returns NULL if it has yet to be learnt. */
ALWAYS_INLINE const struct rule *rules_find_in(const struct rule_table *table,
                                               uintptr_t return_address)
{
    for (size_t i = rules_first_place(table, return_address);; i = (i + 1) & table->mask) {
        const struct rule *rule = &table->rules[i];
        uintptr_t found = atomic_load_explicit(&rule->return_address, memory_order_acquire);
        if (LIKELY(found == return_address))
            return rule;
        if (!found)
            return NULL;
    }
}
