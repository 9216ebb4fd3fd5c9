// A small service with phases, threads and marks, for the report's tests and its screenshot.
//
// Usage: shop [SCALE [LAST_LABEL]]
// Built with -DREGRESSED, it copies a cart for each price.
#include <profctl.h>
#include <pthread.h>

#include <chrono>
#include <cmath>
#include <cstdlib>
#include <map>
#include <mutex>
#include <sstream>
#include <string>
#include <thread>
#include <vector>

#define KEEP __attribute__((noinline))

namespace shop
{

struct Product {
    std::string name;
    std::vector<float> ratings;
};

struct Receipt {
    std::vector<int> cart;
    double total;
};

std::map<int, Product> catalog;
std::vector<std::string> journal;
std::mutex journal_lock;
volatile double sink;

KEEP std::ostream &operator<<(std::ostream &stream, const Receipt &receipt)
{
    std::vector<std::string> lines;
    for (int item : receipt.cart)
        lines.push_back(catalog.at(item).name + "\n");
    for (const std::string &line : lines)
        stream << line;
    return stream << receipt.total;
}

KEEP void load_catalog(int products)
{
    for (int id = 0; id < products; id++)
        catalog[id] = {"a product with the number " + std::to_string(id),
                       std::vector<float>(8 + id % 200, 4.5F)};
}

KEEP std::vector<int> parse_cart(unsigned request)
{
    std::vector<int> cart;
    for (unsigned i = 0; i < 3 + request % 14; i++)
        cart.push_back(static_cast<int>((request * 7919 + i * 104729) % catalog.size()));
    return cart;
}

KEEP double price(const std::vector<int> &cart, size_t position)
{
#ifdef REGRESSED
    const std::vector<int> items(cart.begin(), cart.end());
#else
    const std::vector<int> &items = cart;
#endif
    double value = 0;
    for (float rating : catalog.at(items[position]).ratings)
        value += std::sqrt(rating + value);
    return value;
}

KEEP void handle_request(unsigned request)
{
    Receipt receipt{parse_cart(request), 0};
    for (size_t i = 0; i < receipt.cart.size(); i++)
        receipt.total += price(receipt.cart, i);
    std::ostringstream text;
    text << receipt;
    const std::lock_guard<std::mutex> hold(journal_lock);
    journal.push_back(text.str());
}

void serve(int worker, int requests)
{
    pthread_setname_np(pthread_self(), ("worker-" + std::to_string(worker)).c_str());
    for (int request = 1; request <= requests; request++) {
        handle_request(request * (worker + 1));
        if (request % (requests / (2 + worker)) == 0)
            std::this_thread::sleep_for(std::chrono::microseconds(requests * (6 + 3 * worker)));
    }
}

KEEP void flush_journal()
{
    std::string file;
    for (const std::string &entry : journal)
        file += entry;
    for (char letter : file)
        sink = sink + letter;
    journal = {};
}

void run_workers(int workers, int requests)
{
    std::vector<std::thread> threads;
    threads.reserve(workers);
    for (int worker = 0; worker < workers; worker++)
        threads.emplace_back(serve, worker, requests);
    for (std::thread &thread : threads)
        thread.join();
}

} // namespace shop

int main(int argc, char **argv)
{
    const int scale = argc > 1 ? static_cast<int>(std::strtol(argv[1], nullptr, 10)) : 1;
    shop::load_catalog(5000 * scale);
    shop::run_workers(1, 1000 * scale);
    profctl_dump("warm-up");

    shop::run_workers(4, 2000 * scale);
    profctl_mark("flush");
    shop::flush_journal();
    profctl_dump("load");

    profctl_mark(argc > 2 ? argv[2] : "second wave");
    shop::run_workers(2, 2000 * scale);
    shop::flush_journal();
    profctl_dump(argc > 2 ? argv[2] : "cool-down");
    return 0;
}
