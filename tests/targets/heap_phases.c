/* Allocates on command, so that a test knows what each phase holds. It reads lines of a verb and a
 * number, and answers each with an empty line. */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define KEPT __attribute__((noinline, noipa)) static

static void **held;

KEPT void *use(void *block)
{
    return block;
}

KEPT void hold(void)
{
    void **link = use(malloc(1000));
    *link = held;
    held = link;
}

KEPT void release(void)
{
    void **link = held;
    held = link ? *link : NULL;
    free(link);
}

KEPT void spike(long bytes)
{
    free(use(malloc(bytes)));
}

KEPT void mixed_sizes(long i)
{
    free(use(malloc(i % 64 ? 16 : 100000)));
}

static size_t read_line(char *line, size_t size)
{
    size_t length = 0;
    while (length + 1 < size && read(0, &line[length], 1) == 1 && line[length] != '\n')
        length++;
    line[length] = '\0';
    return length;
}

int main(void)
{
    char line[64] = "";
    while (write(1, "\n", 1) == 1 && read_line(line, sizeof(line))) {
        long number = strtol(line + strcspn(line, " "), NULL, 10);
        if (line[0] == 's')
            spike(number);
        for (long i = 0; line[0] != 's' && i < number; i++) {
            if (line[0] == 'h')
                hold();
            else if (line[0] == 'r')
                release();
            else
                mixed_sizes(i);
        }
    }
    return 0;
}
