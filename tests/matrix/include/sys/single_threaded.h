/* For a glibc before 2.32, which has neither this header nor the variable. */
#pragma once

static const char __libc_single_threaded __attribute__((unused)) = 0;
