/* `profctl serve` is a program of its own, profctl-serve, so that the other commands needn't load
 * an HTTP and a TLS library. Both programs have the command's description, and each defines this:
 * profctl to pass the call on, and profctl-serve to carry it out. */
#pragma once

#include "cmd/command.h"

struct serve_options {
    const char *address;
    double port;
};
extern struct serve_options serve_options;

int serve_run(const struct call *call);
