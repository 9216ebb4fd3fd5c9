#include "load/suppressions.h"

#include <fnmatch.h>
#include <string.h>

#include "load/filter.h"
#include "model/amount.h"
#include "model/names.h"

/* A pattern matches anywhere, unless "^" or "$" anchors it, and only "*" is special in it. */
static char *as_shell_pattern(const char *pattern)
{
    char *shell = xcalloc(strlen(pattern) + 2, 2), *to = shell;
    if (*pattern == '^')
        pattern++;
    else
        *to++ = '*';
    for (; *pattern && strcmp(pattern, "$") != 0; *to++ = *pattern++)
        if (strchr("?[\\", *pattern))
            *to++ = '\\';
    *to = *pattern ? '\0' : '*';
    return shell;
}

static bool frame_matches(const struct profile *profile, const struct frame *frame,
                          const char *shell)
{
    const char *name = profile->functions.items[frame->function].name;
    const char *texts[] = {name, name_stem(name), frame->file,
                           frame->module == NONE ? "" : profile->modules.items[frame->module].path};
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        if (texts[i][0] && fnmatch(shell, texts[i], 0) == 0)
            return true;
    return false;
}

/* Returns the live bytes that it took out. */
static double suppress(struct profile *profile, const char *pattern)
{
    AUTO_FREE char *shell = as_shell_pattern(pattern);
    AUTO_FREE bool *frames = xcalloc(profile->frames.count, sizeof(bool));
    AUTO_FREE bool *nodes = xcalloc(profile->nodes.count, sizeof(bool));
    for (size_t i = 0; i < profile->frames.count; i++)
        frames[i] = frame_matches(profile, &profile->frames.items[i], shell);
    for (size_t i = 0; i < profile->nodes.count; i++) {
        const struct node *node = &profile->nodes.items[i];
        nodes[i] = frames[node->frame] || (node->parent != NONE && nodes[node->parent]);
    }
    struct measure live = {profile, profile_find_heap_metric(profile, "live")};
    double before = live.metric ? measure_total(live, EVERY_PHASE) : 0;
    filter_stacks(profile, nodes, false);
    return live.metric ? before - measure_total(live, EVERY_PHASE) : 0;
}

void suppressions_apply(struct profile *profile, const struct word_list *patterns)
{
    for (size_t i = 0; i < patterns->count; i++) {
        double bytes = suppress(profile, patterns->items[i]);
        if (bytes > 0)
            profile_note(profile, "Suppressed %s by leak:%s", amount(bytes, UNIT_BYTES).text,
                         patterns->items[i]);
    }
}
