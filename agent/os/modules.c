#include "os/modules.h"

#include <errno.h>
#include <fcntl.h>
#include <link.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>

#include "os/glibc.h"
#include "os/object.h"
#include "os/objects.h"
#include "os/proc.h"
#include "os/process.h"
#include "os/unloading.h"
#include "util/hash.h"
#include "util/lock.h"
#include "util/pages.h"
#include "util/self.h"

#define DELETED " (deleted)"

enum { MODULES_MAX = 1 << 13, PATH_BYTES = 1 << 21 };

static struct lock lock;
static struct module *list;
static _Atomic size_t count;
static char *paths;
static size_t paths_used;
static uint64_t refreshes;
static _Atomic uint64_t unloads;

/* The linker defines these around the agent's own code. */
extern const char __ehdr_start[] __attribute__((visibility("hidden")));
extern const char _end[] __attribute__((visibility("hidden")));

static void read_build_id(const struct dl_phdr_info *object, char text[BUILD_ID_TEXT_MAX])
{
    size_t size = 0;
    const unsigned char *id = object_note(object, "GNU", NT_GNU_BUILD_ID, &size);
    for (size_t byte = 0; id && size <= BUILD_ID_TEXT_MAX / 2 && byte < size; byte++) {
        text[2 * byte] = "0123456789abcdef"[id[byte] >> 4];
        text[2 * byte + 1] = "0123456789abcdef"[id[byte] & 15];
    }
}

static const char *keep_path(const char *path, size_t length)
{
    if (paths_used + length + 1 > PATH_BYTES)
        return "[unknown]";
    char *kept = memcpy(paths + paths_used, path, length);
    paths_used += length + 1;
    return kept;
}

/* The loader has no name for the program, and keeps a relative name as it was given. */
static const char *path_from_kernel(uintptr_t address)
{
    const char *found = NULL;
    struct text maps = {0};
    proc_read_file("/proc/thread-self/maps", &maps);
    for (char *line = maps.data, *end; line && (end = strchr(line, '\n')); line = end + 1) {
        char *rest;
        if (strtoull(line, &rest, 16) > address || strtoull(rest + 1, &rest, 16) <= address)
            continue;
        const char *path = memchr(rest, '/', end - rest);
        size_t length = path ? (size_t)(end - path) : 0;
        if (length > strlen(DELETED) && !memcmp(end - strlen(DELETED), DELETED, strlen(DELETED)))
            length -= strlen(DELETED);
        found = path ? keep_path(path, length) : NULL;
        break;
    }
    text_free(&maps);
    return found;
}

static const char *path_of(const struct dl_phdr_info *object, uintptr_t address)
{
    uintptr_t vdso = getauxval(AT_SYSINFO_EHDR);
    if (vdso && (uintptr_t)object->dlpi_phdr - vdso < (uintptr_t)getpagesize())
        return "[vdso]";
    /* Without a base address the loader itself was executed, and the link leads there. */
    const char *program = process_executable();
    if (!object->dlpi_name[0] && getauxval(AT_BASE) && program[0] && !strstr(program, DELETED))
        return keep_path(program, strlen(program));
    const char *path = object->dlpi_name[0] == '/' ? NULL : path_from_kernel(address);
    const char *name = object->dlpi_name[0] ? object->dlpi_name : program_invocation_name;
    return path ? path : keep_path(name, strlen(name));
}

static bool same_module(const struct module *known, const struct module *found, const char *name)
{
    return known->start == found->start && known->end == found->end &&
           strcmp(known->build_id, found->build_id) == 0 &&
           (name[0] != '/' || strcmp(known->path, name) == 0);
}

static void mark_unloaded(struct module *module)
{
    if (!atomic_exchange(&module->unloaded, true))
        unloads++;
}

/* A library that is loaded again at its old place gets its old entry. */
static void enter(struct module *found, const struct dl_phdr_info *object)
{
    struct module *entry = NULL;
    for (size_t i = 0; i < count; i++) {
        if (same_module(&list[i], found, object->dlpi_name))
            entry = &list[i];
        else if (list[i].start < found->end && found->start < list[i].end)
            mark_unloaded(&list[i]);
    }
    if (!entry && count < MODULES_MAX) {
        found->path = path_of(object, found->start);
        found->index = count;
        entry = memcpy(&list[count], found, sizeof(*found));
        count++;
    }
    if (entry) {
        entry->unloaded = false;
        entry->seen_in = refreshes;
    }
}

