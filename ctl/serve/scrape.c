#include "serve/scrape.h"

#include <math.h>
#include <pthread.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#include "serve/heap_counters.h"
#include "target/peek.h"
#include "write/export.h"

/* Held for all but the waiting: the rest of the client isn't made for threads. */
static pthread_mutex_t client_lock = PTHREAD_MUTEX_INITIALIZER;
static struct heap_counters heap_counters;

#define UNREADABLE "an agent sent a profile that can't be read"

/* The first and the last peek at one span of one process. */
struct span_peeks {
    struct reply first; /* empty if the span began after the scrape did */
    struct reply last;  /* empty if there was only the first */
};

struct scraper {
    const struct selector *selector;
    const char *profiler;
    struct profile *sum; /* for the heap, it only gathers notes */
    VECTOR(struct span_peeks) spans;
    char *error;
};

static struct symbolizer *shared_symbolizer(void)
{
    static struct symbolizer *symbolizer;
    if (!symbolizer)
        symbolizer = symbolizer_new(NULL, NULL);
    return symbolizer;
}

static bool same_member(const struct reply *a, const struct reply *b, const char *key)
{
    return json_equal(json_object_get(a->json, key), json_object_get(b->json, key));
}

static void keep(struct scraper *scraper, struct reply reply, bool is_baseline)
{
    for (size_t i = scraper->spans.count; i-- > 0;) {
        struct span_peeks *peeks = &scraper->spans.items[i];
        const struct reply *known = peeks->last.json ? &peeks->last : &peeks->first;
        if (!same_member(known, &reply, "process"))
            continue;
        if (same_member(known, &reply, "span")) {
            reply_free(&peeks->last);
            peeks->last = reply;
            return;
        }
        profile_note(scraper->sum, "A phase ended during the scrape: up to a second is missing.");
        break;
    }
    VECTOR_PUSH(scraper->spans, is_baseline ? (struct span_peeks){.first = reply}
                                            : (struct span_peeks){.last = reply});
}

/* Returns the replies of the processes that carried it out, and sets the error if none did. */
static reply_list ask_tree(struct scraper *scraper, const char *request)
{
    reply_list served = {0};
    CLEANUP(target_free) struct target target = {0};
    if (target_find(scraper->selector, &target) != 0) {
        scraper->error = xstrdup("the process has ended, has no agent, or is not the only one");
        return served;
    }
    size_t count = target.agents.count;
    AUTO_FREE struct reply *replies = xcalloc(count, sizeof(*replies));
    agents_ask(target.agents.items, count, request, scraper->selector->timeout_seconds, replies);
    for (size_t i = 0; i < count; i++)
        if (!replies[i].error)
            VECTOR_PUSH(served, replies[i]);
    if (served.count == 0)
        scraper->error = xformat("process %d: %s", target.agents.items[0].pid, replies[0].error);
    for (size_t i = 0; i < count; i++) {
        if (replies[i].error && !replies[i].gone)
            profile_note(scraper->sum, "A process is missing: %s", replies[i].error);
        if (replies[i].error)
            reply_free(&replies[i]);
    }
    return served;
}

/* Fails if the profiler has stopped: it still has costs, but they would pass for current ones. */
static void require_running(struct scraper *scraper)
{
    CLEANUP(replies_free) reply_list statuses = ask_tree(scraper, "status");
    int running = false;
    for (size_t i = 0; !running && i < statuses.count; i++)
        json_unpack(statuses.items[i].json, "{s:{s:{s:b}}}", "profilers", scraper->profiler,
                    "running", &running);
    if (!running && !scraper->error)
        scraper->error =
            xformat("the profiler is not running; use \"profctl start %s\"", scraper->profiler);
}

static void peek(struct scraper *scraper, bool is_baseline)
{
    if (scraper->error)
        return;
    AUTO_FREE_ITEMS reply_list replies = ask_tree(scraper, "peek profilers=cpu");
    for (size_t i = 0; i < replies.count; i++)
        keep(scraper, replies.items[i], is_baseline);
}

