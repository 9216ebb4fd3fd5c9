// A C++ library for a C program to load: it throws, catches, and uses some CPU time.
// It reads the clock rarely, for the reason that profiled_work.h gives.
#include <ctime>
#include <stdexcept>

extern "C" void plugin_work(long milliseconds)
{
    for (clock_t end = clock() + milliseconds * (CLOCKS_PER_SEC / 1000); clock() < end;) {
        try {
            for (volatile int i = 0; i < 3000000; i = i + 1)
                continue;
            throw std::runtime_error("thrown");
        } catch (const std::runtime_error &) {
            continue;
        }
    }
}
