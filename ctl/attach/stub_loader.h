/* Copying the stub into a process, and starting a thread for it. */
#pragma once

#include <limits.h>

#include "attach/address_space.h"
#include "attach/file_supply.h"
#include "attach/stub.h"
#include "late.h"

/* How long the client waits for the stub, and the stub for the client. */
enum { STUB_SECONDS = 10 };

/* Lies beside the stub in the process. */
struct stub_data {
    struct stub_args args;
    struct late_request request;
    char agent[PATH_MAX];
    char entry[sizeof(LATE_ENTRY)];
    struct supply_buffer buffer;
};

struct stub {
    struct address_space space;
    uint64_t errno_location, mmap, syscall, pthread_create;
    const char *missing_library; /* a part of an old glibc that the process has not loaded */
    struct stub_data data;
    uint64_t address; /* of the data in the process */
};

#define STUB_ADDRESS(stub, member) ((stub)->address + offsetof(struct stub_data, member))

int stub_find_functions(struct stub *stub);

/* With a missing_library it only loads that, and the caller must read the address space again. */
int stub_start_thread(struct stub *stub, struct tracee *tracee);
