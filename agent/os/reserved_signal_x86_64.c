#include "os/reserved_signal.h"
#include "util/compiler.h"

enum { HAS_RESTORER = 0x04000000 };

/* The unwind table says where the ucontext_t at the stack pointer holds each register, by DWARF
 * number, and begins one byte early since a return address is looked up less one. */
HIDDEN void return_from_signal(void);
__asm__(".pushsection .text\n"
        ".macro saved_at number, offset\n"
        "  .cfi_escape 0x10, \\number, 3, 0x77, (\\offset & 0x7f) | 0x80, \\offset >> 7\n"
        ".endm\n"
        ".cfi_startproc simple\n"
        ".cfi_signal_frame\n"
        ".cfi_escape 0x0f, 4, 0x77, 0xa0, 1, 0x06\n" /* the CFA is the word at sp + 160 */
        "saved_at 8, 40; saved_at 9, 48; saved_at 10, 56; saved_at 11, 64\n"
        "saved_at 12, 72; saved_at 13, 80; saved_at 14, 88; saved_at 15, 96\n"
        "saved_at 5, 104; saved_at 4, 112; saved_at 6, 120; saved_at 3, 128\n"
        "saved_at 1, 136; saved_at 0, 144; saved_at 2, 152; saved_at 7, 160\n"
        "saved_at 16, 168\n"
        "  nop\n"
        ".globl return_from_signal\n"
        ".hidden return_from_signal\n"
        "return_from_signal:\n"
        "  movq $15, %rax\n" /* rt_sigreturn */
        "  syscall\n"
        ".cfi_endproc\n"
        ".popsection");

void kernel_sigaction_complete(struct kernel_sigaction *action)
{
    action->flags |= HAS_RESTORER;
    action->restorer = return_from_signal;
}

/* glibc's thread descriptor begins with its own address, and has it again in the third word. */
bool thread_has_glibc_storage(void)
{
    uintptr_t first, third;
    __asm__("mov %%fs:0, %0; mov %%fs:16, %1" : "=r"(first), "=r"(third));
    return first && first == third;
}
