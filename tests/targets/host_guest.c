/* Steps that look for traces of the agent's thread, keep the loader busy, or drop privileges. */
#include <dlfcn.h>
#include <fcntl.h>
#include <glob.h>
#include <grp.h>
#include <link.h>
#include <linux/capability.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <semaphore.h>
#include <sys/eventfd.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/single_threaded.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "host_steps.h"

enum { NOBODY = 65534 };

#ifdef OWN_FUNCTIONS
/* The program's own definitions, which only its one thread may call. */
#define OWN(type, name, parameters, arguments)        \
    type name parameters                              \
    {                                                 \
        static type(*next) parameters;                \
        if (gettid() != getpid())                     \
            _exit(8);                                 \
        next = next ? next : dlsym(RTLD_NEXT, #name); \
        return next arguments;                        \
    }
OWN(void *, malloc, (size_t size), (size))
OWN(void *, realloc, (void *block, size_t size), (block, size))
OWN(ssize_t, write, (int fd, const void *bytes, size_t count), (fd, bytes, count))
OWN(int, close, (int fd), (fd))
OWN(int, clock_gettime, (clockid_t clock, struct timespec *time), (clock, time))
OWN(int, sigaction, (int signal, const struct sigaction *action, struct sigaction *old),
    (signal, action, old))

size_t confstr(int name, char *buffer, size_t size)
{
    (void)name, (void)buffer, (void)size;
    return 0;
}
#endif

static void check_single_threaded(const char *unused)
{
    (void)unused;
    CHECK(__libc_single_threaded);
}

/* As Chromium's zygote does. */
static void check_task_links(const char *unused)
{
    (void)unused;
    struct stat tasks;
    CHECK(fstatat(open("/proc", O_RDONLY), "self/task/", &tasks, 0) == 0 && tasks.st_nlink == 3);
}

static sem_t inside;

static int stay(struct dl_phdr_info *object, size_t size, void *unused)
{
    (void)object, (void)size, (void)unused;
    sem_post(&inside);
    for (;;)
        pause();
    return 0;
}

static void *hold_list_lock(void *unused)
{
    dl_iterate_phdr(stay, unused);
    return NULL;
}

/* The constructor and the destructor of host_plugin.c call this. */
static const char *stays_in;
void plugin_at(const char *moment)
{
    if (stays_in && is(moment, stays_in))
        stay(NULL, 0, NULL);
}

static void *load_and_close(void *unused)
{
    dlclose(dlopen(getenv("PLUGIN"), RTLD_NOW));
    return unused;
}

/* Leaves a thread inside the loader for ever: in its "list", a "constructor" or a "destructor". */
static void occupy_loader(const char *where)
{
    pthread_t thread;
    sem_init(&inside, 0, 0);
    stays_in = where;
    CHECK(pthread_create(&thread, NULL, is(where, "list") ? hold_list_lock : load_and_close,
                         NULL) == 0);
    while (sem_wait(&inside) != 0)
        continue;
}

/* Past every hook. */
static long raw_call(long number, long a, long b, long c)
{
    long (*own)(long, ...) = dlsym(dlopen("libc.so.6", RTLD_NOW), "syscall");
    return own(number, a, b, c);
}

static void drop_root(const char *route)
{
    void *libc = dlopen("libc.so.6", RTLD_NOW);
    if (is(route, "dlsym")) {
        CHECK(((int (*)(size_t, void *))dlsym(libc, "setgroups"))(0, NULL) == 0);
        CHECK(((int (*)(gid_t))dlsym(libc, "setgid"))(NOBODY) == 0);
        CHECK(((int (*)(uid_t))dlsym(libc, "setuid"))(NOBODY) == 0);
    } else if (is(route, "deepbind")) {
        void *plugin = dlopen(getenv("PLUGIN"), RTLD_LAZY | RTLD_DEEPBIND);
        CHECK(((int (*)(uid_t))dlsym(plugin, "plugin_become"))(NOBODY) == 0);
    } else if (is(route, "syscall")) {
        CHECK(syscall(SYS_setgroups, 0L, NULL) == 0 && syscall(SYS_setgid, NOBODY) == 0);
        CHECK(syscall(SYS_setresuid, NOBODY, NOBODY, NOBODY) == 0);
    } else if (is(route, "bounding")) {
        CHECK(prctl(PR_CAPBSET_DROP, (long)CAP_NET_RAW) == 0);
        CHECK(prctl(PR_SET_NO_NEW_PRIVS, 1L, 0L, 0L, 0L) == 0);
    } else if (is(route, "raw-capabilities")) {
        struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
        CHECK(raw_call(SYS_capset, (long)&header, (long)(struct __user_cap_data_struct[2]){0}, 0) ==
              0);
    } else {
        CHECK(raw_call(SYS_setgroups, 1, (long)&(gid_t){7}, 0) == 0);
        CHECK(raw_call(SYS_setgid, NOBODY, 0, 0) == 0 && raw_call(SYS_setuid, NOBODY, 0, 0) == 0);
    }
}

static int other_thread_sleeps(void)
{
    glob_t files;
    char state = 0;
    CHECK(glob("/proc/self/task/*/stat", 0, NULL, &files) == 0);
    for (size_t i = 0; i < files.gl_pathc && state != 'S'; i++) {
        FILE *file = fopen(files.gl_pathv[i], "r");
        CHECK(fscanf(file, "%*d %*s %c", &state) == 1 && fclose(file) == 0);
    }
    globfree(&files);
    return state == 'S';
}

/* The filter is for all threads, and kills for a call that the agent's makes as it sets itself up.
 */
static void enter_sandbox_unseen(const char *unused)
{
    (void)unused;
    struct sock_filter rules[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_capget, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    struct sock_fprog filter = {sizeof(rules) / sizeof(rules[0]), rules};
    while (!other_thread_sleeps())
        usleep(100);
    CHECK(raw_call(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_TSYNC,
                   (long)&filter) == 0);
    usleep(50000);
}

static void set_effective_user(const char *user)
{
    CHECK(seteuid(number(user)) == 0);
}

static void forbid_descriptors(const char *unused)
{
    (void)unused;
    CHECK(setrlimit(RLIMIT_NOFILE, &(struct rlimit){0, 1024}) == 0);
}

/* Closes the agent's descriptors unseen, and puts eventfds of its own at their numbers. */
static void fill_with_eventfds(const char *unused)
{
    (void)unused;
    CHECK(raw_call(SYS_close_range, 3, 1023, 0) == 0);
    int own[1000], count = 0;
    do
        CHECK((own[count] = eventfd(0, EFD_NONBLOCK)) >= 0);
    while (own[count++] < 1000);
    while (count > 0)
        CHECK(close(own[--count]) == 0);
}

int main(int count, char **arguments)
{
    static const struct step steps[] = {
        {"single", check_single_threaded},
        {"task-links", check_task_links},
        {"loader", occupy_loader},
        {"drop", drop_root},
        {"seteuid", set_effective_user},
        {"no-descriptors", forbid_descriptors},
        {"eventfds", fill_with_eventfds},
        {"sandbox", enter_sandbox_unseen},
        {NULL, NULL},
    };
    (void)count;
    return take_steps(arguments, steps);
}
