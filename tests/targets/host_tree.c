/* Steps that start, replace, confine and end processes. */
#include <fcntl.h>
#include <grp.h>
#include <link.h>
#include <linux/capability.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <spawn.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "host_steps.h"

enum { NOBODY = 65534 };

static void leave(const char *how)
{
    if (is(how, "_exit"))
        _exit(0);
    if (is(how, "_Exit"))
        _Exit(0);
    if (is(how, "quick_exit"))
        quick_exit(0);
    if (is(how, "syscall"))
        syscall(SYS_exit_group, 0);
    exit(0);
}

static void *leave_from_thread(void *how)
{
    leave(how);
    return NULL;
}

static void leave_on_small_stack(const char *how)
{
    pthread_t thread;
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    CHECK(pthread_attr_setstacksize(&attributes, PTHREAD_STACK_MIN) == 0);
    CHECK(pthread_create(&thread, &attributes, leave_from_thread, (void *)how) == 0);
    pthread_join(thread, NULL);
}

/* The new image takes the remaining steps; the list forms pass on two. */
static void replace(const char *how)
{
    char **words = next_step - 1;
    words[0] = program;
    if (is(how, "execv"))
        execv(program, words);
    if (is(how, "execve"))
        execve(program, words, environ);
    if (is(how, "execvp"))
        execvp(program, words);
    if (is(how, "execvpe"))
        execvpe(program, words, environ);
    if (is(how, "execl"))
        execl(program, program, words[1], words[2], NULL);
    if (is(how, "execlp"))
        execlp(program, program, words[1], words[2], NULL);
    if (is(how, "execle"))
        execle(program, program, words[1], words[2], NULL, environ);
    if (is(how, "fexecve"))
        fexecve(open(program, O_RDONLY | O_CLOEXEC), words, environ);
    if (is(how, "execveat"))
        execveat(AT_FDCWD, program, words, environ, 0);
    if (is(how, "syscall"))
        syscall(SYS_execve, program, words, environ);
    CHECK(0);
}

static void fail_to_replace(const char *path)
{
    int expected = access(path, F_OK) == 0 ? EACCES : ENOENT;
    CHECK(execl(path, path, NULL) == -1 && errno == expected);
}

/* Runs a child that takes the next step, and waits for it. */
static void run_child(const char *how)
{
    char *words[] = {program, *next_step++, NULL}, command[1024];
    snprintf(command, sizeof(command), "'%s' %s", words[0], words[1]);
    pid_t child;
    if (is(how, "system"))
        CHECK(system(command) == 0);
    if (is(how, "popen"))
        CHECK(pclose(popen(command, "r")) == 0);
    if (is(how, "posix_spawn"))
        CHECK(posix_spawn(&child, program, NULL, NULL, words, environ) == 0);
    // NOLINTBEGIN(clang-analyzer-security.insecureAPI.vfork,clang-analyzer-unix.Vfork): as CPython
    if (is(how, "vfork") && vfork() == 0) {
        signal(SIGUSR1, SIG_DFL);
        closefrom(3);
        execv(program, words);
        _exit(9);
    }
    if (is(how, "vfork-exit") && vfork() == 0)
        _exit(0);
    if (is(how, "_Fork") && _Fork() == 0)
        exit(0);
    await_children(NULL);
    // NOLINTEND(clang-analyzer-security.insecureAPI.vfork,clang-analyzer-unix.Vfork)
}

static int stay_in_loader(struct dl_phdr_info *object, size_t size, void *inside)
{
    (void)object, (void)size;
    sem_post(inside);
    for (;;)
        pause();
    return 0;
}

static void *walk_libraries(void *inside)
{
    dl_iterate_phdr(stay_in_loader, inside);
    return NULL;
}

/* Leaves a thread holding the lock on the loader's list, as one that unwinds a stack does. */
static void occupy_loader(const char *unused)
{
    (void)unused;
    static sem_t inside;
    pthread_t thread;
    sem_init(&inside, 0, 0);
    CHECK(pthread_create(&thread, NULL, walk_libraries, &inside) == 0);
    while (sem_wait(&inside) != 0)
        continue;
}

static void fork_beside_threads(const char *count)
{
    pthread_t thread;
    for (int i = 0; i < 2; i++)
        CHECK(pthread_create(&thread, NULL, churn, NULL) == 0);
    for (long i = number(count); i > 0; i--) {
        if (fork() == 0) {
            allocate("1000");
            _exit(0);
        }
        await_children(NULL);
    }
}

static _Atomic int calm;

static void *fork_until_calm(void *unused)
{
    for (int round = 0, status; !calm; round++) {
        pid_t child = fork();
        if (child == 0 && round % 2)
            execl(program, program, "alloc=10", NULL);
        if (child == 0)
            _exit(round % 2);
        CHECK(waitpid(child, &status, 0) == child && status == 0);
    }
    return unused;
}

