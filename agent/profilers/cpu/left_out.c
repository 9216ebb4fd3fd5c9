/* Stands in for the CPU profiler in a build without gperftools. */

#include "profilers/backend.h"

const struct backend cpu_backend = {
    .name = "cpu",
    .kind = BACKEND_DEFAULT,
    .can_peek = true,
    .options = {"hz", "file"},
    .left_out = "this agent was built without gperftools; install libgoogle-perftools-dev, and "
                "build it again",
};
