#include "load/grouping.h"

#include <stdlib.h>
#include <string.h>

#include "model/names.h"
#include "model/rewrite.h"

struct regrouping {
    enum grouping by;
    struct function *functions; /* as they were */
};

const char *grouping_name(enum grouping by)
{
    static const char *const names[] = {"function", "line",    "file",   "class",
                                        "object",   "process", "thread", "reason"};
    return names[by];
}

/* What has no line, file or class still gets a row that says where it is. */
static struct function group_of(const struct profile *profile, const struct frame *frame,
                                struct function function, enum grouping by)
{
    const char *object =
        frame->module == NONE ? function.object : profile->modules.items[frame->module].path;
    const char *file = frame->file[0] ? frame->file : function.file;
    const char *short_object = object[0] ? intern(basename(object)) : intern("[unknown]");
    if (by == BY_LINE && file[0] && frame->line)
        return (struct function){intern_format("%s:%u", file, frame->line), file, object,
                                 frame->line, false};
    if (by == BY_LINE)
        return function;
    if (by == BY_OBJECT)
        return (struct function){short_object, .object = object};
    const char *name = by == BY_FILE ? file : function.unnamed ? "" : name_owner(function.name);
    if (!name[0])
        name = intern_format("[no %s%s%s]", grouping_name(by), object[0] ? " in " : "",
                             basename(object));
    return (struct function){name, file, object, 0, false};
}

static void group_frame(void *context, struct profile *profile, const struct frame *old,
                        struct frame_list *replacements)
{
    const struct regrouping *regrouping = context;
    struct frame frame = *old;
    frame.function = profile_function(
        profile, group_of(profile, old, regrouping->functions[old->function], regrouping->by));
    VECTOR_PUSH(*replacements, frame);
}

void profile_group(struct profile *profile, enum grouping by)
{
    if (by == BY_FUNCTION || by == BY_PROCESS || by == BY_THREAD || by == BY_REASON)
        return;
    struct regrouping regrouping = {by, profile->functions.items};
    profile->grouped = true;
    profile->functions.items = NULL;
    profile->functions.count = profile->functions.capacity = 0;
    id_map_free(&profile->function_ids);
    profile_rewrite(profile, group_frame, &regrouping);
    free(regrouping.functions);
}
