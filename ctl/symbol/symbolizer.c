#include "symbol/symbolizer.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#include <xxhash.h>

#include "base/copy.h"
#include "base/progress.h"
#include "layout.h"
#include "model/rewrite.h"

/* One binary, which several modules may stand for. */
struct object {
    const char *key; /* names its file of saved symbols */
    struct module module;
    struct address_table table;
    struct binary *binary;
    int provided; /* a descriptor of its file, or -1 */
    bool tried;
    const char *cause; /* why there is no binary */
};

struct symbolizer {
    char *folder; /* of saved symbols, or NULL */
    struct binary_search search;
    VECTOR(struct object *) objects;
    struct id_map object_ids;
    struct object *recent; /* asked about last */
};

struct symbolizer *symbolizer_new(const char *recording_folder, const char *sysroot)
{
    struct symbolizer *symbolizer = xcalloc(1, sizeof(*symbolizer));
    if (recording_folder)
        symbolizer->folder = xformat("%s/" RECORDING_SYMBOLS, recording_folder);
    /* libdwfl takes a relative folder to be relative to the binary. /proc/PID/root must stay a
     * link. */
    AUTO_FREE char *absolute = sysroot && sysroot[0] != '/' ? realpath(sysroot, NULL) : NULL;
    symbolizer->search.sysroot = sysroot ? intern(absolute ? absolute : sysroot) : NULL;
    return symbolizer;
}

void symbolizer_free(struct symbolizer *symbolizer)
{
    if (!symbolizer)
        return;
    for (size_t i = 0; i < symbolizer->objects.count; i++) {
        binary_close(symbolizer->objects.items[i]->binary);
        address_table_free(&symbolizer->objects.items[i]->table);
        if (symbolizer->objects.items[i]->provided >= 0)
            close(symbolizer->objects.items[i]->provided);
        free(symbolizer->objects.items[i]);
    }
    free(symbolizer->objects.items);
    id_map_free(&symbolizer->object_ids);
    free(symbolizer->folder);
    free(symbolizer);
}

void symbolizer_set_profile_time(struct symbolizer *symbolizer, time_t time)
{
    symbolizer->search.profile_time = time;
}

time_t symbolizer_profile_time(const struct symbolizer *symbolizer)
{
    return symbolizer->search.profile_time;
}

void symbolizer_skip_slow_sources(struct symbolizer *symbolizer)
{
    symbolizer->search.skips_slow_sources = true;
}

/* The key becomes a file name, so a build ID is taken only if it looks like one. */
static const char *key_of(const struct module *module)
{
    size_t length = strlen(module->build_id);
    if (length > 0 && length <= 128 && strspn(module->build_id, "0123456789abcdef") == length)
        return module->build_id;
    return intern_format("path-%016" PRIx64,
                         (uint64_t)XXH3_64bits(module->path, strlen(module->path)));
}

static struct object *find_object(struct symbolizer *symbolizer, const struct module *module)
{
    struct object *recent = symbolizer->recent;
    if (recent && recent->module.path == module->path &&
        recent->module.build_id == module->build_id)
        return recent;
    const char *key = key_of(module);
    uint32_t *id = id_map_slot(&symbolizer->object_ids, (uintptr_t)key);
    if (*id < symbolizer->objects.count)
        return symbolizer->recent = symbolizer->objects.items[*id];
    struct object *object = xcalloc(1, sizeof(*object));
    object->key = key;
    object->provided = -1;
    object->module = *module;
    if (symbolizer->folder)
        address_table_load(&object->table, symbolizer->folder, key);
    *id = symbolizer->objects.count;
    VECTOR_PUSH(symbolizer->objects, object);
    return object;
}

static const char *copy_path(const struct symbolizer *symbolizer, const char *key)
{
    return intern_format("%s/%s" RECORDING_BINARY_SUFFIX, symbolizer->folder, key);
}

int symbolizer_provide(struct symbolizer *symbolizer, const char *path, int descriptor)
{
    struct module module = {.path = intern(path), .build_id = binary_build_id(descriptor)};
    int error = 0;
    if (!symbolizer->folder) {
        struct object *object = find_object(symbolizer, &module);
        if (object->provided < 0 && !object->binary) {
            object->provided = descriptor;
            object->tried = false;
            return 0;
        }
    } else if (access(copy_path(symbolizer, key_of(&module)), F_OK) != 0 &&
               !binary_is_at_its_path(&module)) {
        mkdir(symbolizer->folder, 0777);
        error = copy_to_new_file(descriptor, copy_path(symbolizer, key_of(&module)));
    }
    close(descriptor);
    return error;
}

static const char *copy_of(const struct symbolizer *symbolizer, const struct object *object)
{
    if (object->provided >= 0)
        return intern_format("/proc/%d/fd/%d", getpid(), object->provided);
    const char *path = symbolizer->folder ? copy_path(symbolizer, object->key) : NULL;
    return path && access(path, F_OK) == 0 ? path : NULL;
}

static struct binary *open_binary(struct symbolizer *symbolizer, struct object *object)
{
    if (!object->tried) {
        object->tried = true;
        struct binary_search search = symbolizer->search;
        search.copy = copy_of(symbolizer, object);
        object->binary = binary_open(&object->module, &search, &object->cause);
        if (object->binary)
            binary_list_segments(object->binary, &object->table);
    }
    return object->binary;
}

static bool link_address(struct symbolizer *symbolizer, struct object *object, bool linked,
                         uint64_t *address)
{
    if (!linked && object->table.segments.count == 0)
        open_binary(symbolizer, object);
    return linked || address_table_link_address(&object->table, *address, address);
}

