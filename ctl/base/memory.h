/* Allocation that succeeds or ends the client, and scope-bound clean-up. */
#pragma once

#include <stddef.h>
#include <stdio.h>

#include "base/message.h"

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define CLEANUP(function) __attribute__((cleanup(function)))
#define AUTO_FREE CLEANUP(free_pointer)
#define AUTO_CLOSE CLEANUP(close_stream)
#define NEVER_NULL __attribute__((returns_nonnull))

void *xcalloc(size_t count, size_t size) NEVER_NULL;
void *xreallocarray(void *block, size_t count, size_t size) NEVER_NULL;
char *xstrdup(const char *text) NEVER_NULL;
char *xstrndup(const char *text, size_t length) NEVER_NULL;
char *xformat(const char *format, ...) PRINTF_LIKE(1, 2) NEVER_NULL;
void free_pointer(void *pointer_to_pointer);
void close_stream(FILE **stream); /* which may be NULL */

/* A growing array. Zero it to begin with, and free its items at the end. */
#define VECTOR(type) NAMED_VECTOR(, type)
#define NAMED_VECTOR(name, type)                                      \
    struct name {                                                     \
        type *items; /* NOLINT(bugprone-macro-parentheses): a type */ \
        size_t count, capacity;                                       \
    }

/* Frees a local vector as it goes out of scope. It works because `items` is the first member. */
#define AUTO_FREE_ITEMS CLEANUP(free_pointer)

/* qsort() must not be given the null pointer of an empty vector. */
#define VECTOR_SORT(vector, compare)                                                          \
    ((vector).count ? qsort((vector).items, (vector).count, sizeof(*(vector).items), compare) \
                    : (void)0)

/* -1, 0 or 1, for the comparisons that qsort() takes. */
#define ORDER(a, b) (((a) > (b)) - ((a) < (b)))

/* In a vector that is sorted by a member: how many items have one of at most `key`. */
#define VECTOR_UPPER_BOUND(vector, member, key)                                                 \
    ({                                                                                          \
        size_t low_ = 0;                                                                        \
        for (size_t high_ = (vector).count, middle_; (middle_ = (low_ + high_) / 2) < high_;)   \
            (vector).items[middle_].member <= (key) ? (low_ = middle_ + 1) : (high_ = middle_); \
        low_;                                                                                   \
    })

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
