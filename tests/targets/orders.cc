// The server of docs/guide-p99.md, with its load built in. It prints its 99th percentile of
// latency. With an argument, it also keeps an audit log.
#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <mutex>
#include <thread>
#include <vector>

std::mutex orders_mutex;
static long orders;
static int audit_log = -1;

__attribute__((noinline)) void write_audit_record()
{
    if (write(audit_log, &orders, sizeof(orders)) < 0 || fsync(audit_log) != 0)
        _exit(1);
}

__attribute__((noinline)) void place_order()
{
    std::lock_guard<std::mutex> guard(orders_mutex);
    orders++;
    if (audit_log >= 0)
        write_audit_record();
}

__attribute__((noinline)) long count_orders()
{
    std::lock_guard<std::mutex> guard(orders_mutex);
    return orders;
}

__attribute__((noinline)) void render(long count)
{
    for (volatile long i = 0; i < 100000 + count % 2; i = i + 1)
        continue;
}

static void serve(std::vector<double> *latencies)
{
    for (int request = 0; request < 1000; request++) {
        usleep(500); // for the next request
        auto start = std::chrono::steady_clock::now();
        if (request % 4 == 0)
            place_order();
        render(count_orders());
        std::chrono::duration<double, std::milli> taken = std::chrono::steady_clock::now() - start;
        latencies->push_back(taken.count());
    }
}

int main(int count, char **arguments)
{
    if (count > 1)
        audit_log = open(arguments[1], O_WRONLY | O_CREAT | O_TRUNC, 0600);
    std::vector<std::vector<double>> latencies(4);
    std::vector<std::thread> threads;
    threads.reserve(latencies.size());
    for (auto &own : latencies)
        threads.emplace_back(serve, &own);
    std::vector<double> all;
    for (size_t i = 0; i < threads.size(); i++) {
        threads[i].join();
        all.insert(all.end(), latencies[i].begin(), latencies[i].end());
    }
    std::sort(all.begin(), all.end());
    printf("p99 %.2f ms\n", all[all.size() * 99 / 100]);
}
