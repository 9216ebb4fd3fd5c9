/* The functions that a loaded object offers to the loader: its dynamic symbol table. */
#pragma once

#include <link.h>
#include <stdbool.h>
#include <stddef.h>

struct exported {
    const struct dl_phdr_info *object;
    ElfW(Sym) * symbol;
    const char *name;
    void *address;
    bool outdated; /* a version that is kept only for programs linked long ago */
};

/* The number of symbols, imports included. It may be 0 in an object that exports nothing. */
size_t exports_table_size(const struct dl_phdr_info *object);

typedef void export_visitor(const struct exported *function, void *context);

/* The object must stay loaded meanwhile. */
void exports_visit(const struct dl_phdr_info *object, export_visitor *visit, void *context);

/* Looks up the current version of a function, without the loader. Unlike exports_visit(), it finds
 * indirect functions too, and gives the address that they resolve to. */
bool exports_find(const struct dl_phdr_info *object, const char *name, struct exported *function);

/* Makes the loader resolve the function to another address from now on. */
bool exports_move(const struct exported *function, void *address);

/* The same for each function for which `choose` gives an address. `names` ends with NULL, and
 * saves asking about all the others; or it is NULL. On failure errno says why. */
typedef void *export_chooser(const char *name, void *current, void *context);
bool exports_redirect(const struct dl_phdr_info *object, const char *const *names,
                      export_chooser *choose, void *context);

struct export_move {
    const char *name;
    void *address;
    void *pointer_to_original; /* set before the function moves */
};

/* The same for several functions, with fewer system calls. */
void exports_move_all(const struct dl_phdr_info *object, const struct export_move *moves,
                      size_t count);
