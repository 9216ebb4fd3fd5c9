#include "profilers/heap/thread_stacks.h"

#include <string.h>

#include "os/thread_registry.h"
#include "profilers/heap/mappings.h"
#include "profilers/heap/tracker.h"
#include "util/compiler.h"
#include "util/pages.h"

/* A thread may be detached before it runs, and its pthread_t may be
 * reused before pthread_join() has. So events are numbered, and count only after the creation
 * began. */
struct stack {
    pthread_t thread;
    uint64_t created, ended, let_go;
    size_t size;
    uint32_t site;
};

/* By pthread_t. glibc reuses those, so entries stay. */
static struct stack *stacks;
static size_t count, capacity;

static _Atomic uint64_t events;

/* By the record in the registry, from the call of pthread_create() until the thread runs. */
static struct stack pending[THREAD_RECORDS_MAX] LARGE;

static struct stack *find(pthread_t thread)
{
    size_t low = 0;
    for (size_t high = count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (stacks[middle].thread > thread)
            low = middle + 1;
        else
            high = middle;
    }
    if (low < count && stacks[low].thread == thread)
        return &stacks[low];
    if (!pages_reserve(&stacks, &capacity, count + 1, sizeof(*stacks)))
        return NULL;
    memmove(&stacks[low + 1], &stacks[low], (count++ - low) * sizeof(*stacks));
    stacks[low] = (struct stack){.thread = thread};
    return &stacks[low];
}

static void release(struct stack *stack)
{
    if (stack->site != SITE_NONE)
        mappings_release(stack->site, stack->size);
    stack->site = SITE_NONE;
}

/* What has happened to a stack, with zeroes for the rest. */
static void apply(void *pointer)
{
    struct stack *news = pointer, *stack = news->thread ? find(news->thread) : NULL;
    if (!stack) {
        release(news);
        return;
    }
    if (news->created) {
        release(stack);
        stack->created = news->created;
        stack->size = news->size;
        stack->site = news->site;
    }
    stack->ended = news->ended > stack->ended ? news->ended : stack->ended;
    stack->let_go = news->let_go > stack->let_go ? news->let_go : stack->let_go;
    if (stack->ended >= stack->created && stack->let_go >= stack->created)
        release(stack);
}

static void note(struct stack news)
{
    mappings_change(apply, &news, false);
}

struct creation {
    struct stack *stack;
    struct caller caller;
};

static void charge(void *pointer)
{
    const struct creation *creation = pointer;
    creation->stack->site = mappings_charge(creation->caller, creation->stack->size);
}

void thread_stacks_before_create(uint32_t record, const pthread_attr_t *attributes)
{
    if (tracker_mode() == HEAP_OFF)
        return;
    struct stack *stack = &pending[record];
    pthread_attr_t defaults;
    int state;
    void *lowest;
    size_t given_size;
    *stack = (struct stack){.created = ++events};
    pthread_attr_init(&defaults);
    attributes = attributes ? attributes : &defaults;
    pthread_attr_getstacksize(attributes, &stack->size);
    pthread_attr_getdetachstate(attributes, &state);
    pthread_attr_getstack(attributes, &lowest, &given_size);
    stack->let_go = state == PTHREAD_CREATE_DETACHED ? stack->created : 0;
    if ((uintptr_t)lowest + given_size == 0) /* or else the program has supplied the stack */
        mappings_change(charge, &(struct creation){stack, CALLER()}, true);
}

void thread_stacks_after_create(uint32_t record, bool runs)
{
    if (!tracker_has_begun() || pending[record].site == SITE_NONE)
        return;
    pending[record].thread = runs ? pthread_self() : 0;
    note(pending[record]);
    pending[record].site = SITE_NONE;
}

void thread_stacks_ending(void)
{
    note((struct stack){.thread = pthread_self(), .ended = ++events});
}

/* Each takes a thread, and up to three more words. */
#define LETTING_GO(X) \
    X(pthread_join)   \
    X(pthread_tryjoin_np) X(pthread_timedjoin_np) X(pthread_clockjoin_np) X(pthread_detach)

typedef int letting_go(pthread_t thread, long second, long third, long fourth);

static int let_go(pthread_t thread, long second, long third, long fourth, letting_go *original)
{
    uint64_t event = ++events;
    int error = original(thread, second, third, fourth);
    if (!error)
        note((struct stack){.thread = thread, .let_go = event});
    return error;
}

#define DEFINE_HOOK(symbol)                                                          \
    static letting_go *real_##symbol;                                                \
    static int hook_##symbol(pthread_t thread, long second, long third, long fourth) \
    {                                                                                \
        return let_go(thread, second, third, fourth, real_##symbol);                 \
    }
LETTING_GO(DEFINE_HOOK)

#define LIST_HOOK(symbol) {#symbol, hook_##symbol, &real_##symbol},
const struct mapping_hook thread_stacks_hooks[] = {LETTING_GO(LIST_HOOK){0}};

void thread_stacks_forget(void)
{
    stacks = NULL;
    count = capacity = 0;
    memset(pending, 0, thread_registry_size() * sizeof(*pending));
}
