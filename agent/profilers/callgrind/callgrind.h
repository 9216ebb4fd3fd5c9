/* What other profilers may ask of valgrind. */
#pragma once

#include <stdbool.h>

/* Under any of its tools. Always false in a build without its headers. */
bool callgrind_under_valgrind(void);
