/* Ways in which a program can get in the heap tracker's way. The argument names one. */
#include <dlfcn.h>
#include <malloc.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/time.h>
#include <ucontext.h>
#include <unistd.h>

#define KEPT __attribute__((noipa)) static

enum { STACK_BYTES = 64 << 10, PAINT = 0xa5 };

KEPT void *use(void *block)
{
    return block;
}

/* Each value of `path` has a stack of its own. */
KEPT void *branch(unsigned path, void *(*leaf)(void))
{
    if (path < 2)
        return use(leaf());
    if (path % 2)
        return use(branch(path / 2, leaf));
    void *block = use(branch(path / 2, leaf));
    return use(block);
}

KEPT void *small_block(void)
{
    return use(malloc(2000));
}

static char *lowest_frame;

KEPT char *stack_pointer(void)
{
    return __builtin_dwarf_cfa();
}

KEPT void *every_call(void)
{
    void *block = NULL;
    lowest_frame = stack_pointer();
    free(use(realloc(use(realloc(use(malloc(10)), 3000)), 200000)));
    free(use(calloc(1, 100)));
    free(use(memalign(64, 100)));
    return posix_memalign(&block, 64, 100) == 0 ? block : NULL;
}

KEPT void many_stacks(void)
{
    for (unsigned path = 4096; path < 8192; path++)
        free(branch(path, every_call));
    _Alignas(64) char realigned[64];
    use(realigned);
    free(branch(4096, every_call));
}

/* Prints how deep the allocator's calls go, in a thread that has made none before. */
static void *measure_stack(void *unused)
{
    static char stack[STACK_BYTES];
    static ucontext_t here, there;
    memset(stack, PAINT, sizeof(stack));
    getcontext(&there);
    there.uc_stack = (stack_t){stack, 0, sizeof(stack)};
    there.uc_link = &here;
    makecontext(&there, many_stacks, 0);
    swapcontext(&here, &there);
    char *deepest = stack;
    while (*deepest == (char)PAINT)
        deepest++;
    printf("%td\n", lowest_frame - deepest);
    return unused;
}

static sigjmp_buf landing;
static volatile int jumps, strays;

/* Like a garbage collector's, this handler expects to be on the thread's stack. */
static void jump_away(int signal)
{
    strays += (size_t)((char *)lowest_frame - (char *)&signal) > 1 << 20;
    siglongjmp(landing, 1);
}

KEPT void *after_jumps(void *unused)
{
    for (int i = 0; i < 1000; i++)
        use(malloc(1000));
    return unused;
}

static void jump_out_of_hooks(void)
{
    static unsigned path;
    pthread_t thread;
    lowest_frame = __builtin_frame_address(0);
    signal(SIGALRM, jump_away);
    sigsetjmp(landing, 1);
    if (++jumps < 300) {
        setitimer(ITIMER_REAL, &(struct itimerval){.it_value = {0, 20 + jumps}}, NULL);
        for (;;)
            free(branch(path++, small_block));
    }
    after_jumps(NULL);
    pthread_create(&thread, NULL, after_jumps, NULL);
    pthread_join(thread, NULL);
    exit(strays);
}

/* For each line of input, allocates from stacks and generated code that were never seen before. */
static void ever_new_stacks(void)
{
    enum { ROUND = 4000, CODE_BYTES = 32 };
#if defined(__x86_64__)
    static const unsigned char call[] = {0x55, 0x48, 0x89, 0xe5, 0xff, 0xd7, 0xc9, 0xc3};
#else
    static const unsigned call[] = {0xa9bf7bfd, 0x910003fd, 0xd63f0000, 0xa8c17bfd, 0xd65f03c0};
#endif
    char *code = mmap(NULL, 1 << 28, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), line[2];
    for (unsigned path = 1 << 20; write(1, "\n", 1) == 1 && read(0, line, 1) == 1;
         code += 1 << 20) {
        mprotect(code, 1 << 20, PROT_READ | PROT_WRITE | PROT_EXEC);
        for (char *at = code + CODE_BYTES; at < code + ROUND * CODE_BYTES; at += CODE_BYTES) {
            __builtin___clear_cache(memcpy(at, call, sizeof(call)), at + CODE_BYTES);
            free(((void *(*)(void *(*)(void)))at)(small_block));
            free(branch(path++, small_block));
        }
        branch(path++, small_block);
        madvise(code, 1 << 20, MADV_DONTNEED);
    }
}

KEPT void spike(void)
{
    free(use(malloc(64 << 20)));
}

static void *open_and_close(void *path)
{
    for (int i = 0; i < 300; i++) {
        void *library = dlopen(path, RTLD_NOW);
        ((int (*)(void))dlsym(library, "plugin_work"))();
        dlclose(library);
    }
    return NULL;
}

int main(int argc, char **argv)
{
    pthread_t thread;
    if (argc == 4) {
        pthread_create(&thread, NULL, open_and_close, argv[2]);
        open_and_close(argv[3]);
        pthread_join(thread, NULL);
    } else if (strcmp(argv[1], "stack") == 0) {
        pthread_create(&thread, NULL, measure_stack, NULL);
        pthread_join(thread, NULL);
    } else if (strcmp(argv[1], "jump") == 0) {
        jump_out_of_hooks();
    } else if (strcmp(argv[1], "new-stacks") == 0) {
        ever_new_stacks();
    } else {
        for (int i = 0; i < 100; i++) {
            spike();
            usleep(11000 + i * 37 % 1000);
        }
    }
    return 0;
}
