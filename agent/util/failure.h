/* Errors, as the sentences that the user will read. */
#pragma once

#include <stdbool.h>

struct failure {
    char message[512];
};

/* Fills in the message and returns false. */
bool fail_with(struct failure *failure, const char *format, ...)
    __attribute__((format(printf, 2, 3)));
