// A module for heap_loader. -DNAME and -DFRAME give builds with the same code addresses, but with
// other names and frame sizes.
#include <cstdlib>
#include <stdexcept>

#ifndef NAME
#define NAME plugin_a
#define FRAME 200
#endif

#define KEPT extern "C" __attribute__((noinline, noipa))

KEPT void *use(void *block)
{
    return block;
}

KEPT void NAME()
{
    char space[FRAME];
    use(space);
    free(use(malloc(32)));
    delete static_cast<int *>(use(new int));
    use(space);
}

KEPT __attribute__((constructor)) void plugin_loaded()
{
    free(use(malloc(1)));
}

KEPT int plugin_work()
{
    for (int i = 0; i < 100; i++)
        NAME();
    try {
        throw std::runtime_error("thrown");
    } catch (const std::exception &) {
        return 0;
    }
}
