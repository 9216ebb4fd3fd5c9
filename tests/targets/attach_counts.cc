// Allocates known amounts in every way that a call can be bound, one line of input at a time:
//   work      allocate, also through a library that only this program's RUNPATH leads to
//   where     print the libraries that hold malloc, as a pointer and as dlsym has it
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <dlfcn.h>

#define NOINLINE extern "C" __attribute__((noinline))

static void *volatile block;
static void *(*volatile allocate)(size_t) = malloc;
static void *early[100];

NOINLINE void direct()
{
    for (int i = 0; i < 1000; i++) {
        block = malloc(100);
        free(block);
    }
}

NOINLINE void through_pointer()
{
    for (int i = 0; i < 200; i++)
        block = allocate(20);
}

NOINLINE void never_called_before()
{
    block = aligned_alloc(64, 640);
    free(block);
}

NOINLINE void with_new()
{
    for (int i = 0; i < 50; i++) {
        block = new long[5];
        delete[] static_cast<long *>(block);
    }
}

NOINLINE void inside_libc()
{
    for (int i = 0; i < 40; i++) {
        block = strdup("nine long");
        free(block);
    }
}

NOINLINE void with_early_blocks()
{
    for (int i = 0; i < 100; i++) {
        if (i % 2)
            early[i] = realloc(early[i], 5000);
        free(early[i]);
        early[i] = nullptr;
    }
}

NOINLINE void with_plugin()
{
    void *plugin = dlopen("attach_plugin", RTLD_NOW);
    if (!plugin)
        abort();
    reinterpret_cast<void (*)()>(dlsym(plugin, "plugin_work"))();
    dlclose(plugin);
}

static const char *library_of(void *function)
{
    Dl_info found;
    return dladdr(function, &found) ? basename(found.dli_fname) : "?";
}

int main()
{
    for (void *&each : early)
        each = malloc(50);
    // The loader allocates its two tables of objects on the first two loads.
    with_plugin();
    with_plugin();
    with_new();
    // Or the first read would allocate it, perhaps after the profiler has started.
    static char input[BUFSIZ];
    setvbuf(stdin, input, _IOFBF, sizeof(input));
    puts("ready");
    fflush(stdout);
    for (char line[32]; fgets(line, sizeof(line), stdin); fflush(stdout)) {
        if (strcmp(line, "where\n") == 0) {
            printf("%s %s\n", library_of(reinterpret_cast<void *>(allocate)),
                   library_of(dlsym(RTLD_DEFAULT, "malloc")));
            continue;
        }
        direct();
        through_pointer();
        never_called_before();
        with_new();
        inside_libc();
        with_early_blocks();
        with_plugin();
        puts("done");
    }
    return 0;
}
