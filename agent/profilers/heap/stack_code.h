/* A thread's hottest stacks, with their proofs as machine code: two instructions for each frame.
 *
 * A hook hashes its return address and stack pointer, and jumps through that place in its thread's
 * table. The code there compares stack slots with constants (see unwind/proof.h), and then the
 * size. If all tests hold, it jumps to `then` with the stack's site. A test that fails jumps to
 * the rest of another stack that was the same so far, or else to `otherwise`, as an empty place
 * does. The code changes no memory and has no frame.
 *
 * A page is never writable and executable at once, and only one thread runs its code. The space of
 * forgotten code isn't reused, since a signal handler may yet return into it. Where the process may
 * not make memory executable, or the space is used up, stack_cache.h serves alone.
 */
#pragma once

#include "profilers/heap/sites.h"
#include "unwind/walk.h"

/* A stack gets code after this many allocations: about as many as it takes to repay the work. */
enum { STACK_CODE_AFTER = 1024, STACK_CODE_PLACE_BITS = 10 };

struct heap_thread;
typedef void *count_unproven(void *block, size_t size, struct heap_thread *thread, size_t place);
typedef void *count_proven(void *block, size_t size, struct heap_thread *thread, struct site *site,
                           uint32_t site_id);

struct stack_code {
    count_unproven *places[1 << STACK_CODE_PLACE_BITS];
    count_unproven *_Atomic otherwise; /* NULL until the places have been filled */
    uint8_t *next, *end;               /* the free part of its pages */
};

/* The walker's stack, which is the caller's, with the sizes that belong to a site. */
struct hot_stack {
    const struct walker *walker;
    struct caller caller;
    uint32_t place, site, smallest, largest;
    count_proven *then;
    count_unproven *otherwise;
};

ALWAYS_INLINE size_t stack_code_place(uintptr_t return_address, uintptr_t sp)
{
    return (uint32_t)(return_address + sp) * 0x9e3779b1U >> (32 - STACK_CODE_PLACE_BITS);
}

/* Whether it is worth trying to add a stack. */
bool stack_code_is_possible(void);
void stack_code_forbid(void);

/* Afterwards all places can be jumped to. Only the first call counts. */
void stack_code_begin(struct stack_code *code, count_unproven *otherwise);

/* For the code's own thread, on the slow path. */
void stack_code_add(struct stack_code *code, const struct hot_stack *stack);

/* Empties all places, as when a library is unloaded. Any thread may call it. */
void stack_code_forget(struct stack_code *code);
