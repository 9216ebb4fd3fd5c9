/* A C program that opens, uses and closes each module in turn.
 * Usage: heap_loader local|deep|deep-and-wait MODULE... */
#include <dlfcn.h>
#include <stdio.h>
#include <string.h>

int main(int argc, char **argv)
{
    for (int i = 2; i < argc; i++) {
        void *module = dlopen(argv[i], argv[1][0] == 'd' ? RTLD_NOW | RTLD_DEEPBIND : RTLD_LAZY);
        int (*work)(void) = module ? (int (*)(void))dlsym(module, "plugin_work") : NULL;
        if (strstr(argv[1], "wait") && (puts("") < 0 || fflush(stdout) || getchar() < 0))
            return 1;
        if (!work || work() != 0 || dlclose(module) != 0)
            return 1;
    }
    return 0;
}
