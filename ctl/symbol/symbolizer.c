#include "symbol/symbolizer.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <xxhash.h>

#include "base/copy.h"
#include "base/progress.h"
#include "base/untrusted.h"
#include "layout.h"
#include "model/rewrite.h"
#include "symbol/deleted_file.h"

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
    VECTOR(char *) recordings; /* folders with saved symbols; new ones are saved in the first */
    VECTOR(int) pids;          /* processes that may still have the binaries mapped */
    struct binary_search search;
    VECTOR(struct object *) objects;
    struct id_map object_ids;
    struct object *recent; /* asked about last */
};

struct symbolizer *symbolizer_new(const char *recording_folder, const char *sysroot)
{
    struct symbolizer *symbolizer = xcalloc(1, sizeof(*symbolizer));
    if (recording_folder)
        symbolizer_add_recording(symbolizer, recording_folder);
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
    for (size_t i = 0; i < symbolizer->recordings.count; i++)
        free(symbolizer->recordings.items[i]);
    free(symbolizer->recordings.items);
    free(symbolizer->pids.items);
    free(symbolizer);
}

void symbolizer_add_recording(struct symbolizer *symbolizer, const char *folder)
{
    VECTOR_PUSH(symbolizer->recordings, xstrdup(folder));
}

void symbolizer_add_process(struct symbolizer *symbolizer, int pid)
{
    enum { PROCESSES_MAX = 64 };
    if (symbolizer->pids.count < PROCESSES_MAX)
        VECTOR_PUSH(symbolizer->pids, pid);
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
    for (size_t i = 0; i < symbolizer->recordings.count; i++)
        address_table_load(&object->table, symbolizer->recordings.items[i], key);
    *id = symbolizer->objects.count;
    VECTOR_PUSH(symbolizer->objects, object);
    return object;
}

/* Returns a descriptor of the binary's copy in a recording, or -1. */
static int open_copy(const struct symbolizer *symbolizer, const char *key)
{
    const char *file = intern_format(RECORDING_SYMBOLS "/%s" RECORDING_BINARY_SUFFIX, key);
    int descriptor = -1;
    for (size_t i = 0; i < symbolizer->recordings.count && descriptor < 0; i++)
        descriptor = open_beneath(symbolizer->recordings.items[i], file, O_RDONLY);
    return descriptor;
}

static int save_copy(const char *recording, const char *key, int descriptor)
{
    act_as_owner_of(recording);
    int folder = symbols_folder_open(recording), error = errno;
    const char *path = intern_format("/proc/self/fd/%d/%s" RECORDING_BINARY_SUFFIX, folder, key);
    if (folder >= 0) {
        error = access(path, F_OK) == 0 ? 0 : copy_to_new_file(descriptor, path);
        close(folder);
    }
    act_as_self();
    return error;
}

int symbolizer_provide(struct symbolizer *symbolizer, const char *path, int descriptor)
{
    struct module module = {.path = intern(path), .build_id = binary_build_id(descriptor)};
    int error = 0;
    if (symbolizer->recordings.count == 0) {
        struct object *object = find_object(symbolizer, &module);
        if (object->provided < 0 && !object->binary) {
            object->provided = descriptor;
            object->tried = false;
            return 0;
        }
    } else {
        error = save_copy(symbolizer->recordings.items[0], key_of(&module), descriptor);
    }
    close(descriptor);
    return error;
}

static void try_binary(const struct symbolizer *symbolizer, struct object *object)
{
    struct binary_search search = symbolizer->search;
    if (object->provided >= 0)
        search.copy = intern_format("/proc/%d/fd/%d", getpid(), object->provided);
    object->binary = binary_open(&object->module, &search, &object->cause);
}

