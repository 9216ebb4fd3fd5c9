/* Redirecting the functions that a loaded object imports, by rewriting its relocated pointers.
 *
 * This reaches code that preloading doesn't: objects opened with RTLD_DEEPBIND, and a whole process
 * to which the agent comes late. Each pointer changes in one store, so other threads may run.
 */
#pragma once

#include <link.h>
#include <stdbool.h>

/* Returns what an import should point to, or NULL to leave it. `current` is where it points now:
 * for a lazily bound call that was never made, into the object itself. To undo a redirection,
 * return the original function. */
typedef void *got_chooser(const char *symbol, void *current, void *context);

/* A chooser's answer for making a weak import NULL, as if nothing defined it. */
#define GOT_UNDEFINED ((void *)-1)

/* The object must be relocated, and stay loaded meanwhile. Returns false if a read-only page
 * couldn't be made writable. */
bool got_redirect(const struct dl_phdr_info *object, got_chooser *choose, void *context);

/* The same for the slots of its procedure linkage table alone. */
bool got_redirect_calls(const struct dl_phdr_info *object, got_chooser *choose, void *context);
