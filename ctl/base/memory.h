/* Allocation that succeeds or ends the client, and scope-bound clean-up. */
#pragma once

#include <stddef.h>

#include "base/message.h"

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define CLEANUP(function) __attribute__((cleanup(function)))
#define AUTO_FREE CLEANUP(free_pointer)
#define NEVER_NULL __attribute__((returns_nonnull))

void *xcalloc(size_t count, size_t size) NEVER_NULL;
void *xreallocarray(void *block, size_t count, size_t size) NEVER_NULL;
char *xstrdup(const char *text) NEVER_NULL;
char *xstrndup(const char *text, size_t length) NEVER_NULL;
char *xformat(const char *format, ...) PRINTF_LIKE(1, 2) NEVER_NULL;
void free_pointer(void *pointer_to_pointer);

/* A growing array. Zero it to begin with, and free its items at the end. */
#define VECTOR(type)                                                  \
    struct {                                                          \
        type *items; /* NOLINT(bugprone-macro-parentheses): a type */ \
        size_t count, capacity;                                       \
    }

/* Appends one item. The vector is evaluated more than once. */
#define VECTOR_PUSH(vector, ...)                                                           \
    do {                                                                                   \
        if ((vector).count == (vector).capacity) {                                         \
            (vector).capacity = (vector).capacity ? 2 * (vector).capacity : 8;             \
            (vector).items =                                                               \
                xreallocarray((vector).items, (vector).capacity, sizeof(*(vector).items)); \
        }                                                                                  \
        (vector).items[(vector).count] = (__VA_ARGS__);                                    \
        (vector).count++;                                                                  \
    } while (0)
