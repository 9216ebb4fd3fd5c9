#include "profilers/heap/stack_code.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>

#include "profilers/heap/stack_assembly.h"

/* A thread takes its pages from the common space, in multiples of GRANT. */
enum { PAGE = 4096, GRANT = 2 * PAGE };

static _Atomic size_t granted;
static _Atomic bool is_refused;

bool stack_code_is_possible(void)
{
    return !is_refused && granted < assembly_space().size;
}

void stack_code_forbid(void)
{
    is_refused = true;
}

static void fill(struct stack_code *code, count_unproven *otherwise)
{
    for (size_t i = 0; i < COUNT_OF(code->places); i++)
        __atomic_store_n(&code->places[i], otherwise, __ATOMIC_RELAXED);
}

void stack_code_forget(struct stack_code *code)
{
    if (code->otherwise)
        fill(code, code->otherwise);
}

void stack_code_begin(struct stack_code *code, count_unproven *otherwise)
{
    if (code->otherwise)
        return;
    fill(code, otherwise);
    code->otherwise = otherwise;
}

static bool make_room(struct stack_code *code, size_t size)
{
    if (size <= (size_t)(code->end - code->next))
        return true;
    struct assembly_space space = assembly_space();
    size_t wanted = (size + GRANT - 1) / GRANT * GRANT, start = atomic_fetch_add(&granted, wanted);
    if (start + wanted > space.size)
        return false;
    code->next = space.start + start;
    code->end = code->next + wanted;
    return true;
}

static bool write_code(uint8_t *place, const void *bytes, size_t size)
{
    uint8_t *page = place - (uintptr_t)place % PAGE;
    if (mprotect(page, place + size - page, PROT_READ | PROT_WRITE) != 0)
        return false;
    memcpy(place, bytes, size);
    return mprotect(page, place + size - page, PROT_READ | PROT_EXEC) == 0;
}

/* Returns false if pages that are in use may have been left unable to run. */
static bool add(struct stack_code *code, const struct hot_stack *stack)
{
    struct assembly assembly;
    count_unproven **place = &code->places[stack->place];
    if (!assembly_make(&assembly, stack, __atomic_load_n(place, __ATOMIC_RELAXED)) ||
        !make_room(code, assembly.size))
        return true;
    uint8_t *start = code->next;
    code->next += assembly.size;
    assembly_place_at(&assembly, start);
    if (!write_code(start, assembly.bytes, assembly.size))
        return false;
    if (assembly.jump)
        return write_code(assembly.jump, &assembly.distance, sizeof(assembly.distance));
    __atomic_store_n(place, (count_unproven *)(void *)start, __ATOMIC_RELAXED);
    return true;
}

void stack_code_add(struct stack_code *code, const struct hot_stack *stack)
{
    int saved_errno = errno;
    if (!add(code, stack)) {
        stack_code_forbid();
        stack_code_forget(code);
    }
    errno = saved_errno;
}
