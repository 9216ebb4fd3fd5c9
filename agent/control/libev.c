#include "control/libev.h"

#include <stdio.h>
#include <string.h>
#include <time.h>

#include "control/command_lock.h"
#include "util/pages.h"

/* The archive is built for programs, and can't refer to another object's variable from a shared
 * library. So the link renames its one such reference, which only a failed allocation reaches. */
FILE *__wrap_stderr;

/* Some builds of it call floor(), which would bring libm into the program. */
double __wrap_floor(double value)
{
    if (!(value > -0x1p52 && value < 0x1p52))
        return value;
    double whole = (double)(long long)value;
    return whole > value ? whole - 1 : whole;
}

/* libev ends the program if an allocation fails, so its memory is mapped beforehand. It has a few
 * arrays, which grow by doubling and are never freed. The largest has 16 bytes for each descriptor
 * number, and outgrows the arena only in a program with many thousands open. */
enum { ARENA_BYTES = 1 << 18, HEADER_BYTES = 16 };
static char *arena;
static size_t used;

static char *take_memory(size_t size)
{
    if (used + size <= ARENA_BYTES)
        return arena + (used += size) - size;
    char *memory;
    while (!(memory = pages_map(size))) {
        command_lock_release();
        nanosleep(&(struct timespec){.tv_sec = 1}, NULL);
        command_lock_take();
    }
    return memory;
}

static void *resize(void *old, long size)
{
    if (size == 0)
        return NULL;
    long *block = (long *)(take_memory((size + 2 * HEADER_BYTES) & -HEADER_BYTES) + HEADER_BYTES);
    block[-1] = size;
    if (old)
        memcpy(block, old, ((long *)old)[-1] < size ? ((long *)old)[-1] : size);
    return block;
}

/* Without this, libev would end the program. */
static void ignore_error(const char *message)
{
    (void)message;
}

struct ev_loop *libev_new_loop(void)
{
    arena = arena ? arena : pages_map(ARENA_BYTES);
    if (!arena)
        return NULL;
    used = 0;
    ev_set_allocator(resize);
    ev_set_syserr_cb(ignore_error);
    /* select needs no descriptor of its own, and unlike libev's poll it survives a closed one. */
    return ev_loop_new(EVBACKEND_SELECT | EVFLAG_NOENV | EVFLAG_NOSIGMASK);
}
