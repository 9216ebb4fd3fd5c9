/* The functions that a loaded object offers to the loader: its dynamic symbol table. */
#pragma once

#include <link.h>
#include <stdbool.h>

struct exported {
    const struct dl_phdr_info *object;
    ElfW(Sym) * symbol;
    const char *name;
    void *address;
    bool outdated; /* a version that is kept only for programs linked long ago */
};

typedef void export_visitor(const struct exported *function, void *context);

/* Call these from a dl_iterate_phdr callback, which keeps the object loaded. */
void exports_visit(const struct dl_phdr_info *object, export_visitor *visit, void *context);

/* Makes the loader resolve the function to another address from now on. */
bool exports_move(const struct exported *function, void *address);
