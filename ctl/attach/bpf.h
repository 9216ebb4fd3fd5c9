/* Running a seccomp filter on a system call whose arguments are only partly known. */
#pragma once

#include <linux/filter.h>
#include <stddef.h>
#include <stdint.h>

enum { OUTCOME_ALLOWED = 1, OUTCOME_ERROR = 2, OUTCOME_FATAL = 4 };

struct bpf_call {
    uint32_t architecture; /* AUDIT_ARCH_... */
    int number;
    unsigned known; /* a bit for each of the arguments */
    uint64_t arguments[6];
};

/* The set of outcomes over all values of what is not known. A filter that can't be followed counts
 * as fatal. */
unsigned bpf_outcomes(const struct sock_filter *filter, size_t length, const struct bpf_call *call);
