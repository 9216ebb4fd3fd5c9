/* Two functions that call each other, and a helper whose cost depends on its caller. Sharing costs
 * among callers in proportion gets both wrong. */
#include <profctl.h>

#define KEEP __attribute__((noinline))

static volatile unsigned sink;

KEEP static void skip(int length)
{
    for (int i = 0; i < length; i++)
        sink = sink + 1;
}

KEEP static void parse_list(int depth);

KEEP static void parse_value(int depth) /* NOLINT(misc-no-recursion) */
{
    skip(10);
    if (depth > 0)
        parse_list(depth - 1);
    sink = sink + 1;
}

KEEP static void parse_list(int depth) /* NOLINT(misc-no-recursion) */
{
    skip(1000);
    for (int i = 0; i < 2; i++)
        parse_value(depth);
    sink = sink + 1;
}

int main(void)
{
    parse_value(6);
    profctl_dump("deep");
    for (int i = 0; i < 50; i++)
        parse_list(0);
    profctl_dump("flat");
    return 0;
}
