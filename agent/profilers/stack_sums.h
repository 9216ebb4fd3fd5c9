/* Time and counts, summed by thread and stack: a hash table that keeps the order of arrival. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

enum { STACK_SUMS_MAX = 1 << 20 };

struct stack_key {
    pid_t tid;
    uint32_t node;   /* in the stack table */
    uint64_t detail; /* whatever else the profiler tells apart */
};

struct stack_sum {
    struct stack_key key;
    uint64_t time, count, longest;
};

/* Zero it to begin with. */
struct stack_sums {
    struct stack_sum *items;
    size_t count, capacity;
    uint32_t *index; /* positions in `items`, from 1 */
    unsigned index_bits;
};

/* Adds an empty sum for a new key, or returns NULL if there is no room. It may move the others. */
struct stack_sum *stack_sums_get(struct stack_sums *sums, struct stack_key key);

/* NULL for a new key. */
struct stack_sum *stack_sums_find(const struct stack_sums *sums, struct stack_key key);
void stack_sums_free(struct stack_sums *sums);
