#include "os/syscall_number_x86_64.h"

#include <stdbool.h>
#include <stddef.h>
#include <string.h>

#include "os/readable.h"

#define MATCHES(code, bytes) (memcmp(code, bytes, sizeof(bytes) - 1) == 0)

enum { CODE_BYTES = 7, LOAD_BYTES = 5, MOVE_BYTES = 3, CALL_BYTES = 5, MOVES_MAX = 6 };
enum { NUMBER_OF_RSP = 4, NUMBER_OF_RSI = 6 };
enum { GLIBC_THREAD_IS_CANCELLED = 8 };

/* The last byte of a load from the stack is its signed offset. */
static long loaded_by(const uint8_t *load, const long *sp)
{
    uint8_t offset = load[LOAD_BYTES - 1];
    return offset <= INT8_MAX && offset % sizeof(*sp) == 0 ? sp[offset / sizeof(*sp)] : -1;
}

/* Whether it copies one 64-bit register to another, which is neither rsi nor rsp. */
static bool is_unrelated_move(const uint8_t *code)
{
    int destination = (code[0] & 1) << 3 | (code[2] & 7);
    return (code[0] & 0xfa) == 0x48 && code[1] == 0x89 && code[2] >= 0xc0 &&
           destination != NUMBER_OF_RSI && destination != NUMBER_OF_RSP;
}

/* The second argument of the call that has left `sp`, if that was loaded from the stack. */
static long second_argument(const long *sp)
{
    const uint8_t *end = (const uint8_t *)sp[0] - CALL_BYTES;
    if (*end != 0xe8) /* call */
        return -1;
    for (int moves = 0; moves <= MOVES_MAX; moves++, end -= MOVE_BYTES) {
        if (MATCHES(end - LOAD_BYTES, "\x48\x8b\x74\x24")) /* mov OFFSET(%rsp), %rsi */
            return loaded_by(end - LOAD_BYTES, sp + 1);
        if (!is_unrelated_move(end - MOVE_BYTES))
            break;
    }
    return -1;
}

/* From glibc 2.41 on, a cancellation point passes the number on the stack to one shared function.
 * That makes the call itself, or through __syscall_cancel_arch() if the thread can be cancelled. */
long syscall_number_before(uintptr_t pc, const long *sp)
{
    if (pc % SMALLEST_PAGE < CODE_BYTES)
        return -1;
    const uint8_t *code = (const uint8_t *)pc - CODE_BYTES;
    if (code[0] == 0xb8 && MATCHES(code + 3, "\0\0\x0f\x05")) /* mov $NUMBER, %eax */
        return code[1] | code[2] << 8;
    if (MATCHES(code, "\x48\x8b\x44\x24")) /* mov OFFSET(%rsp), %rax */
        return MATCHES(code + LOAD_BYTES, "\x0f\x05") ? loaded_by(code, sp) : -1;
    /* mov %r11, 8(%rsp); syscall; ret. What it stores is the address of the thread's flags. */
    if (MATCHES(code, "\x4c\x89\x5c\x24\x08\x0f\x05") && code[CODE_BYTES] == 0xc3)
        return *(const int *)sp[1] & GLIBC_THREAD_IS_CANCELLED ? -1 : second_argument(sp);
    return -1;
}
