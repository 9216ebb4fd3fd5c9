/* Allocates below generated code, which keeps a frame pointer and has no unwind tables. */
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#define KEPT __attribute__((noipa))

/* Makes a frame, and calls its argument. */
#if defined(__x86_64__)
static const unsigned char caller[] = {0x55, 0x48, 0x89, 0xe5, 0x50, 0x50, 0xff, 0xd7, 0xc9, 0xc3};
#else
static const unsigned caller[] = {0xa9be7bfd, 0x910003fd, 0xd63f0000, 0xa8c27bfd, 0xd65f03c0};
#endif

static void (*generated)(void (*callee)(void));
static void *volatile block;

KEPT void called_back(void)
{
    block = malloc(8);
    free(block);
}

KEPT void enters_generated_code(void)
{
    generated(called_back);
    block = NULL;
}

int main(void)
{
    char *code =
        mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    memcpy(code + 16, caller, sizeof(caller));
    __builtin___clear_cache(code, code + 4096);
    generated = (void (*)(void (*)(void)))(code + 16);
    for (int i = 0; i < 100; i++)
        enters_generated_code();
    return 0;
}
