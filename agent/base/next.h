/* NEXT(close)(fd) calls the definition that the agent's hook stands in front of.
 *
 * Each use leaves an entry in one section, and all are looked up as the agent loads, since dlsym
 * is not safe in a signal handler. A hook that runs even earlier looks its own entry up.
 */
#pragma once

#include "base/self.h"

struct next_entry {
    const char *name;
    void *_Atomic function;
};

void *next_find(struct next_entry *entry);
void next_find_all(void);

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
