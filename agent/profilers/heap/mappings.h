/* The memory that the program maps itself, and the stacks of its threads. They are counted exactly
 * in either mode, at sites of their own. The allocator's mappings are not the program's. */
#pragma once

#include <link.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "unwind/caller.h"

/* Runs a change as a slow path under tables_lock(), and keeps errno. It does nothing for a call of
 * the agent's own. */
void mappings_change(void (*change)(void *argument), void *argument, bool may_charge);

/* These are for such a change. The first gives SITE_NONE while nothing is being counted. */
uint32_t mappings_charge(struct caller caller, size_t size);
void mappings_release(uint32_t site, size_t size);

struct mapping_hook {
    const char *symbol; /* NULL at the end of a table */
    void *hook, *pointer_to_original;
};

/* Calls `add` for each function of the object that needs a hook, which from now on calls it.
 * The first definition keeps the hook, so that a sanitizer's stays in front of glibc's. */
typedef void hook_adder(const char *symbol, void *hook, void *original);
void mappings_list_hooks(const struct dl_phdr_info *object, hook_adder *add);

/* Whether the program has moved the break by itself, and so has memory of its own in the heap. */
bool mappings_saw_brk(void);

void mappings_forget(void);
