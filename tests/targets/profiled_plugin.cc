// A C++ library for a C program to load: it throws, catches, and uses some CPU time.
#include <ctime>
#include <stdexcept>

extern "C" void plugin_work(long milliseconds)
{
    for (clock_t end = clock() + milliseconds * (CLOCKS_PER_SEC / 1000); clock() < end;) {
        try {
            for (volatile int i = 0; i < 500000; i = i + 1)
                continue;
            throw std::runtime_error("thrown");
        } catch (const std::runtime_error &) {
            continue;
        }
    }
}
