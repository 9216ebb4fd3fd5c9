/* Function names as their authors see them. Every result is interned. */
#pragma once

#include <stddef.h>

#include "base/memory.h"

/* Demangles C++ and Rust, and drops what only tells a compiler's copies of a function apart: clone
 * suffixes, Rust hashes, symbol versions, ABI tags, and the return type of a template. */
const char *name_tidy(const char *text, size_t length) NEVER_NULL;

/* Without the parameter list: "Mixer<float>::run". A name that has none is returned itself. */
const char *name_stem(const char *name) NEVER_NULL;

/* The class, namespace, Rust type or Go package that holds the function; empty if none does. */
const char *name_owner(const char *name) NEVER_NULL;

/* With what lies more than `depth` brackets deep replaced by "...". */
const char *name_collapse(const char *name, const char *brackets, int depth) NEVER_NULL;

/* With the standard library's long spellings replaced by the usual ones, such as "std::string".
 * It takes any text that holds names. */
const char *name_abbreviate(const char *text) NEVER_NULL;
