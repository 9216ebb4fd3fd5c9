/* The code that is, or was, mapped into the process: what the client needs to name an address.
 *
 * A module stays in the list after it is unloaded, since recorded stacks still point into it. The
 * list only grows, and may be read without a lock.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "util/text.h"

enum { BUILD_ID_TEXT_MAX = 2 * 32 + 1 };

/* One executable segment of an object. */
struct module {
    uintptr_t start, end;             /* page-aligned, as in /proc/PID/maps */
    uint64_t offset;                  /* of `start` in the file */
    const char *path;                 /* absolute, or a name in brackets such as [vdso] */
    char build_id[BUILD_ID_TEXT_MAX]; /* hexadecimal; empty if it has none */
    uint32_t index;                   /* in the list */
    _Atomic bool unloaded;
    uint64_t seen_in; /* the last refresh that found it */
};

/* Catches up with the loader, unless that stays busy. Cheap if nothing has changed. */
void modules_refresh(void);

/* Marks the modules that are gone. Unlike a refresh, it works beside another thread's dlclose. */
void modules_drop_unloaded(void);

/* How many times a module has been found gone. */
uint64_t modules_unloads(void);

size_t modules_count(void);
const struct module *modules_at(size_t index);

/* The loaded module that holds an address, as of the last refresh, or NULL. */
const struct module *modules_find(uintptr_t address);

/* The same, but up to date. The address must not be unloaded meanwhile. */
const struct module *modules_locate(uintptr_t address);

/* Catches up with the modules of the caller's own stack, which may have replaced others. */
void modules_confirm(const uintptr_t *return_addresses, size_t address_count);

/* A start for a module that is its own, and the same in every run: beyond the address space. */
static inline uintptr_t module_own_start(const struct module *module)
{
    return UINT64_C(1) << 56 | (uint64_t)module->index << 32;
}

/* The same, except for a program that is linked for a fixed address. pprof expects that one. */
static inline uintptr_t module_neutral_start(const struct module *module)
{
    return module->start <= UINT32_MAX ? module->start : module_own_start(module);
}

/* Whether an address is in the agent's own code. Safe in a signal handler. */
bool modules_is_agent(uintptr_t address);

/* Refreshes the list, and adds it to a JSON object as "modules". */
void modules_describe(struct text *json);

/* Adds one element of that list, as if the module began at `start`. */
void module_describe(struct text *json, const struct module *module, uintptr_t start);

/* For the child of a fork, in which the thread that held the list's lock may be gone. */
void modules_after_fork(void);
