/* One process of a tree that a test steers. Each connects to the socket that its argument names,
 * sends its pid, and then carries out orders. It allocates only when told to. */
#include <sched.h>
#include <signal.h>
#include <spawn.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

enum { ALLOCATE, HOLD, RELEASE, MAKE_CHILD, EXEC, EXIT, KILL, REAP, EXEC_WITHOUT_AGENT, CRASH };
enum {
    BY_FORK,
    BY_FORK_ALONE,
    BY_CLONE,
    BY_SYSCALL,
    BY_VFORK,
    BY_SPAWN,
    BY_SANDBOX,
    BY_BARE_SPAWN
};

static char **words;
static int driver = -1;
static void *volatile held;

static int obey(void *unused);

__attribute__((noinline)) static pid_t vfork_and_exec(void)
{
    pid_t child = vfork(); // NOLINT(clang-analyzer-security.insecureAPI.vfork)
    if (child == 0) {
        execv(words[0], words);
        _exit(9);
    }
    return child;
}

static void make_child(int way)
{
    _Alignas(16) char stack[16 << 10];
    pid_t child = -1;
    if (way == BY_FORK)
        child = fork();
    else if (way == BY_FORK_ALONE)
        child = _Fork();
    else if (way == BY_CLONE || way == BY_SANDBOX)
        child =
            clone(obey, stack + sizeof(stack), SIGCHLD | (way == BY_CLONE ? 0 : CLONE_FS), NULL);
    else if (way == BY_SYSCALL)
        child = syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0);
    else if (way == BY_VFORK)
        child = vfork_and_exec();
    else
        posix_spawn(&child, words[0], NULL, NULL, words, way == BY_SPAWN ? environ : NULL);
    if (child == 0)
        exit(obey(NULL));
}

static void say(int32_t number)
{
    if (write(driver, &number, sizeof(number)) != sizeof(number))
        _exit(9);
}

static void hold(size_t size)
{
    void **block = malloc(size);
    *block = held;
    held = block;
}

static void release(void)
{
    while (held) {
        void **block = held;
        held = *block;
        free(block);
    }
}

/* For the orders that end it, the value is a delay in microseconds. */
static int obey(void *unused)
{
    (void)unused;
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    strncpy(address.sun_path, words[1], sizeof(address.sun_path) - 1);
    close(driver);
    held = NULL;
    driver = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (connect(driver, &address, sizeof(address)) != 0)
        return 9;
    say(getpid());
    for (int32_t order[2]; read(driver, order, sizeof(order)) == sizeof(order); say(0)) {
        int value = order[1], status;
        if (order[0] == EXEC || order[0] == EXIT || order[0] == KILL)
            usleep(value);
        for (int i = 0; order[0] == ALLOCATE && i < value; i++) {
            void *volatile block = malloc(1);
            free(block);
        }
        if (order[0] == HOLD)
            hold(value);
        else if (order[0] == RELEASE)
            release();
        else if (order[0] == MAKE_CHILD)
            make_child(value);
        else if (order[0] == EXEC || order[0] == EXEC_WITHOUT_AGENT)
            execve(words[0], words, order[0] == EXEC ? environ : NULL);
        else if (order[0] == EXIT)
            return 0;
        else if (order[0] == KILL || order[0] == CRASH)
            kill(getpid(), order[0] == KILL ? SIGKILL : SIGSEGV);
        while (order[0] == REAP && waitpid(-1, &status, WNOHANG) > 0)
            continue;
    }
    return 0;
}

int main(int count, char **arguments)
{
    words = arguments;
    return count == 2 ? obey(NULL) : 2;
}
