#include "model/rewrite.h"

#include <stdlib.h>

/* Old frame i is replaced by the new frames ids[first[i]] up to ids[first[i + 1]]. */
struct replacements {
    uint32_t *first;
    VECTOR(uint32_t) ids;
};

static struct replacements rewrite_frames(struct profile *profile, frame_rewriter *rewriter,
                                          void *context)
{
    AUTO_FREE struct frame *old = profile->frames.items;
    size_t old_count = profile->frames.count;
    profile->frames.items = NULL;
    profile->frames.count = profile->frames.capacity = 0;
    id_map_free(&profile->frame_ids);

    struct replacements result = {.first = xcalloc(old_count + 1, sizeof(uint32_t))};
    AUTO_FREE_ITEMS struct frame_list list = {0};
    for (size_t i = 0; i < old_count; i++) {
        list.count = 0;
        rewriter(context, profile, &old[i], &list);
        for (size_t k = 0; k < list.count; k++)
            VECTOR_PUSH(result.ids, profile_frame(profile, list.items[k]));
        result.first[i + 1] = result.ids.count;
    }
    return result;
}

static bool changes_nothing(const struct replacements *replacements, size_t old_count)
{
    if (replacements->ids.count != old_count)
        return false;
    for (size_t i = 0; i < old_count; i++)
        if (replacements->first[i] != i || replacements->ids.items[i] != i)
            return false;
    return true;
}

/* Returns the new node for each old one. */
static uint32_t *rewrite_nodes(struct profile *profile, const struct replacements *replacements)
{
    AUTO_FREE struct node *old = profile->nodes.items;
    size_t old_count = profile->nodes.count;
    profile->nodes.items = NULL;
    profile->nodes.count = profile->nodes.capacity = 0;
    id_map_free(&profile->node_ids);

    uint32_t *moved = id_array(old_count);
    for (size_t i = 0; i < old_count; i++) {
        uint32_t node = old[i].parent == NONE ? NONE : moved[old[i].parent];
        const uint32_t *first = &replacements->first[old[i].frame];
        for (uint32_t k = first[0]; k < first[1] && k < replacements->ids.count; k++)
            node = profile_node(profile, node, replacements->ids.items[k]);
        moved[i] = node;
    }
    return moved;
}

static void move(struct profile *profile, const uint32_t *moved, uint32_t *node)
{
    *node = moved[*node] != NONE ? moved[*node] : profile_empty_stack(profile);
}

void profile_rewrite(struct profile *profile, frame_rewriter *rewriter, void *context)
{
    size_t old_count = profile->frames.count;
    struct replacements replacements = rewrite_frames(profile, rewriter, context);
    if (!changes_nothing(&replacements, old_count)) {
        AUTO_FREE uint32_t *moved = rewrite_nodes(profile, &replacements);
        for (size_t i = 0; i < profile->samples.count; i++)
            move(profile, moved, &profile->samples.items[i].node);
        for (size_t i = 0; i < profile->edges.count; i++)
            move(profile, moved, &profile->edges.items[i].node);
        for (size_t i = 0; i < profile->routines.count; i++)
            move(profile, moved, &profile->routines.items[i].node);
    }
    free(replacements.first);
    free(replacements.ids.items);
}
