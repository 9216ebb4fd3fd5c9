/* The one profile type. Readers fill it, analyses and writers look at it.
 *
 * Stacks share their outer parts in a tree of nodes. A node names a frame, and a frame a function;
 * an inlined call is a frame of its own. A sample points to its innermost node, and has a value in
 * each metric's column. Things refer to each other by position, or by NONE. Strings are interned,
 * and empty when unknown.
 *
 * Callgrind records calls instead of stacks. Such a profile is a graph: a stack holds only the
 * routine that ran and what was inlined into it, and edges join the routines.
 */
#pragma once

#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>

#include "base/id_map.h"
#include "base/memory.h"
#include "base/sentences.h"
#include "model/metrics.h"
#include "waits.h"

enum { METRICS_MAX = 64 };

struct metric {
    const char *name;
    enum unit unit;
    enum metric_kind kind;
    enum metric_display display;
    double error;         /* of the total: a standard error, for a peak a bound; 0 when exact */
    double overhead;      /* the agent's own cost, which is in no sample */
    double *values;       /* by sample; safe to add up. Not yet divided by profile.per. */
    double *phase_values; /* by sample, for levels and peaks: as its own phase had it. Or NULL. */
    double *edge_values;  /* by edge: inclusive cost */
};

struct module {
    const char *path;
    const char *build_id;    /* in hexadecimal */
    bool linked;             /* addresses are the linker's, not offsets in the file */
    const char *unusable;    /* why its code has no names, or NULL */
    const char *debug_fault; /* why its debug information can't be read, or NULL */
};

/* What a table has a row for. Its name identifies it. */
struct function {
    const char *name;
    const char *file;   /* where it is defined */
    const char *object; /* the path of the module that it was first seen in */
    uint32_t line;
    bool unnamed; /* the name is "object+0xOFFSET" */
};

struct frame {
    uint32_t function; /* NONE only before symbols are resolved */
    uint32_t line;
    uint32_t module;
    uint32_t inlined; /* 1 if this is an inlined call, within the parent node's frame */
    const char *file;
    uint64_t address; /* within the module; 0 if unknown */
};

/* A node's parent is its caller, and comes before it in the array. */
struct node {
    uint32_t parent; /* NONE for an outermost frame */
    uint32_t frame;
    uint32_t first_child, sibling; /* or NONE. The outermost nodes are the siblings of node 0. */
};

struct sample {
    uint32_t node; /* never NONE */
    uint32_t source;
    uint32_t thread;  /* a thread ID, or 0 */
    uint32_t routine; /* in a graph; otherwise NONE */
    union {
        uint64_t size; /* the upper bound of an allocation's size class, or 0 */
        struct {
            uint64_t lock : 56; /* its address, or 0 */
            uint64_t reason : 8;
        } wait; /* in a wall profile */
    };
    const char *held_by; /* what keeps most of its live bytes reachable, or NULL */
};

struct dropped {
    const char *reason;
    double count;
};

/* The file that samples came from. A lone file with several processes has a source for each. */
/* For --per work; all 0 otherwise. */
struct work {
    double own;      /* that a phase did */
    double of_label; /* that all selected phases with its label did */
};

struct source {
    uint32_t phase;          /* a position in the recording's phases; 0 for a lone file */
    const char *process;     /* the process image's ID; empty for a lone file */
    int pid;                 /* or 0 */
    const char *label;       /* the phase's; phases with one label are repeats of the same work */
    uint32_t part;           /* a position in the recording's parts */
    json_t *details;         /* the recording's index line for the file, or NULL */
    const char *thread_name; /* of all its threads, if the file names them; or NULL */
    uint64_t metrics;        /* a bit for each of the input's metrics that it has */
    struct dropped dropped;  /* what the reader found missing */
    double sampling_gap;     /* for a sampled heap, the mean number of bytes between samples */
    bool sampled_in_time;    /* the "samples" metric counts timer ticks */
    struct work work;
};

/* Code as callgrind tells it apart: each clone and each level of recursion is a routine. */
struct routine {
    uint32_t node; /* an outermost node that names it */
    bool nested;   /* runs only within another call of the same code */
    bool is_hook;  /* it is the agent's */
};

struct edge {
    uint32_t caller, callee; /* routines */
    uint32_t node;           /* the call site */
    uint32_t source, thread;
};

struct profile {
    enum profile_kind kind;
    double per;    /* the work done (--per): every figure shown is divided by it */
    double work;   /* what its phases got done, by their --work; or 0 */
    bool per_work; /* values are scaled, so that this divides each phase by its own work */
    bool grouped;  /* the functions are lines, files, classes or objects (--by) */
    const char *empty_stack_name;          /* if it is not "[no stack]" */
    bool focus_missed;                     /* a pattern of --focus matched no function */
    const char *drop_frames, *keep_frames; /* a pprof file's patterns of frames to prune; or NULL */
    int64_t time, duration;                /* in nanoseconds, for pprof files; 0 if unknown */
    double period;                         /* likewise: nanoseconds or bytes between samples */
    VECTOR(struct metric) metrics;
    VECTOR(struct module) modules;
    VECTOR(struct function) functions;
    VECTOR(struct frame) frames;
    VECTOR(struct node) nodes;
    VECTOR(struct sample) samples;
    VECTOR(struct source) sources;
    bool interleaved; /* as read, samples and edges are not in the order of their sources */

