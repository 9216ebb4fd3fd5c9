// Allocates from an inlined function, a lambda and a library that is unloaded before the dump.
// Built with -DPLUGIN, it is that library.
#include <dlfcn.h>

#include <cstdlib>
#include <vector>

#ifndef CALLER
#define CALLER first_build
#endif

static void *volatile kept;

#ifdef PLUGIN
extern "C" void plugin_work()
{
    for (int i = 0; i < 7; i++)
        kept = malloc(1);
}
#else
namespace shop
{
namespace
{
struct Cart {
    __attribute__((always_inline)) void add(unsigned long count, const char *) const
    {
        for (; count > 0; count--)
            kept = malloc(8);
    }
};
} // namespace

template <typename Item> __attribute__((noinline)) int CALLER(Item item)
{
    Cart().add(5, "");
    std::vector<Item> items;
    for (int i = 0; i < 4; i++) {
        items.push_back(item);
        kept = items.data();
    }
    return (int)items.size();
}
} // namespace shop

int main(int argc, char **argv)
{
    auto later = [&]() __attribute__((noinline))
    {
        kept = malloc(argc);
    };
    later();
    if (void *plugin = argc > 1 ? dlopen(argv[1], RTLD_NOW) : nullptr) {
        ((void (*)())dlsym(plugin, "plugin_work"))();
        dlclose(plugin);
    }
    return shop::CALLER(argc) - 4;
}
#endif
