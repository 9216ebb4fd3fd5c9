#pragma once

#if defined(__x86_64__)
#include "util/arch_x86_64.h"
#elif defined(__aarch64__)
#include "util/arch_aarch64.h"
#endif
