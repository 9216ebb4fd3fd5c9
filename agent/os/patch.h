/* Taking over functions inside the program, which no import leads to.
 *
 * A function's first instructions move to a thunk, and a jump takes their place. Preparing changes
 * nothing, so a whole set can be refused. Thunks stay for ever, since a thread may be in one.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "util/failure.h"

/* A compiler may let callers keep values in any register that a function of their own file leaves
 * alone. So all styles but PATCH_REPLACE keep every register. */
enum patch_style {
    PATCH_COUNT,          /* adds 1 to the patch's counter */
    PATCH_OBSERVE,        /* calls a patch_handler, and then the function */
    PATCH_REPLACE_SAVING, /* calls a patch_handler in its place */
    PATCH_REPLACE,        /* jumps to a function, with the context as a fifth argument */
};

enum { PATCH_SIZE = 5 }; /* of the jump */

struct patch_registers {
    uintptr_t arguments[6], result;
};

/* `frame` holds the caller's frame pointer, then the return address. */
typedef void patch_handler(struct patch_registers *registers, const uintptr_t *frame,
                           void *context);

struct patch {
    char name[64];
    uintptr_t function;
    size_t size;
    enum patch_style style;
    void *handler, *context;
    bool calls_library; /* so no caller keeps anything in the wide vector registers */

    /* Set by patch_prepare(). */
    void *original; /* runs the function as it was */
    _Atomic uint64_t *counter;
    size_t moved_size;
    uint64_t bytes[2]; /* its first bytes, without and with the jump */
    bool is_installed;
};

/* Each architecture has a file for this. */
bool patch_prepare(struct patch *patch, struct failure *failure);

/* Installs all or none, with the other threads stopped. */
bool patches_install(struct patch *patches, size_t count, struct failure *failure);

size_t patches_installed(void);

/* Restores every byte of the patches that came after so many. */
void patches_remove_since(size_t count);

/* Visits the functions of the first loaded object for which the visitor takes any, by returning
 * true. */
typedef bool function_visitor(const char *symbol, uintptr_t address, size_t size, void *context);
void functions_each(function_visitor *visit, void *context);

/* Whether a symbol is that of a function as its author writes it, such as parse or Shop::order. */
bool function_is_named(const char *symbol, const char *name);

/* Fills in a patch's name and place, unless one of the `count` before it has that place. */
bool patch_locate(struct patch *patches, size_t count, const char *name, uintptr_t address,
                  size_t size);
