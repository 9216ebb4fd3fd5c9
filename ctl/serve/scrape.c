#include "serve/scrape.h"

#include <math.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "load/input.h"
#include "serve/sum.h"
#include "write/export.h"

/* Held for all but the waiting: the rest of the client isn't made for threads. */
static pthread_mutex_t client_lock = PTHREAD_MUTEX_INITIALIZER;

/* The first and the last that we saw of one span of one process. */
struct sighting {
    struct reply first; /* empty if the span began after the scrape did */
    struct reply last;  /* empty if we saw it only once, at the beginning */
};

struct watch {
    const struct selector *selector;
    const char *profiler;
    struct profile *sum;
    VECTOR(struct sighting) sightings;
    char *error;
};

static bool same_member(const struct reply *a, const struct reply *b, const char *key)
{
    return json_equal(json_object_get(a->json, key), json_object_get(b->json, key));
}

static void keep(struct watch *watch, struct reply reply, bool is_baseline)
{
    for (size_t i = watch->sightings.count; i-- > 0;) {
        struct sighting *sighting = &watch->sightings.items[i];
        const struct reply *known = sighting->last.json ? &sighting->last : &sighting->first;
        if (!same_member(known, &reply, "process"))
            continue;
        if (same_member(known, &reply, "span")) {
            reply_free(&sighting->last);
            sighting->last = reply;
            return;
        }
        profile_note(watch->sum, "A phase ended during the scrape: up to a second is missing.");
        break;
    }
    VECTOR_PUSH(watch->sightings,
                is_baseline ? (struct sighting){.first = reply} : (struct sighting){.last = reply});
}

/* Returns the replies of the processes that carried it out, and sets the error if none did. */
static reply_list ask_tree(struct watch *watch, const char *request)
{
    reply_list served = {0};
    struct target target;
    if (target_find(watch->selector, &target) != 0) {
        watch->error = xstrdup("the process has ended, has no agent, or is not the only one");
        return served;
    }
    size_t count = target.agents.count;
    AUTO_FREE struct reply *replies = xcalloc(count, sizeof(*replies));
    link_ask_all(target.agents.items, count, request, watch->selector->timeout_seconds, replies);
    for (size_t i = 0; i < count; i++)
        if (!replies[i].error)
            VECTOR_PUSH(served, replies[i]);
    if (served.count == 0)
        watch->error = xformat("process %d: %s", target.agents.items[0].pid, replies[0].error);
    for (size_t i = 0; i < count; i++) {
        if (replies[i].error && !replies[i].gone)
            profile_note(watch->sum, "A process is missing: %s", replies[i].error);
        if (replies[i].error)
            reply_free(&replies[i]);
    }
    target_free(&target);
    return served;
}

/* A profiler that has stopped still has costs to show, but they would pass for current ones. */
static void require_running(struct watch *watch)
{
    CLEANUP(replies_free) reply_list statuses = ask_tree(watch, "status");
    int running = false;
    for (size_t i = 0; !running && i < statuses.count; i++)
        json_unpack(statuses.items[i].json, "{s:{s:{s:b}}}", "profilers", watch->profiler,
                    "running", &running);
    if (!running && !watch->error)
        watch->error =
            xformat("the profiler is not running; use \"profctl start %s\"", watch->profiler);
}

static void peek(struct watch *watch, bool is_baseline)
{
    if (watch->error)
        return;
    AUTO_FREE char *request = xformat("peek profilers=%s", watch->profiler);
    reply_list replies = ask_tree(watch, request);
    for (size_t i = 0; i < replies.count; i++)
        keep(watch, replies.items[i], is_baseline);
    free(replies.items);
}

/* A reply has one part, or none if there is nothing to show yet. */
static struct profile *load(struct watch *watch, const struct reply *reply)
{
    static struct symbolizer *symbolizer;
    if (!symbolizer)
        symbolizer = symbolizer_new(NULL, NULL);
    if (reply->descriptor_count == 0)
        return NULL;
    json_t *details = json_array_get(json_object_get(reply->json, "parts"), 0);
    struct profile *part =
        input_load_part(reply->descriptors[0], details, &(struct selection){0}, symbolizer);
    if (!part && !watch->error)
        watch->error = xstrdup("an agent sent a profile that can't be read");
    return part;
}

static void add_sighting(struct watch *watch, const struct sighting *sighting)
{
    struct profile *last = load(watch, &sighting->last);
    if (!last)
        return;
    struct profile *first = load(watch, &sighting->first);
    if (watch->sum->kind == PROFILE_HEAP)
        sum_add_heap(watch->sum, last);
    else
        sum_add_cpu(watch->sum, first, last);
    profile_free(last);
    if (first)
        profile_free(first);
}

static struct scrape finish(struct watch *watch, const char *shown)
{
    for (size_t i = 0; i < watch->sightings.count; i++) {
        if (!watch->error)
            add_sighting(watch, &watch->sightings.items[i]);
        reply_free(&watch->sightings.items[i].first);
        reply_free(&watch->sightings.items[i].last);
    }
    free(watch->sightings.items);

    struct scrape scrape = {.error = watch->error};
    FILE *stream = scrape.error ? NULL : open_memstream(&scrape.bytes, &scrape.size);
    if (stream) {
        write_pprof(stream, (struct measure){watch->sum, profile_find_metric(watch->sum, shown)});
        fclose(stream);
    } else if (!scrape.error) {
        scrape.error = xstrdup("out of memory");
    }
    profile_free(watch->sum);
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
    struct watch watch = {selector, "heap", .sum = sum_new_heap()};
    require_running(&watch);
    watch.sum->time = wall_time();
    peek(&watch, false);
    struct scrape scrape = finish(&watch, shown);
    pthread_mutex_unlock(&client_lock);
    return scrape;
}

/* Two peeks would do, but a dump, or a process that ends, takes its costs out of our sight. */
struct scrape scrape_cpu(const struct selector *selector, double seconds)
{
    pthread_mutex_lock(&client_lock);
    struct watch watch = {selector, "cpu", .sum = sum_new_cpu()};
    require_running(&watch);
    watch.sum->time = wall_time();
    double begun = link_now(), elapsed = 0;
    peek(&watch, true);
    while (!watch.error && elapsed < seconds) {
        pthread_mutex_unlock(&client_lock);
        usleep((useconds_t)ceil(1e6 * fmax(0, fmin(1, begun + seconds - link_now()))));
        pthread_mutex_lock(&client_lock);
        elapsed = link_now() - begun;
        peek(&watch, false);
    }
    watch.sum->duration = (int64_t)(elapsed * 1e9);
    struct scrape scrape = finish(&watch, "cpu");
    pthread_mutex_unlock(&client_lock);
    return scrape;
}
