#include "os/stand_ins.h"

#include <errno.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "os/next.h"

static int own_close_range(unsigned first, unsigned last, int flags)
{
    return (int)NEXT(syscall)(SYS_close_range, first, last, flags);
}

static void own_closefrom(int first)
{
    if (own_close_range(first, ~0U, 0) != 0)
        for (int end = getdtablesize(); first < end; first++)
            NEXT(syscall)(SYS_close, first);
}

static int own_execveat(int folder, const char *path, char *const arguments[],
                        char *const environment[], int flags)
{
    return (int)NEXT(syscall)(SYS_execveat, folder, path, arguments, environment, flags);
}

static int own_fstat(int fd, void *file)
{
    return (int)NEXT(syscall)(SYS_fstat, fd, file);
}

static int own_fstatat(int folder, const char *path, void *file, int flags)
{
    return (int)NEXT(syscall)(SYS_newfstatat, folder, path, file, flags);
}

static int fail_as_missing(void)
{
    errno = ENOSYS;
    return -1;
}

void *stand_in_for(const char *symbol)
{
    static const struct {
        const char *symbol;
        void *function;
    } stand_ins[] = {
        {"close_range", own_close_range}, {"closefrom", own_closefrom},
        {"execveat", own_execveat},       {"fstat", own_fstat},
        {"fstat64", own_fstat},           {"fstatat", own_fstatat},
        {"fstatat64", own_fstatat},
    };
    for (size_t i = 0; i < COUNT_OF(stand_ins); i++)
        if (strcmp(symbol, stand_ins[i].symbol) == 0)
            return stand_ins[i].function;
    return fail_as_missing;
}
