// Allocates from every kind of stack that an unwinder can get wrong.
#include <alloca.h>
#include <climits>
#include <csetjmp>
#include <csignal>
#include <cstdlib>
#include <pthread.h>
#include <stdexcept>
#include <sys/mman.h>
#include <ucontext.h>
#include <unistd.h>

#define KEPT extern "C" __attribute__((noinline, noipa))

enum { ROUNDS = 100 };

KEPT void *use(void *block)
{
    return block;
}

KEPT void leaf()
{
    free(use(malloc(8)));
    use(nullptr);
}

KEPT void descend(int depth)
{
    depth ? descend(depth - 1) : leaf();
    use(nullptr);
}

// Their frames are alike, so only a return address far out tells their stacks apart.
#define TWIN(name)            \
    KEPT void name(int depth) \
    {                         \
        descend(depth);       \
        use(nullptr);         \
    }
TWIN(left_twin)
TWIN(right_twin)
TWIN(deep)
TWIN(too_deep)

// The two sizes add up to the same, so leaf() has one stack pointer with many frame pointers.
KEPT void variable_frames(size_t size, size_t inner_size)
{
    use(alloca(size));
    inner_size ? variable_frames(inner_size, 0) : descend(2);
    use(nullptr);
}

KEPT void realigned(size_t size)
{
    alignas(64) char aligned[64];
    use(aligned);
    use(alloca(size));
    leaf();
    use(nullptr);
}

KEPT void huge_frame()
{
    char space[1 << 20];
    use(space);
    leaf();
    use(space);
}

template <int Kind> __attribute__((noinline)) static void maze(unsigned state, int depth)
{
    static void (*const turns[])(unsigned, int) = {maze<0>, maze<1>, maze<2>, maze<3>};
    char space[Kind == 1 ? 40 : 8];
    use(space);
    if (Kind == 3)
        use(alloca(16 << (state >> 20 & 1)));
    if (state >> 24 & 1)
        leaf();
    for (unsigned turn = 0; depth > 0 && turn < 2; turn++) {
        state = state * 1103515245 + 12345;
        turns[state >> 16 & 3](state, depth - 1);
    }
    use(space);
}

KEPT void in_handler(int)
{
    leaf(); // NOLINT(bugprone-signal-handler): raise() says where it runs
    use(nullptr);
}

KEPT void signalled()
{
    raise(SIGALRM);
    use(nullptr);
}

KEPT void throwing(int depth)
{
    leaf();
    if (depth == 0)
        throw std::runtime_error("thrown");
    if (depth > 0)
        throwing(depth - 1);
    use(nullptr);
}

static jmp_buf landing;

KEPT void jumping(int depth)
{
    leaf();
    if (depth == 0)
        longjmp(landing, 1);
    if (depth > 0)
        jumping(depth - 1);
    use(nullptr);
}

KEPT void jump_and_land()
{
    if (!setjmp(landing))
        jumping(3);
}

static ucontext_t scheduler, coroutine;

KEPT void in_coroutine(int depth)
{
    descend(depth);
    swapcontext(&coroutine, &scheduler);
    descend(depth);
    use(nullptr);
}

// Each stack is unmapped after use, and the next is shorter at the top.
KEPT void run_coroutine(int round)
{
    size_t page = getpagesize(), size = (32 - round % 8) * page;
    void *stack = mmap(nullptr, 32 * page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    mprotect(stack, size, PROT_READ | PROT_WRITE);
    getcontext(&coroutine);
    coroutine.uc_stack = {stack, 0, size};
    coroutine.uc_link = &scheduler;
    makecontext(&coroutine, reinterpret_cast<void (*)()>(in_coroutine), 1, (7 - round % 8) * 16);
    swapcontext(&scheduler, &coroutine);
    leaf();
    swapcontext(&scheduler, &coroutine);
    munmap(stack, 32 * page);
}

KEPT void *on_small_stack(void *)
{
    leaf();
    realigned(16);
    use(nullptr);
    return nullptr;
}

static void run_small_thread()
{
    pthread_t thread;
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, PTHREAD_STACK_MIN);
    if (pthread_create(&thread, &attributes, on_small_stack, nullptr) != 0)
        abort();
    pthread_join(thread, nullptr);
}

int main()
{
    signal(SIGALRM, in_handler);
    for (int round = 0; round < ROUNDS; round++) {
        int twin_depth = 40 + round % 4 * 4; // on both sides of the longest unrolled proof
        left_twin(twin_depth);
        right_twin(twin_depth);
        right_twin(twin_depth);
        deep(300);
        too_deep(2000);
        variable_frames(16 + round % 4 * 16, 80 - round % 4 * 16);
        realigned(16 + round % 3 * 64);
        huge_frame();
        maze<0>(round % 10, 8);
        signalled();
        try {
            throwing(3);
        } catch (const std::exception &) {
            use(nullptr);
        }
        jump_and_land();
        run_coroutine(round);
        run_small_thread();
    }
    return 0;
}
