/* Feeds bytes to the profile readers, and what they accept to the analyses and the writers.
 * libFuzzer drives it in "make fuzz-readers", and tests/unit/test_readers.c in "make check". */
#include "readers.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "analyze/diff.h"
#include "load/filter.h"
#include "load/grouping.h"
#include "load/overhead.h"
#include "load/plumbing.h"
#include "load/unfold.h"
#include "model/names.h"
#include "model/rewrite.h"
#include "read/reader.h"
#include "write/export.h"

static void require(bool holds)
{
    if (!holds)
        abort();
}

static struct profile *read_bytes(const void *data, size_t size)
{
    AUTO_FREE char *copy = memcpy(xcalloc(size + 1, 1), data, size);
    struct reader reader = {"input", copy, size, profile_new(PROFILE_OTHER), .source = 0};
    if (read_profile(&reader, (struct source){0}) == 0)
        return reader.profile;
    profile_free(reader.profile);
    return NULL;
}

/* In place of the symbolizer, which would open whatever paths the input names. */
static void name_by_address(void *context, struct profile *profile, const struct frame *old,
                            struct frame_list *replacements)
{
    (void)context;
    struct frame frame = *old;
    if (frame.function == NONE)
        frame.function = profile_unnamed_function(profile, frame.module, frame.address);
    VECTOR_PUSH(*replacements, frame);
}

/* Whether sums of the values are exact in a double, whatever their order. */
static bool is_exact(struct measure measure)
{
    double sum = 0;
    for (size_t i = 0; i < measure.profile->samples.count; i++) {
        double value = measure.metric->values[i];
        sum += value == floor(value) ? fabs(value) : INFINITY;
    }
    return sum < 0x1p50;
}

static void export_and_read_back(struct measure measure,
                                 void (*writer)(FILE *, const struct export_content *))
{
    AUTO_FREE char *data = NULL;
    size_t size;
    FILE *stream = open_memstream(&data, &size);
    writer(stream, &(struct export_content){.measure = measure});
    fclose(stream);
    if (writer != write_callgrind || !is_exact(measure) || measure.metric->kind == METRIC_CALLS ||
        measure.profile->metrics.count > 8 || !measure.metric->name[0])
        return;
    struct profile *again = read_bytes(data, size);
    if (again && again->metrics.count > measure.profile->metrics.count)
        require(measure_total((struct measure){again, again->metrics.items}, EVERY_PHASE) ==
                measure_total(measure, EVERY_PHASE));
    profile_free(again);
}

static void analyze(struct profile *profile, size_t variation)
{
    struct measure measure = {profile, profile->metrics.items};
    overhead_hide_frames(profile);
    overhead_remove_hooks(profile);
    profile_rewrite(profile, name_by_address, NULL);
    for (size_t i = 0; i < profile->functions.count; i++)
        name_collapse(profile->functions.items[i].name, "<>", (int)(variation % 2));
    const char *pattern = "a";
    if (variation % 3 == 1)
        filter_ignore(profile, &(struct word_list){&pattern, 1, 1});
    if (profile->kind == PROFILE_HEAP)
        plumbing_skip(profile, &(struct word_list){0});
    profile_group(profile, variation % 5);

    struct diff diff;
    require(diff_compute(measure, measure, ORDER_BY_TOTAL, &diff) == 0);
    diff_free(&diff);
    export_and_read_back(measure, write_callgrind);

    double total = measure_total(measure, EVERY_PHASE);
    bool exact = is_exact(measure);
    profile_unfold(profile, measure.metric);
    require(!exact || measure_total(measure, EVERY_PHASE) == total);
    export_and_read_back(measure, write_pprof);
    export_and_read_back(measure, write_folded);
}

bool fuzz_readers(const uint8_t *data, size_t size)
{
    struct profile *profile = read_bytes(data, size);
    bool accepted = profile != NULL;
    if (accepted)
        analyze(profile, size);
    profile_free(profile);
    return accepted;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    fuzz_readers(data, size);
    return 0;
}
