// Waits of known kinds. The first argument names a program, and the second is its number. Each
// prints what it measured itself, as lines of a name and nanoseconds.
#include <fcntl.h>
#include <poll.h>
#include <semaphore.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <csetjmp>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <functional>
#include <map>
#include <mutex>
#include <shared_mutex>
#include <string>
#include <thread>
#include <vector>

#define NAMED extern "C" __attribute__((noinline))
#define CHECK(condition) ((condition) ? (void)0 : (fprintf(stderr, "%s\n", #condition), _exit(1)))

std::mutex cache_mutex;
std::shared_mutex table_lock;

namespace
{
long number;
std::atomic<int> stage;
std::atomic<long> sink;

long long now()
{
    return std::chrono::steady_clock::now().time_since_epoch().count();
}

// The time for which the calling thread has been awake, by the kernel's count.
long long awake()
{
    long long running = 0, ready = 0;
    timespec clock{};
    if (FILE *file = fopen("/proc/thread-self/schedstat", "r")) {
        CHECK(fscanf(file, "%lld %lld", &running, &ready) == 2);
        fclose(file);
    }
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &clock);
    return clock.tv_sec * 1000000000LL + clock.tv_nsec + ready;
}

// Runs a function on a thread of the same name, and prints its life and its time asleep.
std::thread measured(const char *name, void (*function)())
{
    return std::thread([=] {
        prctl(PR_SET_NAME, name);
        long long start = now(), before = awake();
        function();
        long long spent = awake() - before, life = now() - start;
        printf("%s %lld\n%s.life %lld\n", name, life - spent, name, life);
    });
}

void nap(long milliseconds)
{
    CHECK(usleep(milliseconds * 1000) == 0);
    sink++;
}

void await_stage(int wanted)
{
    while (stage < wanted)
        std::this_thread::yield();
}

void wait_for_input()
{
    printf("%d\n", getpid());
    fflush(stdout);
    getchar();
}

int sockets[2], pipes[2];
sem_t semaphore;
} // namespace

NAMED void refresh_cache()
{
    std::lock_guard<std::mutex> guard(cache_mutex);
    stage = 1;
    nap(number);
}

NAMED void look_up()
{
    std::lock_guard<std::mutex> guard(cache_mutex);
    sink++;
}

NAMED void rebuild_table()
{
    std::unique_lock<std::shared_mutex> guard(table_lock);
    stage = 2;
    nap(number / 2);
    guard.unlock();
    sink++;
}

NAMED void read_table()
{
    std::shared_lock<std::shared_mutex> guard(table_lock);
    sink++;
}

NAMED void take_ticket()
{
    CHECK(sem_wait(&semaphore) == 0);
}

NAMED void give_ticket()
{
    CHECK(sem_post(&semaphore) == 0);
}

NAMED void receive()
{
    char byte;
    CHECK(read(sockets[0], &byte, 1) == 1);
}

NAMED void read_pipe()
{
    char byte;
    CHECK(read(pipes[0], &byte, 1) == 1);
}

NAMED void back_off()
{
    for (long i = 0; i < number / 2; i++)
        nap(1);
}

NAMED void event_loop()
{
    pollfd awaited{sockets[1], POLLIN, 0};
    CHECK(poll(&awaited, 1, static_cast<int>(number)) == 0);
}

NAMED void await_work()
{
    std::mutex mutex;
    std::condition_variable condition;
    std::unique_lock<std::mutex> guard(mutex);
    condition.wait_for(guard, std::chrono::milliseconds(number), [] { return false; });
}

NAMED void commit()
{
    static char block[1 << 16];
    int file = open("journal", O_WRONLY | O_CREAT, 0600);
    for (long long end = now() + number * 1000000; now() < end;)
        CHECK(pwrite(file, block, sizeof(block), 0) > 0 && fsync(file) == 0);
    close(file);
}

// One thread waits in two places by turns.
NAMED void short_half()
{
    nap(3);
    sink++;
}

NAMED void long_half()
{
    nap(9);
    sink += 2;
}