static void *confine_until_calm(void *unused)
{
    for (int round = 0; !calm; round++) {
        int high = 928 + round % 16;
        CHECK(setegid(getegid()) == 0);
        CHECK(dup2(STDIN_FILENO, high) == high && close(high) == 0);
        allocate("1000");
    }
    return unused;
}

/* Forks, execs, changes ids and takes the agent's numbers, all at once, until there is input. */
static void do_everything(const char *unused)
{
    void *(*const routines[])(void *) = {fork_until_calm, fork_until_calm, confine_until_calm};
    pthread_t threads[3];
    for (int i = 0; i < 3; i++)
        CHECK(pthread_create(&threads[i], NULL, routines[i], NULL) == 0);
    await_input(unused);
    calm = 1;
    for (int i = 0; i < 3; i++)
        pthread_join(threads[i], NULL);
}

static void become_daemon(const char *unused)
{
    (void)unused;
    CHECK(daemon(0, 1) == 0);
    umask(0);
}

static void forget_environment(const char *unused)
{
    (void)unused;
    for (char **variable = environ; *variable; variable++)
        memset(*variable, 'x', strlen(*variable));
    clearenv();
}

static void change_folder(const char *path)
{
    CHECK(chdir(path) == 0);
}

static void change_root(const char *path)
{
    CHECK(chroot(path) == 0 && chdir("/") == 0);
}

static void drop_root(const char *unused)
{
    (void)unused;
    CHECK(setgid(NOBODY) == 0 && setgroups(0, NULL) == 0 && setuid(NOBODY) == 0);
}

static void set_effective_user(const char *user)
{
    CHECK(seteuid(number(user)) == 0);
}

/* As setpriv and ntpd do. Capabilities belong to one thread, while glibc sets ids in all. */
static void drop_root_keeping_capabilities(const char *unused)
{
    (void)unused;
    int capset(cap_user_header_t header, cap_user_data_t sets);
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct sets[2] = {
        {.effective = 1 << CAP_SETGID, .permitted = 1 << CAP_SETGID}};
    CHECK(prctl(PR_SET_KEEPCAPS, 1L) == 0 && setuid(NOBODY) == 0);
    CHECK(capset(&header, sets) == 0);
    CHECK(setgid(NOBODY) == 0);
}

/* As dnsmasq does before it changes its user. */
static void keep_only_setuid(const char *unused)
{
    (void)unused;
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct sets[2] = {
        {.effective = 1 << CAP_SETUID, .permitted = 1 << CAP_SETUID}};
    CHECK(syscall(SYS_capset, &header, sets) == 0);
}

static void enter_namespace(const char *how)
{
    /* CLONE_THREAD changes nothing, and is refused unless the process has one thread. */
    for (int i = 0; is(how, "alone") && i < 50; i++)
        CHECK(unshare(CLONE_THREAD) == 0 && syscall(SYS_unshare, CLONE_THREAD) == 0);
    if (is(how, "user"))
        CHECK(unshare(CLONE_NEWUSER) == 0);
    if (is(how, "pid"))
        CHECK(unshare(CLONE_NEWPID) == 0);
    if (is(how, "setns"))
        CHECK(setns(open("/proc/self/ns/mnt", O_RDONLY), CLONE_NEWNS) == 0);
}

/* Anything but write and exit_group now kills the process. */
static void enter_sandbox(const char *unused)
{
    (void)unused;
    struct sock_filter rules[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_write, 2, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_exit_group, 1, 0),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    struct sock_fprog filter = {sizeof(rules) / sizeof(rules[0]), rules};
    CHECK(prctl(PR_SET_NO_NEW_PRIVS, 1L, 0L, 0L, 0L) == 0);
    CHECK(prctl(PR_SET_SECCOMP, (long)SECCOMP_MODE_FILTER, &filter) == 0);
    for (volatile long i = 0; i < 50000000; i++)
        continue;
}

int main(int count, char **arguments)
{
    static const struct step steps[] = {
        {"exit", leave},
        {"small-stack", leave_on_small_stack},
        {"exec", replace},
        {"bad-exec", fail_to_replace},
        {"run", run_child},
        {"busy-forks", fork_beside_threads},
        {"occupy-loader", occupy_loader},
        {"everything", do_everything},
        {"daemon", become_daemon},
        {"clearenv", forget_environment},
        {"chdir", change_folder},
        {"chroot", change_root},
        {"drop", drop_root},
        {"seteuid", set_effective_user},
        {"keepcaps", drop_root_keeping_capabilities},
        {"only-setuid", keep_only_setuid},
        {"namespace", enter_namespace},
        {"seccomp", enter_sandbox},
        {NULL, NULL},
    };
    (void)count;
    return take_steps(arguments, steps);
}