/* A reply has one part, or none if there is nothing to show yet. */
static struct profile *load(struct scraper *scraper, const struct reply *reply)
{
    if (!peek_details(reply))
        return NULL;
    struct profile *part = peek_load(reply, &(struct selection){0}, shared_symbolizer());
    if (!part && !scraper->error)
        scraper->error = xstrdup(UNREADABLE);
    return part;
}

static void add_span(struct scraper *scraper, const struct span_peeks *peeks)
{
    struct profile *last = load(scraper, &peeks->last);
    if (!last)
        return;
    struct profile *first = load(scraper, &peeks->first);
    go_profile_add_cpu(scraper->sum, first, last);
    profile_free(last);
    profile_free(first);
}

static struct scrape encode(const struct profile *sum, const char *shown)
{
    struct scrape scrape = {0};
    FILE *stream = open_memstream(&scrape.bytes, &scrape.size);
    if (!stream)
        return (struct scrape){.error = xstrdup("out of memory")};
    write_pprof(stream,
                &(struct export_content){.measure = {sum, profile_find_metric(sum, shown)}});
    fclose(stream);
    return scrape;
}

static struct scrape finish_cpu(struct scraper *scraper)
{
    for (size_t i = 0; i < scraper->spans.count; i++) {
        if (!scraper->error)
            add_span(scraper, &scraper->spans.items[i]);
        reply_free(&scraper->spans.items[i].first);
        reply_free(&scraper->spans.items[i].last);
    }
    free(scraper->spans.items);
    struct scrape scrape =
        scraper->error ? (struct scrape){.error = scraper->error} : encode(scraper->sum, "cpu");
    profile_free(scraper->sum);
    return scrape;
}

static int64_t wall_time(void)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    return now.tv_sec * INT64_C(1000000000) + now.tv_nsec;
}

struct scrape scrape_heap(const struct selector *selector, const char *shown)
{
    pthread_mutex_lock(&client_lock);
    struct scraper scraper = {selector, "heap", .sum = go_profile_new_heap()};
    require_running(&scraper);
    CLEANUP(replies_free)
    reply_list peeks = scraper.error ? (reply_list){0} : ask_tree(&scraper, "peek profilers=heap");
    if (!scraper.error &&
        heap_counters_update(&heap_counters, &peeks, !selector->only, shared_symbolizer()) != 0)
        scraper.error = xstrdup(UNREADABLE);
    struct scrape scrape = {.error = scraper.error};
    if (!scraper.error) {
        go_profile_add_quality(heap_counters.sum, scraper.sum);
        heap_counters.sum->time = wall_time();
        scrape = encode(heap_counters.sum, shown);
    }
    profile_free(scraper.sum);
    pthread_mutex_unlock(&client_lock);
    return scrape;
}

/* It peeks every second, since a span's costs can't be peeked at after a dump or an exit. */
struct scrape scrape_cpu(const struct selector *selector, double seconds)
{
    pthread_mutex_lock(&client_lock);
    struct scraper scraper = {selector, "cpu", .sum = go_profile_new_cpu()};
    require_running(&scraper);
    scraper.sum->time = wall_time();
    double begun = monotonic_seconds(), elapsed = 0;
    peek(&scraper, true);
    while (!scraper.error && elapsed < seconds) {
        pthread_mutex_unlock(&client_lock);
        usleep((useconds_t)ceil(1e6 * fmax(0, fmin(1, begun + seconds - monotonic_seconds()))));
        pthread_mutex_lock(&client_lock);
        elapsed = monotonic_seconds() - begun;
        peek(&scraper, false);
    }
    scraper.sum->duration = (int64_t)(elapsed * 1e9);
    struct scrape scrape = finish_cpu(&scraper);
    pthread_mutex_unlock(&client_lock);
    return scrape;
}