namespace
{
void join(std::vector<std::thread> &threads)
{
    for (auto &thread : threads)
        thread.join();
}

void known()
{
    std::vector<std::thread> threads;
    CHECK(pipe(pipes) == 0);
    sem_init(&semaphore, 0, 0);
    threads.push_back(measured("refresh_cache", refresh_cache));
    await_stage(1);
    threads.push_back(measured("look_up", look_up));
    threads.emplace_back(look_up);
    threads.push_back(measured("rebuild_table", rebuild_table));
    await_stage(2);
    for (auto [name, function] : std::map<const char *, void (*)()>{{"read_table", read_table},
                                                                    {"take_ticket", take_ticket},
                                                                    {"receive", receive},
                                                                    {"read_pipe", read_pipe},
                                                                    {"back_off", back_off},
                                                                    {"event_loop", event_loop},
                                                                    {"await_work", await_work},
                                                                    {"commit", commit}})
        threads.push_back(measured(name, function));
    nap(number);
    give_ticket();
    CHECK(write(sockets[1], "", 1) == 1 && write(pipes[1], "", 1) == 1);
    join(threads);
}

void by_turns()
{
    for (long i = 0; i < number / 12; i++) {
        short_half();
        long_half();
    }
}

// A quiet phase, then one in which a lock is held for long.
void two_phases()
{
    look_up();
    nap(number);
    wait_for_input();
    std::thread holder(refresh_cache);
    await_stage(1);
    look_up();
    holder.join();
    wait_for_input();
}

// Threads that sleep from before the profiler starts until after it has dumped.
void stuck()
{
    std::vector<std::thread> threads;
    CHECK(pipe(pipes) == 0);
    std::unique_lock<std::mutex> guard(cache_mutex);
    threads.emplace_back([] {
        rusage before{}, after{};
        pollfd awaited{pipes[0], POLLIN, 0};
        stage = 1;
        getrusage(RUSAGE_THREAD, &before);
        CHECK(poll(&awaited, 1, -1) == 1);
        getrusage(RUSAGE_THREAD, &after);
        printf("sleeps %ld\n", after.ru_nvcsw - before.ru_nvcsw);
    });
    threads.emplace_back(read_pipe);
    await_stage(1);
    wait_for_input();
    threads.emplace_back(look_up);
    wait_for_input();
    guard.unlock();
    CHECK(write(pipes[1], "ab", 2) == 2);
    join(threads);
}

void worker_without_root()
{
    pid_t child = fork();
    if (child == 0) {
        CHECK(setuid(65534) == 0);
        back_off();
        std::thread(await_work).join();
        exit(0);
    }
    int status;
    CHECK(waitpid(child, &status, 0) == child && status == 0);
}

void contended()
{
    std::vector<std::thread> threads;
    long total = 0;
    threads.reserve(4);
    for (int i = 0; i < 4; i++)
        threads.emplace_back([&] {
            for (long k = 0; k < number; k++) {
                std::lock_guard<std::mutex> guard(cache_mutex);
                total++;
                if (k % 16 == 0)
                    std::this_thread::yield();
            }
        });
    join(threads);
    CHECK(total == 4 * number);
}

void mutex_excludes(int type, int protocol, int sharing)
{
    pthread_mutexattr_t attributes;
    pthread_mutex_t mutex;
    pthread_mutexattr_init(&attributes);
    pthread_mutexattr_settype(&attributes, type);
    pthread_mutexattr_setprotocol(&attributes, protocol);
    pthread_mutexattr_setpshared(&attributes, sharing);
    pthread_mutex_init(&mutex, &attributes);
    int total = 0, depth = type == PTHREAD_MUTEX_RECURSIVE ? 2 : 1;
    auto count = [&] {
        for (int i = 0; i < 200; i++) {
            for (int k = 0; k < depth; k++)
                CHECK(pthread_mutex_lock(&mutex) == 0 && mutex.__data.__owner == gettid());
            int before = total;
            if (i % 100 == 0)
                nap(1);
            total = before + 1;
            for (int k = 0; k < depth; k++)
                CHECK(pthread_mutex_unlock(&mutex) == 0);
        }
    };
    std::thread other(count);
    count();
    other.join();
    CHECK(total == 400 && mutex.__data.__nusers == 0 && pthread_mutex_destroy(&mutex) == 0);
}

void each_kind_of_mutex_excludes()
{
    for (int type : {PTHREAD_MUTEX_NORMAL, PTHREAD_MUTEX_RECURSIVE, PTHREAD_MUTEX_ERRORCHECK,
                     PTHREAD_MUTEX_ADAPTIVE_NP})
        for (int protocol : {PTHREAD_PRIO_NONE, PTHREAD_PRIO_INHERIT})
            for (int sharing : {PTHREAD_PROCESS_PRIVATE, PTHREAD_PROCESS_SHARED})
                mutex_excludes(type, protocol, sharing);
}

// One wait for a lock, which lasts for as long as its holder waits for two lines of input.
void long_wait()
{
    std::unique_lock<std::mutex> guard(cache_mutex);
    std::thread waiter([] {
        long long start = now();
        look_up();
        printf("%lld\n", now() - start);
    });
    while (cache_mutex.native_handle()->__data.__lock != 2)
        nap(1);
    wait_for_input();
    for (long long end = now() + number * 1000000; now() < end;) // checkpoints need news
        sink++;
    wait_for_input();
    guard.unlock();
    waiter.join();
}

void brief_threads()
{
    for (long i = 0; i < number; i++)
        std::thread(nap, 1).join();
}

void jumped_out()
{
    static sigjmp_buf out;
    sem_init(&semaphore, 0, 0);
    signal(SIGALRM, [](int) { siglongjmp(out, 1); });
    if (!sigsetjmp(out, 1)) {
        ualarm(20000, 0);
        take_ticket();
    }
    nap(number);
    exit(0);
}

// The hooks must give each function's own results.
void results()
{
    pthread_mutexattr_t attributes;
    pthread_mutex_t mutex;
    pthread_rwlock_t lock = PTHREAD_RWLOCK_INITIALIZER;
    const timespec past{};
    pthread_mutexattr_init(&attributes);
    pthread_mutexattr_settype(&attributes, PTHREAD_MUTEX_ERRORCHECK);
    pthread_mutexattr_setrobust(&attributes, PTHREAD_MUTEX_ROBUST);
    pthread_mutex_init(&mutex, &attributes);
    std::thread([&] { pthread_mutex_lock(&mutex); }).join();
    errno = ENOTTY;
    CHECK(pthread_mutex_lock(&mutex) == EOWNERDEAD && pthread_mutex_consistent(&mutex) == 0);
    CHECK(pthread_mutex_lock(&mutex) == EDEADLK && errno == ENOTTY);
    std::thread([&] { CHECK(pthread_mutex_timedlock(&mutex, &past) == ETIMEDOUT); }).join();
    CHECK(pthread_mutex_unlock(&mutex) == 0);
    CHECK(pthread_mutex_unlock(&mutex) == EPERM);
    CHECK(pthread_rwlock_wrlock(&lock) == 0 && pthread_rwlock_rdlock(&lock) == EDEADLK);
    CHECK(pthread_rwlock_unlock(&lock) == 0);
    const timespec invalid{0, -1};
    CHECK(pthread_rwlock_timedrdlock(&lock, &invalid) == EINVAL);
    CHECK(pthread_rwlock_timedwrlock(&lock, &invalid) == EINVAL);

    std::thread([&] { pthread_mutex_lock(&mutex); }).join();
    CHECK(pthread_mutex_lock(&mutex) == EOWNERDEAD && pthread_mutex_unlock(&mutex) == 0);
    for (int i = 0; i < 2; i++)
        CHECK(pthread_mutex_lock(&mutex) == ENOTRECOVERABLE);
    each_kind_of_mutex_excludes();

    sem_init(&semaphore, 0, 0);
    CHECK(sem_timedwait(&semaphore, &past) == -1 && errno == ETIMEDOUT);

    pthread_t cancelled;
    pthread_create(
        &cancelled, nullptr, [](void *) -> void * { return take_ticket(), nullptr; }, nullptr);
    nap(10);
    CHECK(pthread_cancel(cancelled) == 0 && pthread_join(cancelled, nullptr) == 0);
    nap(number);
    give_ticket();
}
} // namespace

int main(int count, char **arguments)
{
    const std::map<std::string, void (*)()> programs{
        {"known", known},
        {"by-turns", by_turns},
        {"two-phases", two_phases},
        {"stuck", stuck},
        {"contended", contended},
        {"results", results},
        {"long-wait", long_wait},
        {"jumped-out", jumped_out},
        {"brief-threads", brief_threads},
        {"restarted-sleep", [] { wait_for_input(), nap(number); }},
        {"restarted-poll", [] { wait_for_input(), event_loop(); }},
        {"worker-without-root", worker_without_root}};
    CHECK(count == 3 && socketpair(AF_UNIX, SOCK_STREAM, 0, sockets) == 0);
    number = strtol(arguments[2], nullptr, 10);
    programs.at(arguments[1])();
}