static struct binary *open_binary(struct symbolizer *symbolizer, struct object *object)
{
    if (object->tried)
        return object->binary;
    object->tried = true;
    if (object->provided < 0)
        object->provided = open_copy(symbolizer, object->key);
    try_binary(symbolizer, object);
    for (size_t i = 0; i < symbolizer->pids.count && !object->binary && object->provided < 0; i++) {
        object->provided = deleted_file_open(symbolizer->pids.items[i], &object->module);
        if (object->provided >= 0)
            try_binary(symbolizer, object);
    }
    if (object->binary)
        binary_list_segments(object->binary, &object->table);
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
    struct address_table *table = &naming->objects[old->module]->table;
    for (uint32_t i = 0; i < entry->count; i++) {
        const struct symbolized_frame *known = address_table_frame(table, entry->first + i);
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

/* A wall profile's details list the locks that are globals. Each gets its "name" there. */
static void name_locks(struct symbolizer *symbolizer, const json_t *details)
{
    size_t i;
    json_t *lock;
    json_array_foreach (json_object_get(details, "locks"), i, lock) {
        struct module module = {intern(json_string_value(json_object_get(lock, "path"))),
                                intern(json_string_value(json_object_get(lock, "build_id"))),
                                .linked = true};
        uint64_t address = json_integer_value(json_object_get(lock, "linked"));
        struct object *object = find_object(symbolizer, &module);
        const struct address_info *entry = find_address(symbolizer, object, address, false);
        const char *name = entry ? address_table_frame(&object->table, entry->first)->name : "";
        if (name[0] && address != entry->start)
            name = intern_format("%s+0x%" PRIx64, name, address - entry->start);
        json_object_set_new(lock, "name", json_string(name));
    }
}

void symbolizer_name_frames(struct symbolizer *symbolizer, struct profile *profile)
{
    struct naming naming = begin_naming(symbolizer, profile);
    profile_rewrite(profile, name_frame, &naming);
    for (size_t i = 0; i < profile->sources.count; i++)
        name_locks(symbolizer, profile->sources.items[i].details);
    for (size_t i = 0; i < profile->modules.count; i++) {
        const struct object *object = naming.objects[i];
        if (naming.lacks_names[i] && !object->binary && object->module.path[0] != '[')
            profile->modules.items[i].unusable = object->cause;
        uint32_t id =
            id_map_get(&symbolizer->object_ids, (uintptr_t)key_of(&profile->modules.items[i]));
        if (id < symbolizer->objects.count && symbolizer->objects.items[id]->binary)
            profile->modules.items[i].debug_fault =
                binary_debug_fault(symbolizer->objects.items[id]->binary);
    }
    end_naming(&naming);
}

void symbolizer_look_up(struct symbolizer *symbolizer, const struct profile *profile)
{
    struct naming naming = begin_naming(symbolizer, profile);
    for (size_t i = 0; i < profile->frames.count; i++)
        look_up_frame(&naming, profile, &profile->frames.items[i]);
    for (size_t i = 0; i < profile->sources.count; i++)
        name_locks(symbolizer, profile->sources.items[i].details);
    end_naming(&naming);
}

static bool can_be_read(const struct object *object)
{
    int descriptor =
        open_regular(object->provided >= 0 ? intern_format("/proc/self/fd/%d", object->provided)
                                           : binary_path(object->binary));
    if (descriptor >= 0)
        close(descriptor);
    return descriptor >= 0 || errno != EACCES;
}

/* Root saves as the recording's owner, who must be able to replace the files, and must not learn
 * the names in a binary that only root can read. */
int symbolizer_save(struct symbolizer *symbolizer)
{
    if (symbolizer->recordings.count == 0)
        return 0;
    const char *recording = symbolizer->recordings.items[0];
    int error = 0;
    act_as_owner_of(recording);
    for (size_t i = 0; i < symbolizer->objects.count && !error; i++) {
        struct object *object = symbolizer->objects.items[i];
        if (object->table.unsaved && object->binary && can_be_read(object))
            error = address_table_save(&object->table, recording, object->key);
    }
    act_as_self();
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
    return entry ? address_table_frame(&object->table, entry->first + entry->count - 1) : NULL;
}
