/* Situations in which a patch could do harm. Each prints a line and waits for one where the test is
 * to act, and exits with 0 if all is well. */
#include <dlfcn.h>
#include <pthread.h>
#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { PAGE = 4096 };

int load(const void *from);
int keeps_wide_register(void);
__asm__(".text\n"
        ".type load, @function\n"
        "load: nop; mov (%rdi), %eax; nop; nop; ret\n"
        ".size load, . - load\n"
        ".type take, @function\n"
        "take: .cfi_startproc; mov %rdi, %rax; nop; nop; ret; .cfi_endproc\n"
        ".size take, . - take\n"
        "keeps_wide_register: .cfi_startproc\n"
        "vpcmpeqd %ymm9, %ymm9, %ymm9; mov $8, %edi; call take\n"
        "vpmovmskb %ymm9, %eax; vzeroupper; ret; .cfi_endproc\n");

static char *page;
static int ready[2], go_on[2];

static void wait_for_test(void)
{
    if (write(1, "\n", 1) != 1 || read(0, &(char){0}, 1) != 1)
        _exit(2);
}

static void on_fault(int signal)
{
    (void)signal;
    (void)!write(ready[1], "", 1);
    (void)!read(go_on[0], &(char){0}, 1);
}

static void *load_page(void *unused)
{
    return load(page) == 0 ? unused : page;
}

/* A thread's handler returns to the second byte of load(). */
static bool in_handler(void)
{
    pthread_t thread;
    void *result;
    page = mmap(NULL, PAGE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    signal(SIGSEGV, on_fault);
    if (pipe(ready) != 0 || pipe(go_on) != 0 || pthread_create(&thread, NULL, load_page, NULL) ||
        read(ready[0], &(char){0}, 1) != 1)
        return false;
    wait_for_test();
    mprotect(page, PAGE, PROT_READ);
    close(go_on[1]);
    return pthread_join(thread, &result) == 0 && !result;
}

/* Data takes the place of a library that was patched. */
static bool unloads(const char *path)
{
    void *library = dlopen(path, RTLD_NOW);
    uintptr_t function = (uintptr_t)dlsym(library, "apr_palloc");
    wait_for_test();
    dlclose(library);
    page = mmap((void *)(function & -(uintptr_t)PAGE), PAGE, PROT_READ | PROT_WRITE,
                MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0);
    wait_for_test();
    return memcmp(page, (char[PAGE]){0}, PAGE) == 0 && memset(page, 1, PAGE);
}

int main(int argc, char **argv)
{
    if (argc > 2 && strcmp(argv[1], "exec") == 0)
        return execvp(argv[2], argv + 2);
    if (argc > 2 && strcmp(argv[1], "unload") == 0)
        return !unloads(argv[2]);
    if (argc > 1 && strcmp(argv[1], "handler") == 0)
        return !in_handler();
    return keeps_wide_register() != -1;
}
