/* Steps for a program's first milliseconds. It imports no function of the loader's, and none that
 * runs a program, so that the agent postpones all that it can. SYSCALL adds syscall(). */
#include <fcntl.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#include "host_steps.h"

static void move_own_file(const char *path)
{
    CHECK(rename(program, path) == 0);
}

/* Leaves room for malloc's first heap, but not for a table of the agent's. */
static void limit_mappings(const char *unused)
{
    (void)unused;
    char pages[64] = "";
    CHECK(read(open("/proc/self/statm", O_RDONLY), pages, sizeof(pages) - 1) > 0);
    rlim_t size = number(pages) * getpagesize() + (256 << 10);
    CHECK(setrlimit(RLIMIT_AS, &(struct rlimit){size, RLIM_INFINITY}) == 0);
}

static void allow_mappings(const char *unused)
{
    (void)unused;
    CHECK(setrlimit(RLIMIT_AS, &(struct rlimit){RLIM_INFINITY, RLIM_INFINITY}) == 0);
}

#ifdef SYSCALL
static void change_root(const char *path)
{
    CHECK(syscall(SYS_chroot, path) == 0 && chdir("/") == 0);
}

/* Runs a child that takes the next step, and waits for it. */
static void run_child(const char *unused)
{
    char *words[] = {program, *next_step++, NULL};
    // NOLINTBEGIN(clang-analyzer-security.insecureAPI.vfork,clang-analyzer-unix.Vfork)
    if (vfork() == 0) {
        syscall(SYS_execve, program, words, environ);
        _exit(9);
    }
    await_children(unused);
    // NOLINTEND(clang-analyzer-security.insecureAPI.vfork,clang-analyzer-unix.Vfork)
}
#endif

int main(int count, char **arguments)
{
    static const struct step steps[] = {
        {"move", move_own_file},
        {"limit", limit_mappings},
        {"unlimit", allow_mappings},
#ifdef SYSCALL
        {"chroot", change_root},
        {"run", run_child},
#endif
        {NULL, NULL},
    };
    (void)count;
    return take_steps(arguments, steps);
}
