/* Holds known amounts of each kind of memory, in MiB, and dumps while it does.
 *
 *   live blocks   16 in the main arena, 40 in a thread's, 12 in one large block
 *   slack         as much again as each arena's live blocks
 *   anonymous     24
 *   stacks        4 in the thread, 2 in main
 *   untouched     a live block of 100, which is not resident
 *
 * With arguments, it runs them instead, under a seccomp filter that makes mincore() fatal, as
 * systemd's can.
 */
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <profctl.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { MIB = 1 << 20, BLOCK = 4096 };

static void *volatile kept;

static void touch(void *memory, size_t size)
{
    memset(memory, 1, size);
    __asm__ volatile("" : : "r"(memory) : "memory");
}

/* Frees every other block, so that the allocator can give nothing back. */
static void fragment(size_t live)
{
    size_t count = 2 * live / BLOCK;
    void **blocks = calloc(count, sizeof(*blocks));
    for (size_t i = 0; i < count; i++)
        touch(blocks[i] = malloc(BLOCK), BLOCK);
    for (size_t i = 0; i < count; i += 2)
        free(blocks[i]);
    kept = blocks;
}

static void *hold_and_dump(void *unused)
{
    char stack[4 * MIB];
    touch(stack, sizeof(stack));
    fragment(40 * MIB);
    if (profctl_dump("held") != 0)
        exit(1);
    return unused;
}

static void forbid_mincore(void)
{
    struct sock_filter code[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_mincore, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    struct sock_fprog program = {sizeof(code) / sizeof(code[0]), code};
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0 ||
        prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) != 0)
        exit(2);
}

int main(int argc, char **argv)
{
    prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0);
    if (argc > 1) {
        forbid_mincore();
        return execvp(argv[1], argv + 1);
    }
    char stack[2 * MIB];
    touch(stack, sizeof(stack));
    fragment(16 * MIB);
    touch(kept = malloc(12 * MIB), 12 * MIB);
    touch(mmap(NULL, 24 * MIB, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0),
          24 * MIB);
    kept = malloc(100 * MIB);
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, 8 * MIB);
    pthread_t thread;
    pthread_create(&thread, &attributes, hold_and_dump, NULL);
    return pthread_join(thread, NULL);
}
