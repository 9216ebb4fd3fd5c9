/* Stands in for the callgrind backend in a build without valgrind's headers. */

#include "profilers/backend.h"
#include "profilers/callgrind/callgrind.h"

const struct backend callgrind_backend = {
    .name = "callgrind",
    .left_out = "this agent was built without valgrind's headers; install valgrind, and build it "
                "again",
};

bool callgrind_under_valgrind(void)
{
    return false;
}
