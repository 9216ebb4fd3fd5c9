#include "attach/stub_loader.h"

#include <dlfcn.h>
#include <errno.h>
#include <string.h>
#include <sys/mman.h>

/* The mapping holds the stub, then its data, then a stack for the traced thread, whose own may be
 * nearly full. Each is a multiple of any page size. */
enum { CODE_SIZE = 1 << 16, MAPPING_SIZE = 1 << 18 };

/* What dlopen was before glibc 2.34 in a process without libdl, and the flag that it requires. */
#define OLD_DLOPEN "__libc_dlopen_mode"
#define OLD_DLOPEN_FLAG 0x80000000U

int stub_find_functions(struct stub *stub)
{
    const struct address_space *space = &stub->space;
    if (!space->libc && space->has_musl)
        return fail("process %d uses the musl C library, and the agent needs glibc", space->pid);
    if (!space->libc)
        return fail("process %d is a static binary, or doesn't use glibc; no agent can be loaded "
                    "into it",
                    space->pid);
    struct stub_args *args = &stub->data.args;
    const struct {
        const char *name;
        uint64_t *address;
    } functions[] = {
        {"__errno_location", &stub->errno_location},
        {"mmap", &stub->mmap},
        {"munmap", &args->munmap},
        {"syscall", &stub->syscall},
        {"pthread_create", &stub->pthread_create},
        {"pthread_detach", &args->pthread_detach},
        {"dlopen", &args->dlopen},
        {"dlsym", &args->dlsym},
        {"dlerror", &args->dlerror},
        {"usleep", &args->usleep},
    };
    const char *missing = NULL;
    for (size_t i = 0; i < COUNT_OF(functions); i++)
        if (!(*functions[i].address = address_space_function(space, functions[i].name)))
            missing = functions[i].name;
    if (!missing)
        return 0;
    stub->missing_library = !space->libpthread ? "libpthread.so.0"
                            : !space->libdl    ? "libdl.so.2"
                                               : NULL;
    if (stub->missing_library && stub->errno_location && address_space_function(space, OLD_DLOPEN))
        return 0;
    return fail("the C library of process %d has no %s; attach needs glibc 2.28 or later",
                space->pid, missing);
}

static int map(struct stub *stub, struct tracee *tracee, uint64_t *address, size_t size,
               int protection)
{
    uint64_t flags = MAP_PRIVATE | MAP_ANONYMOUS | (*address ? MAP_FIXED : 0);
    const uint64_t arguments[CALL_ARGUMENTS_MAX] = {*address, size, protection, flags, -1};
    if (tracee_call(tracee, stub->mmap, arguments, arch_sp(&tracee->registers), address) != 0)
        return -1;
    if (*address == (uintptr_t)MAP_FAILED)
        return fail("process %d cannot map %s memory", stub->space.pid,
                    protection & PROT_EXEC ? "executable" : "more");
    return 0;
}

static void unmap(struct stub *stub, struct tracee *tracee)
{
    const uint64_t mapping[CALL_ARGUMENTS_MAX] = {stub->data.args.base, MAPPING_SIZE};
    tracee_call(tracee, stub->data.args.munmap, mapping, arch_sp(&tracee->registers),
                &(uint64_t){0});
}

static int load_missing_library(struct stub *stub, struct tracee *tracee)
{
    const char *name = stub->missing_library;
    uint64_t *base = &stub->data.args.base, handle = 0;
    if (map(stub, tracee, base, MAPPING_SIZE, PROT_READ | PROT_WRITE) != 0)
        return -1;
    const uint64_t arguments[CALL_ARGUMENTS_MAX] = {*base, RTLD_NOW | OLD_DLOPEN_FLAG};
    if (memory_write(tracee->memory, *base, name, strlen(name) + 1) &&
        tracee_call(tracee, address_space_function(&stub->space, OLD_DLOPEN), arguments,
                    *base + MAPPING_SIZE, &handle) != 0)
        return -1;
    unmap(stub, tracee);
    return handle
               ? 0
               : fail("process %d cannot load %s, a part of its C library", stub->space.pid, name);
}

static int start_stub(struct stub *stub, struct tracee *tracee)
{
    struct stub_args *args = &stub->data.args;
    pid_t pid = stub->space.pid;
    if (map(stub, tracee, &args->base, MAPPING_SIZE, PROT_READ | PROT_WRITE) != 0 ||
        map(stub, tracee, &args->base, CODE_SIZE, PROT_READ | PROT_EXEC) != 0)
        return -1;
    stub->address = args->base + CODE_SIZE;
    args->size = MAPPING_SIZE;
    args->agent = STUB_ADDRESS(stub, agent);
    args->entry = STUB_ADDRESS(stub, entry);
    args->request = STUB_ADDRESS(stub, request);
    args->polls_left = STUB_SECONDS * 1000000 / STUB_POLL_MICROSECONDS;
    if (!memory_write(tracee->memory, args->base, stub_start, stub_end - stub_start) ||
        !memory_write(tracee->memory, stub->address, &stub->data, sizeof(stub->data)))
        return fail("cannot write to the memory of process %d: %s", pid, strerror(errno));

    const uint64_t arguments[CALL_ARGUMENTS_MAX] = {STUB_ADDRESS(stub, args.thread), 0, args->base,
                                                    stub->address};
    uint64_t error, sp = args->base + MAPPING_SIZE;
    if (tracee_call(tracee, stub->pthread_create, arguments, sp, &error) != 0)
        return -1;
    if ((int)error == 0)
        return 0;
    unmap(stub, tracee);
    return fail("process %d cannot create a thread: %s", pid, strerror((int)error));
}

int stub_start_thread(struct stub *stub, struct tracee *tracee)
{
    uint64_t location;
    int saved;
    if (tracee_call(tracee, stub->errno_location, (uint64_t[CALL_ARGUMENTS_MAX]){0},
                    arch_sp(&tracee->registers), &location) != 0)
        return -1;
    if (!memory_read(tracee->memory, location, &saved, sizeof(saved)))
        return fail("thread %d was not created by the C library", tracee->tid);
    int result =
        stub->missing_library ? load_missing_library(stub, tracee) : start_stub(stub, tracee);
    memory_write(tracee->memory, location, &saved, sizeof(saved));
    return result;
}
