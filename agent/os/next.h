/* NEXT(close)(fd) calls the definition that the agent's hook stands in front of.
 *
 * Each use leaves an entry in one section, and all are looked up as the agent loads, since dlsym
 * is not safe in a signal handler. A hook that runs even earlier looks its own entry up.
 */
#pragma once

#include <stdbool.h>

#include "util/compiler.h"

/* The size is a power of two, so that the compiler's alignment leaves no gaps in the section. */
struct __attribute__((aligned(16))) next_entry {
    const char *name;
    void *_Atomic function; /* a stand-in, if this glibc has none */
};

/* Whether the agent came by dlopen, and so was not in front of anything as the program began. Safe
 * at any time: it calls nothing. */
bool agent_is_attached(void);

/* What dlsym(RTLD_NEXT) gives a preloaded agent. After an attach, dlsym itself finds the hooks. */
void *next_definition(const char *symbol);

void *next_find(struct next_entry *entry);
void next_find_all(void);

/* Whether a hook has no definition behind it. They hold after next_find_all(). */
bool next_is_missing(const char *symbol);
bool next_any_is_missing(void);

static inline void *next_function(struct next_entry *entry)
{
    void *function = entry->function;
    return LIKELY(function) ? function : next_find(entry);
}

#define NEXT(symbol)                                                      \
    (__extension__({                                                      \
        static struct next_entry entry                                    \
            __attribute__((section("next_entries"))) = {.name = #symbol}; \
        (__typeof__(&(symbol)))next_function(&entry);                     \
    }))
