/* Spends half a second inside libunwind, as a program that logs its own stacks does. */
#define UNW_LOCAL_ONLY
#include <libunwind.h>
#include <time.h>

__attribute__((noinline, noipa)) static int count_frames(void)
{
    unw_context_t context;
    unw_cursor_t cursor;
    int count = 0;
    unw_getcontext(&context);
    for (unw_init_local(&cursor, &context); unw_step(&cursor) > 0;)
        count++;
    return count;
}

int main(void)
{
    while (clock() < CLOCKS_PER_SEC / 2)
        for (int i = 0; i < 100; i++)
            if (count_frames() < 2)
                return 1;
    return 0;
}
