/* A parent and its children, one at first. The line "fork" adds a child, and "work" makes each
 * process allocate 100 blocks of 64 bytes. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum { CHILDREN_MAX = 8 };

static void *volatile block;
static int orders[CHILDREN_MAX], answers[2], children;

__attribute__((noinline)) static void hold_blocks(void)
{
    for (int i = 0; i < 100; i++)
        block = malloc(64);
}

static void await_answer(void)
{
    if (read(answers[0], &(char){0}, 1) != 1)
        exit(1);
}

static void add_child(void)
{
    int order[2];
    if (children == CHILDREN_MAX || pipe(order) != 0)
        exit(1);
    orders[children++] = order[1];
    if (fork() != 0) {
        await_answer();
        return;
    }
    while (children > 0)
        close(orders[--children]);
    while (write(answers[1], "", 1) == 1 && read(order[0], &(char){0}, 1) == 1)
        hold_blocks();
    exit(0);
}

static void work(void)
{
    hold_blocks();
    for (int i = 0; i < children && write(orders[i], "", 1) == 1; i++)
        await_answer();
}

int main(void)
{
    setvbuf(stdout, NULL, _IOLBF, 0);
    if (pipe(answers) != 0)
        return 1;
    add_child();
    puts("ready");
    for (char line[16]; fgets(line, sizeof(line), stdin);) {
        int forks = strcmp(line, "fork\n") == 0;
        (forks ? add_child : work)();
        puts(forks ? "forked" : "done");
    }
    while (children > 0)
        close(orders[--children]);
    for (int status; wait(&status) > 0;)
        if (status != 0)
            return 1;
    return 0;
}
