#include "analyze/row_context.h"

#include "analyze/inlining.h"
#include "load/own_code.h"

enum { CALLERS_FOLLOWED = 64 };

/* Callgrind gives every function a few instructions of its own. */
static const double NEARLY_ALL = 0.999;

struct main_calls {
    uint32_t caller, callee;
    double caller_cost, callee_cost;
    bool under_own_code;
};

static struct main_calls *find_main_calls(const struct call_pairs *pairs, const bool *own)
{
    size_t count = pairs->profile->functions.count;
    struct main_calls *calls = xcalloc(count, sizeof(*calls));
    for (size_t i = 0; i < pairs->all.count; i++) {
        const struct call_pair *pair = &pairs->all.items[i];
        double cost = (pair->called + pair->inlined) / pairs->profile->per;
        if (cost > calls[pair->function].caller_cost) {
            calls[pair->function].caller = pair->caller;
            calls[pair->function].caller_cost = cost;
        }
        if (cost > calls[pair->caller].callee_cost) {
            calls[pair->caller].callee = pair->function;
            calls[pair->caller].callee_cost = cost;
        }
    }
    /* The C library's start-up code is called by "_start", which is in the program's file. */
    for (size_t i = 0; i < count; i++)
        for (uint32_t at = i, step = 0;
             step < CALLERS_FOLLOWED && calls[at].caller_cost > 0 && !calls[i].under_own_code;
             step++)
            calls[i].under_own_code = own[at = calls[at].caller] && calls[at].caller_cost > 0;
    return calls;
}

static const struct function *find_named_caller(const struct profile *profile,
                                                const struct main_calls *calls, uint32_t function)
{
    for (int step = 0; step < CALLERS_FOLLOWED && calls[function].caller_cost > 0; step++) {
        function = calls[function].caller;
        if (!profile->functions.items[function].unnamed)
            return &profile->functions.items[function];
    }
    return NULL;
}

/* Whether the costliest calls lead on to the program's code, each with at least `cost`. */
static bool leads_to_own_code(const struct main_calls *calls, const bool *own, uint32_t function,
                              double cost)
{
    for (int step = 0; step < CALLERS_FOLLOWED && calls[function].callee_cost > cost; step++) {
        function = calls[function].callee;
        if (own[function])
            return true;
    }
    return false;
}

struct row_context *row_contexts(struct measure measure, const struct function_cost *costs)
{
    const struct profile *profile = measure.profile;
    size_t count = profile->functions.count;
    AUTO_FREE bool *own = xcalloc(count, sizeof(bool));
    for (size_t i = 0; i < count; i++)
        own[i] = function_is_own(&profile->functions.items[i]);
    CLEANUP(call_pairs_free) struct call_pairs pairs = call_pairs_gather(measure);
    AUTO_FREE struct main_calls *calls = find_main_calls(&pairs, own);
    struct row_context *contexts = xcalloc(count, sizeof(*contexts));
    for (size_t i = 0; i < count; i++) {
        if (profile->functions.items[i].unnamed)
            contexts[i].named_caller = find_named_caller(profile, calls, i);
        double total = costs[i].total;
        if (calls[i].callee_cost <= 0 || costs[i].self > (1 - NEARLY_ALL) * total)
            continue;
        /* Of a chain, the program's innermost function stays: it is the one to look at. */
        contexts[i].passes_through =
            own[i] ? leads_to_own_code(calls, own, i, NEARLY_ALL * total)
                   : calls[i].callee_cost > NEARLY_ALL * total ||
                         (!calls[i].under_own_code && leads_to_own_code(calls, own, i, 0));
    }
    return contexts;
}