    VECTOR(struct routine) routines; /* empty unless this is a graph */
    VECTOR(struct edge) edges;
    bool hides_recursion; /* a routine may run within itself: there are no nested routines */
    const char *caches;   /* the simulated caches, as callgrind describes them */

    VECTOR(struct dropped) dropped;
    struct sentences notes; /* that every report shows */

    struct id_map module_ids, function_ids, frame_ids, node_ids, routine_ids;
};

/* One metric of one profile: what most analyses take. */
struct measure {
    const struct profile *profile;
    const struct metric *metric;
};

#define EVERY_PHASE NONE

struct profile *profile_new(enum profile_kind kind) NEVER_NULL;
void profile_free(struct profile *profile);

/* These return the position of an equal thing, which they add if there is none. */
uint32_t profile_metric(struct profile *profile, const char *name, enum unit unit);
uint32_t profile_module(struct profile *profile, struct module module);
uint32_t profile_function(struct profile *profile, struct function function);
uint32_t profile_frame(struct profile *profile, struct frame frame);
uint32_t profile_search_node(struct profile *profile, uint32_t parent, uint32_t frame);

/* Most new nodes lie below the newest, which has no children to search. */
static inline uint32_t profile_node(struct profile *profile, uint32_t parent, uint32_t frame)
{
    size_t added = profile->nodes.count;
    if ((size_t)parent + 1 != added || added == profile->nodes.capacity)
        return profile_search_node(profile, parent, frame);
    profile->nodes.items[parent].first_child = added;
    profile->nodes.items[added] = (struct node){parent, frame, NONE, NONE};
    return profile->nodes.count++;
}

/* The function that stands for nameless code at an offset in a module, which may be NONE. */
uint32_t profile_unnamed_function(struct profile *profile, uint32_t module, uint64_t offset);

/* The node that stands for a stack with no frames. */
uint32_t profile_empty_stack(struct profile *profile);

/* For giving every sample a stack of one made-up frame: the first forgets all stacks, and the
 * second returns the node for an interned name. */
void profile_drop_stacks(struct profile *profile);
uint32_t profile_lone_node(struct profile *profile, const char *name);

/* These append, with 0 in every metric, and return the position. */
uint32_t profile_add_sample(struct profile *profile, struct sample sample);
uint32_t profile_add_edge(struct profile *profile, struct edge edge);

/* Adds a sentence to the notes, unless it is there already. */
#define profile_note(profile, ...) sentences_add(&(profile)->notes, __VA_ARGS__)

void profile_count_dropped(struct profile *profile, const char *reason, double count);

/* NULL if there is no such metric. */
struct metric *profile_find_metric(const struct profile *profile, const char *name);

/* The same, but also by what Go's heap profiles call it: "allocs" finds "alloc_objects". */
struct metric *profile_find_heap_metric(const struct profile *profile, const char *name);

/* The build ID of the module at a path; empty if it is not known. */
const char *profile_build_id(const struct profile *profile, const char *path) NEVER_NULL;

/* A metric's values by sample, for one phase or EVERY_PHASE, undivided. The caller frees them. */
double *measure_values(struct measure measure, uint32_t phase) NEVER_NULL;

/* The sum of those, divided by profile.per. */
double measure_total(struct measure measure, uint32_t phase);

/* The same for each of a recording's phases at once. The caller frees the totals. */
double *measure_by_phase(struct measure measure, size_t phase_count) NEVER_NULL;

/* Lists, in order, the phases that the profile has files of. The caller frees the list. */
size_t profile_phases(const struct profile *profile, uint32_t **phases);

/* Size classes double from 8 bytes up. */
static inline uint64_t size_class_bound(uint64_t size)
{
    uint64_t bound = 8;
    while (bound < size && bound >> 63 == 0)
        bound *= 2;
    return bound;
}

/* What a source's values of a metric have been multiplied by. Levels don't add up over repeats. */
static inline double source_scale(const struct profile *profile, const struct source *source,
                                  const struct metric *metric)
{
    bool is_level = metric->kind == METRIC_LEVEL || metric->kind == METRIC_PEAK;
    return !profile->per_work
               ? 1
               : profile->per / (is_level ? source->work.own : source->work.of_label);
}

/* A sample's value as a view of its phase alone has it, but still to be divided by profile.per. */
double measure_phase_value(struct measure measure, size_t sample);

/* The metric that counts the timer ticks behind each sample, or NULL. */
static inline const struct metric *profile_ticks(const struct profile *profile)
{
    return profile_find_metric(profile, profile->kind == PROFILE_WALL ? "wall-samples" : "samples");
}

static inline uint64_t sample_size_class(const struct profile *profile, const struct sample *sample)
{
    return profile->kind == PROFILE_WALL ? 0 : sample->size;
}

static inline bool profile_is_graph(const struct profile *profile)
{
    return profile->routines.count > 0;
}

static inline uint32_t profile_first_root(const struct profile *profile)
{
    return profile->nodes.count > 0 ? 0 : NONE;
}

static inline const struct frame *node_frame(const struct profile *profile, uint32_t node)
{
    return &profile->frames.items[profile->nodes.items[node].frame];
}

static inline const struct function *node_function(const struct profile *profile, uint32_t node)
{
    return &profile->functions.items[node_frame(profile, node)->function];
}