static void enter_object(const struct dl_phdr_info *object, void *unused)
{
    (void)unused;
    if (!list)
        list = pages_map(MODULES_MAX * sizeof(*list));
    if (!paths)
        paths = pages_map(PATH_BYTES);
    uintptr_t mask = getpagesize() - 1;
    for (size_t i = 0; list && paths && i < object->dlpi_phnum; i++) {
        const ElfW(Phdr) *header = &object->dlpi_phdr[i];
        if (header->p_type != PT_LOAD || !(header->p_flags & PF_X))
            continue;
        uintptr_t start = object->dlpi_addr + header->p_vaddr;
        struct module found = {.start = start & ~mask,
                               .end = (start + header->p_memsz + mask) & ~mask,
                               .offset = header->p_offset & ~mask};
        read_build_id(object, found.build_id);
        enter(&found, object);
    }
}

static void add_to_digest(const struct dl_phdr_info *object, void *pointer)
{
    uint64_t *digest = pointer;
    *digest = hash_combine(*digest, (uintptr_t)object->dlpi_phdr);
    *digest = hash_combine(*digest, (uintptr_t)object->dlpi_name + object->dlpi_phnum);
}

static void refresh_locked(void)
{
    static uint64_t digest_seen;
    uint64_t digest = unloads + unloading_generation();
    if (objects_each(add_to_digest, &digest) && digest == digest_seen)
        return;
    refreshes++;
    digest_seen = 0;
    if (!objects_each(enter_object, NULL))
        return;
    digest_seen = digest;
    for (size_t i = 0; i < count; i++)
        if (list[i].seen_in != refreshes)
            mark_unloaded(&list[i]);
}

/* The lock's holder may be a thread that has crashed, and waits for this very dump. */
static bool begin_change(void)
{
    self_enter();
    bool locked = lock_take_within(&lock, SECOND);
    if (!locked)
        self_leave();
    return locked;
}

static void end_change(void)
{
    lock_release(&lock);
    self_leave();
}

void modules_refresh(void)
{
    int saved_errno = errno;
    if (begin_change()) {
        refresh_locked();
        end_change();
    }
    errno = saved_errno;
}

void modules_drop_unloaded(void)
{
    for (size_t i = 0; i < count; i++)
        if (!glibc_has_object((const void *)list[i].start))
            mark_unloaded(&list[i]);
}

uint64_t modules_unloads(void)
{
    return unloads;
}

size_t modules_count(void)
{
    return count;
}

const struct module *modules_at(size_t index)
{
    return &list[index];
}

const struct module *modules_find(uintptr_t address)
{
    for (size_t i = 0, end = count; i < end; i++)
        if (address - list[i].start < list[i].end - list[i].start && !list[i].unloaded)
            return &list[i];
    return NULL;
}

const struct module *modules_locate(uintptr_t address)
{
    const struct module *known = modules_find(address);
    struct dl_phdr_info object;
    if (known || !objects_find((const void *)address, &object))
        return known;
    int saved_errno = errno;
    if (begin_change()) {
        enter_object(&object, NULL);
        end_change();
    }
    errno = saved_errno;
    return modules_find(address);
}

void modules_confirm(const uintptr_t *return_addresses, size_t address_count)
{
    int saved_errno = errno;
    if (!begin_change())
        return;
    struct dl_phdr_info object;
    for (size_t i = 0; i < address_count; i++)
        if (objects_find((const void *)(return_addresses[i] - 1), &object))
            enter_object(&object, NULL);
    end_change();
    errno = saved_errno;
}

bool modules_is_agent(uintptr_t address)
{
    return address >= (uintptr_t)__ehdr_start && address < (uintptr_t)_end;
}

void module_describe(struct text *json, const struct module *module, uintptr_t start)
{
    json_open(json, NULL, '{');
    json_string(json, "path", module->path);
    json_string(json, "build_id", module->build_id);
    json_integer(json, "start", (int64_t)start);
    json_integer(json, "end", (int64_t)(start + module->end - module->start));
    json_integer(json, "offset", (int64_t)module->offset);
    if (module->unloaded)
        json_boolean(json, "unloaded", true);
    json_close(json, '}');
}

void modules_describe(struct text *json)
{
    modules_refresh();
    json_open(json, "modules", '[');
    for (size_t i = 0; i < count; i++)
        module_describe(json, &list[i], list[i].start);
    json_close(json, ']');
}

void modules_after_fork(void)
{
    lock.state = LOCK_FREE;
}
