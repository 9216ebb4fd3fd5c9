/* Timing the locks that reach the kernel through syscall(), as Rust's do. */
#pragma once

#include "unwind/caller.h"

long futex_hook(const long words[6], struct caller caller);
