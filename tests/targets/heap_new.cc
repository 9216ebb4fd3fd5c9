// Every form of operator new, and the other calls that an allocator may serve without malloc.
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <dlfcn.h>
#include <new>

#define KEPT extern "C" __attribute__((noinline, noipa))

struct alignas(64) Wide {
    char bytes[64];
};

template <class T> __attribute__((noinline, noipa)) static T *use(T *block)
{
    return block;
}

KEPT void operators()
{
    delete use(new int64_t);
    delete[] use(new char[100]);
    delete use(new (std::nothrow) int64_t);
    delete[] use(new (std::nothrow) char[20]);
    delete use(new Wide);
    delete[] use(new Wide[2]);
}

KEPT void library_calls()
{
    free(use(strdup(use("seven.."))));
    free(use(reallocarray(nullptr, 4, 8)));
    free(use(calloc(3, 8)));
}

// Blocks of 8 bytes lie closer together than any of glibc's.
KEPT void neighbours()
{
    static void *kept;
    kept = use(malloc(8));
    free(use(malloc(8)));
    use(kept);
}

KEPT void jemalloc_calls()
{
    static auto allocate = (void *(*)(size_t, int))dlsym(RTLD_DEFAULT, "mallocx");
    static auto resize = (void *(*)(void *, size_t, int))dlsym(RTLD_DEFAULT, "rallocx");
    static auto release = (void (*)(void *, size_t, int))dlsym(RTLD_DEFAULT, "sdallocx");
    if (allocate)
        release(resize(allocate(10, 0), 90, 0), 90, 0);
}

static int handled;

static void give_up()
{
    handled++;
    std::set_new_handler(nullptr);
}

int main(int argc, char **)
{
    if (argc > 1) {
        std::set_new_handler(give_up);
        try {
            operator delete(use(operator new(SIZE_MAX / 4)));
        } catch (const std::bad_alloc &) {
            handled++;
        }
    }
    for (int i = 0; i < 1000; i++) {
        operators();
        library_calls();
        neighbours();
        jemalloc_calls();
    }
    return argc > 1 && handled != 2;
}
