/* Runs a copy of a loop from anonymous memory, and lists it in a perf map as a runtime would. With
 * a number, it gives that file to this user. With "fork", a child has another name for the loop. */
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include "profiled_work.h"

extern const char __start_copied[], __stop_copied[];

__attribute__((section("copied"), used, no_stack_protector)) static void count_down(long from)
{
    for (volatile long i = from; i > 0; i--)
        continue;
}

int main(int count, char **arguments)
{
    char path[64];
    size_t size = __stop_copied - __start_copied;
    char *code =
        mmap(NULL, size, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    memcpy(code, __start_copied, size);
    __builtin___clear_cache(code, code + size);
    bool forks = count > 1 && strcmp(arguments[1], "fork") == 0, is_child = forks && fork() == 0;
    snprintf(path, sizeof(path), "/tmp/perf-%d.map", getpid());
    FILE *map = fopen(path, "w");
    fprintf(map, "%p %zx dropped\nnot a line\n10 10 elsewhere\n", code, size);
    fprintf(map, "%lx %zx %s\r\n", (unsigned long)code, size,
            is_child ? "other" : "JS:*hot <loop>.js:1");
    CHECK(fclose(map) == 0 &&
          (count == 1 || forks || chown(path, strtol(arguments[1], NULL, 10), -1) == 0));
    puts(path);
    while (cpu_milliseconds() < 100)
        ((void (*)(long))code)(1000000);
    wait(NULL);
    return 0;
}