/* `for_inlines` is for an address that has a name already: only debug information adds to it. */
static const struct address_info *find_address(struct symbolizer *symbolizer, struct object *object,
                                               uint64_t address, bool for_inlines)
{
    const struct address_info *entry = address_table_find(&object->table, address);
    if (entry && (entry->from_debug_info || symbolizer->search.skips_slow_sources))
        return entry;
    struct binary *binary = open_binary(symbolizer, object);
    if (!binary || (for_inlines && !binary_has_debug_info(binary)))
        return entry;
    binary_resolve(binary, address, &object->table);
    return address_table_find(&object->table, address);
}

/* One pass over a profile's frames. */
struct naming {
    struct symbolizer *symbolizer;
    struct object **objects; /* by module; NULL until needed */
    bool *lacks_names;       /* likewise */
    size_t done, total;
};

static const struct address_info *
look_up_frame(struct naming *naming, const struct profile *profile, const struct frame *frame)
{
    progress_update("naming functions", naming->done++, naming->total);
    if (frame->module == NONE)
        return NULL;
    const struct module *module = &profile->modules.items[frame->module];
    bool named = frame->function != NONE;
    if (named && (!module->linked || frame->address == 0))
        return NULL;
    struct object **object = &naming->objects[frame->module];
    if (!*object)
        *object = find_object(naming->symbolizer, module);
    uint64_t address = frame->address;
    const struct address_info *entry =
        link_address(naming->symbolizer, *object, module->linked, &address)
            ? find_address(naming->symbolizer, *object, address, named)
            : NULL;
    naming->lacks_names[frame->module] |= !entry && !named;
    return entry;
}

static void name_frame(void *context, struct profile *profile, const struct frame *old,
                       struct frame_list *replacements)
{
    struct naming *naming = context;
    const struct address_info *entry = look_up_frame(naming, profile, old);
    struct frame frame = *old;
    if (!entry) {
        if (frame.function == NONE)
            frame.function = profile_unnamed_function(profile, old->module, old->address);
        VECTOR_PUSH(*replacements, frame);
        return;
    }
    const struct address_table *table = &naming->objects[old->module]->table;
    for (uint32_t i = 0; i < entry->count; i++) {
        const struct symbolized_frame *known = &table->frames.items[entry->first + i];
        struct function function = {known->name, known->decl_file,
                                    profile->modules.items[old->module].path, known->decl_line,
                                    false};
        if (i == 0 && old->function != NONE)
            function.name = profile->functions.items[old->function].name;
        frame.function = function.name[0]
                             ? profile_function(profile, function)
                             : profile_unnamed_function(profile, old->module, entry->start);
        frame.inlined = i > 0;
        frame.file = known->file[0] ? known->file : old->file;
        frame.line = known->file[0] ? known->line : old->line;
        VECTOR_PUSH(*replacements, frame);
    }
}

static struct naming begin_naming(struct symbolizer *symbolizer, const struct profile *profile)
{
    return (struct naming){symbolizer, xcalloc(profile->modules.count, sizeof(struct object *)),
                           xcalloc(profile->modules.count, sizeof(bool)), 0, profile->frames.count};
}

static void end_naming(struct naming *naming)
{
    free(naming->objects);
    free(naming->lacks_names);
    progress_clear();
}

void symbolizer_name_frames(struct symbolizer *symbolizer, struct profile *profile)
{
    struct naming naming = begin_naming(symbolizer, profile);
    profile_rewrite(profile, name_frame, &naming);
    for (size_t i = 0; i < profile->modules.count; i++) {
        const struct object *object = naming.objects[i];
        if (naming.lacks_names[i] && !object->binary && object->module.path[0] != '[')
            profile->modules.items[i].unusable = object->cause;
    }
    end_naming(&naming);
}

void symbolizer_look_up(struct symbolizer *symbolizer, const struct profile *profile)
{
    struct naming naming = begin_naming(symbolizer, profile);
    for (size_t i = 0; i < profile->frames.count; i++)
        look_up_frame(&naming, profile, &profile->frames.items[i]);
    end_naming(&naming);
}

int symbolizer_save(struct symbolizer *symbolizer)
{
    int error = 0;
    for (size_t i = 0; i < symbolizer->objects.count && symbolizer->folder && !error; i++) {
        struct object *object = symbolizer->objects.items[i];
        if (object->table.unsaved)
            error = address_table_save(&object->table, symbolizer->folder, object->key);
    }
    return error;
}

bool symbolizer_knows_inlines(struct symbolizer *symbolizer, const struct module *module)
{
    if (!module->path[0])
        return false;
    struct object *object = find_object(symbolizer, module);
    return object->table.has_debug_info ||
           (open_binary(symbolizer, object) && binary_has_debug_info(object->binary));
}

uint64_t symbolizer_same_inlining_size(struct symbolizer *symbolizer, const struct module *module,
                                       uint64_t address)
{
    struct binary *binary = find_object(symbolizer, module)->binary;
    return binary ? binary_same_inlining_size(binary, address) : 1;
}

struct binary *symbolizer_binary(struct symbolizer *symbolizer, const struct module *module,
                                 const char **cause)
{
    struct object *object = find_object(symbolizer, module);
    open_binary(symbolizer, object);
    *cause = object->cause;
    return object->binary;
}

bool symbolizer_link_address(struct symbolizer *symbolizer, const struct module *module,
                             uint64_t frame_address, uint64_t *address)
{
    *address = frame_address;
    return link_address(symbolizer, find_object(symbolizer, module), module->linked, address);
}

const struct symbolized_frame *symbolizer_innermost(struct symbolizer *symbolizer,
                                                    const struct module *module, uint64_t address)
{
    struct object *object = find_object(symbolizer, module);
    const struct address_info *entry = find_address(symbolizer, object, address, true);
    return entry ? &object->table.frames.items[entry->first + entry->count - 1] : NULL;
}
