/* Blocks that are lost, and blocks that are held in every way. Each function's size tells it apart.
 * With an argument, it waits for a line of input with its threads running; otherwise it exits.
 * A second one adds blocks in odd memory, and waits in a coroutine. */
#include <malloc.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <ucontext.h>
#include <unistd.h>

// NOLINTBEGIN(clang-analyzer-*, bugprone-misplaced-pointer-arithmetic-in-alloc): on purpose

#define KEPT __attribute__((noipa)) static

static void *volatile route_cache[1000], *volatile list_head, *volatile early;
static char *volatile inside;
static void *volatile guarded, *volatile vast, *volatile roomy;
static _Thread_local void *volatile thread_local_roots[16 << 10];
static pthread_barrier_t ready;
static volatile int interrupted;

KEPT void **use(void *block)
{
    return block;
}

KEPT void wipe_stack(void)
{
    char space[16 << 10];
    use(memset(space, 0, sizeof(space)));
}

KEPT void lost_plainly(void)
{
    for (size_t size = 0; size < 600000; size = size * 3 / 2 + 1)
        use(calloc(1, size));
}

KEPT void lost_cycle(void)
{
    void **first = use(calloc(1, 100)), **second = use(calloc(1, 100));
    *first = second;
    *second = first;
    use(first);
}

KEPT void lost_with_its_freed_owner(void)
{
    void **owner = use(calloc(1, 200));
    owner[10] = calloc(1, 300);
    free(use(owner));
}

KEPT void held_by_array(void)
{
    for (size_t i = 0; i < 1000; i++)
        route_cache[i] = calloc(1, i);
}

KEPT void held_by_list(void)
{
    for (int i = 0; i < 1000; i++) {
        void **link = calloc(1, 24 + i % 3 * 8);
        link[2] = list_head;
        list_head = link;
    }
}

KEPT void held_from_inside(void)
{
    inside = (char *)calloc(1, 1 << 20) + 900000;
}

KEPT void held_by_thread_local(void)
{
    thread_local_roots[0] = calloc(1, 500);
}

KEPT void held_by_mapping(void)
{
    void **mapping =
        mmap(NULL, 1 << 20, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    void **shared = mmap(NULL, 1 << 20, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    mapping[100000] = calloc(1, 600);
    shared[100000] = calloc(1, 600);
}

/* memcheck doesn't read memory without access, and would take long over a vast block. */
KEPT void held_in_odd_memory(void)
{
    enum { PAGE = 64 << 10, GUARD_INSTALL = 102 };
    void **locked = mmap(NULL, PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    *locked = calloc(1, 650);
    mprotect(locked, PAGE, PROT_NONE);
    guarded = aligned_alloc(PAGE, (size_t)3 * PAGE);
    mprotect(guarded, PAGE, PROT_NONE);
    madvise((char *)guarded + PAGE, PAGE, GUARD_INSTALL);
    vast = malloc((size_t)1 << 30);
    ((void **)vast)[100000000] = calloc(1, 650);
}

KEPT void held_by_usable_rest(void)
{
    void **owner = roomy = use(calloc(1, 1001));
    owner[malloc_usable_size(owner) / sizeof(*owner) - 1] = calloc(1, 660);
}

KEPT void held_by_early_block(void)
{
    ((void **)early)[3] = calloc(1, 700);
}

/* It runs before any library's constructor. */
static void allocate_early(void)
{
    early = calloc(1, 64);
}
__attribute__((section(".preinit_array"),
               used)) static void (*const preinit)(void) = allocate_early;

KEPT void *held_by_sleeper(void *unused)
{
    void *block = calloc(1, 800);
    struct epoll_event event;
    lost_cycle();
    wipe_stack();
    pthread_barrier_wait(&ready);
    epoll_wait(epoll_create1(0), &event, 1, -1);
    interrupted = 1;
    use(block);
    return unused;
}

/* Its children hang on a block that is nearly always in the midst of a realloc. */
KEPT void *held_by_busy_thread(void *unused)
{
    void **array = calloc(1, 900);
    array[50] = calloc(1, 900);
    pthread_barrier_wait(&ready);
    for (size_t round = 0; !interrupted; round++)
        array = realloc(use(array), 900 + round % 2 * 5000);
    return unused;
}

KEPT void *lost_by_ended_thread(void *unused)
{
    void *volatile block = calloc(1, 1100);
    use(block);
    return unused;
}

static void wait_for_line(void)
{
    interrupted |= write(1, "\n", 1) != 1 || read(0, &(char){0}, 1) != 1;
}

/* The coroutine's stack lies above this frame. */
KEPT void held_below_coroutine(ucontext_t *coroutine)
{
    ucontext_t back;
    void *volatile block = calloc(1, 1200);
    coroutine->uc_link = &back;
    makecontext(coroutine, wait_for_line, 0);
    swapcontext(&back, coroutine);
    use(block);
}

KEPT void wait_in_coroutine(void)
{
    char stack[64 << 10] = "";
    ucontext_t coroutine;
    getcontext(&coroutine);
    coroutine.uc_stack = (stack_t){.ss_sp = stack, .ss_size = sizeof(stack)};
    held_below_coroutine(&coroutine);
}

int main(int argc, char **argv)
{
    pthread_t thread;
    (void)argv;
    held_by_array();
    held_by_list();
    held_from_inside();
    held_by_thread_local();
    held_by_mapping();
    held_by_usable_rest();
    held_by_early_block();
    if (argc > 2)
        held_in_odd_memory();
    lost_plainly();
    lost_cycle();
    pthread_barrier_init(&ready, NULL, argc > 1 ? 3 : 2);
    pthread_create(&thread, NULL, held_by_sleeper, NULL);
    if (argc > 1)
        pthread_create(&thread, NULL, held_by_busy_thread, NULL);
    pthread_barrier_wait(&ready);
    pthread_create(&thread, NULL, lost_by_ended_thread, NULL);
    pthread_join(thread, NULL);
    lost_with_its_freed_owner();
    wipe_stack();
    if (argc > 1)
        (argc > 2 ? wait_in_coroutine : wait_for_line)();
    return interrupted;
}

// NOLINTEND(clang-analyzer-*, bugprone-misplaced-pointer-arithmetic-in-alloc)
