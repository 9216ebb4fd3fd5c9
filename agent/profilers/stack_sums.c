#include "profilers/stack_sums.h"

#include "util/hash.h"
#include "util/pages.h"

enum { FIRST_INDEX_BITS = 10 };

/* The slot that holds the key, or else an empty one. */
static uint32_t *slot_of(const struct stack_sums *sums, struct stack_key key)
{
    uint64_t hash = hash_combine(hash_combine(key.node, (uint64_t)key.tid << 32), key.detail);
    for (size_t i = spread(hash, sums->index_bits);; i++) {
        uint32_t *slot = &sums->index[i & (((size_t)1 << sums->index_bits) - 1)];
        const struct stack_key *found = *slot ? &sums->items[*slot - 1].key : NULL;
        if (!found ||
            (found->tid == key.tid && found->node == key.node && found->detail == key.detail))
            return slot;
    }
}

static bool grow_index(struct stack_sums *sums)
{
    unsigned bits = sums->index ? sums->index_bits + 1 : FIRST_INDEX_BITS;
    uint32_t *index = pages_map(sizeof(*index) << bits);
    if (!index)
        return false;
    pages_unmap(sums->index, sizeof(*index) << sums->index_bits);
    sums->index = index;
    sums->index_bits = bits;
    for (size_t i = 0; i < sums->count; i++)
        *slot_of(sums, sums->items[i].key) = i + 1;
    return true;
}

struct stack_sum *stack_sums_find(const struct stack_sums *sums, struct stack_key key)
{
    uint32_t position = sums->index ? *slot_of(sums, key) : 0;
    return position ? &sums->items[position - 1] : NULL;
}

struct stack_sum *stack_sums_get(struct stack_sums *sums, struct stack_key key)
{
    struct stack_sum *sum = stack_sums_find(sums, key);
    if (sum || sums->count == STACK_SUMS_MAX)
        return sum;
    if ((2 * (sums->count + 1) > (size_t)1 << sums->index_bits && !grow_index(sums)) ||
        !pages_reserve(&sums->items, &sums->capacity, sums->count + 1, sizeof(*sums->items)))
        return NULL;
    sum = &sums->items[sums->count];
    *sum = (struct stack_sum){.key = key};
    *slot_of(sums, key) = ++sums->count;
    return sum;
}

void stack_sums_free(struct stack_sums *sums)
{
    pages_unmap(sums->items, sums->capacity * sizeof(*sums->items));
    pages_unmap(sums->index, sizeof(*sums->index) << sums->index_bits);
    *sums = (struct stack_sums){0};
}
