/* The list of loaded objects, read without the loader's lock.
 *
 * The control thread can't take that lock, and no other thread should wait for it: a constructor or
 * a dl_iterate_phdr callback may hold it for ever. Loading only appends to the list, so a walk has
 * to exclude unloading alone, by way of unloading.h.
 */
#pragma once

#include <link.h>
#include <stdbool.h>

typedef void object_visitor(const struct dl_phdr_info *object, void *context);

/* Visits each object in the loader's order, perhaps more than once. Returns false if it missed
 * some, because a dlopen or a dlclose was under way for longer than a brief wait. */
bool objects_each(object_visitor *visit, void *context);
bool objects_each_backward(object_visitor *visit, void *context);

/* For the thread of an attach, until dlclose is hooked: its walks do take the loader's lock. */
void objects_use_loader(bool uses);

/* For the fork handlers, which must be registered by then. They keep errno. */
void objects_before_fork(void);
void objects_after_fork(bool in_child);

/* Describes the object that holds an address, which must not be unloaded meanwhile. */
bool objects_find(const void *address, struct dl_phdr_info *object);

bool objects_is_agent(const struct dl_phdr_info *object);
bool objects_find_libc(struct dl_phdr_info *object);
bool objects_program_is_go(void);
