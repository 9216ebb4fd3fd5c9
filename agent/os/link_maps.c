#include "os/link_maps.h"

#include <stdatomic.h>

#include "os/object.h"
#include "os/readable.h"
#include "util/compiler.h"

/* glibc's struct link_map begins like this. */
struct map_start {
    struct link_map public;
    const struct link_map *real;
};

/* Its members from l_phdr to the first bit fields, which are the same from 2.28 to 2.34. */
struct map_middle {
    const ElfW(Phdr) * headers;
    ElfW(Addr) entry;
    ElfW(Half) header_count;
    uintptr_t search_lists[4], loader, versions;
    uint32_t counts[4];
    uintptr_t gnu_hash_parts[3];
    uint32_t open_count, flags;
};

enum { TYPE_MASK = 3, TYPE_OPENED = 2 };
enum { WORDS_SEARCHED = 136, HINT_COUNT = 1 << 10, HINT_SHIFT = 14, WALKS_MAX = 100 };

/* Indexes of words in a link map, and bits of its flags. Threads that race store the same. */
static _Atomic unsigned middle_word, start_word, relocated_bit;

/* The map that was last found near an address. It may have been freed since. */
static const struct link_map *_Atomic hints[HINT_COUNT] LARGE;

extern const ElfW(Ehdr) __ehdr_start HIDDEN;

static uintptr_t word_of(const struct link_map *map, unsigned index)
{
    return ((const volatile uintptr_t *)map)[index];
}

static const volatile struct map_middle *middle_of(const struct link_map *map)
{
    return (const volatile struct map_middle *)((const uintptr_t *)map + middle_word);
}

static const struct link_map *next_of(const struct link_map *map)
{
    return __atomic_load_n(&map->l_next, __ATOMIC_ACQUIRE);
}

static unsigned find_word(const struct link_map *map, unsigned first, uintptr_t value)
{
    for (unsigned i = first; i < WORDS_SEARCHED; i++)
        if (word_of(map, i) == value)
            return i;
    return 0;
}

/* The first call comes while the agent is being loaded, so the list holds still. */
static bool learn_layout(void)
{
    const struct link_map *own = _r_debug.r_map;
    while (own && own->l_ld != _DYNAMIC)
        own = own->l_next;
    uintptr_t base = (uintptr_t)&__ehdr_start;
    unsigned headers = own ? find_word(own, 0, base + __ehdr_start.e_phoff) : 0;
    if (!headers)
        return false;
    middle_word = headers;
    const volatile struct map_middle *middle = middle_of(own);
    unsigned start = find_word(own, middle_word + sizeof(*middle) / sizeof(uintptr_t), base);
    uintptr_t size = word_of(own, start + 1) - base;
    uint32_t flags = middle->flags & ~TYPE_MASK;
    if (!start || middle->header_count != __ehdr_start.e_phnum || !flags ||
        (uintptr_t)_DYNAMIC - base >= size || middle->gnu_hash_parts[0] - base >= size)
        return false;
    relocated_bit = flags & -flags;
    start_word = start;
    return true;
}

static bool can_be_unloaded(const struct link_map *map)
{
    return (middle_of(map)->flags & TYPE_MASK) == TYPE_OPENED;
}

/* For a pointer that may be stale, or may have been read from freed memory. */
static bool looks_like_map(const struct link_map *map)
{
    uintptr_t first = (uintptr_t)map & -(uintptr_t)SMALLEST_PAGE;
    uintptr_t last = ((uintptr_t)map + (start_word + 1) * sizeof(uintptr_t)) & -SMALLEST_PAGE;
    return map && (uintptr_t)map % sizeof(uintptr_t) == 0 && page_is_readable(first) &&
           (last == first || page_is_readable(last)) &&
           ((const volatile struct map_start *)map)->real == map;
}

static struct dl_phdr_info describe(const struct link_map *map)
{
    return (struct dl_phdr_info){.dlpi_addr = map->l_addr,
                                 .dlpi_phdr = middle_of(map)->headers,
                                 .dlpi_phnum = middle_of(map)->header_count};
}

static bool holds(const struct link_map *map, uintptr_t address)
{
    if (address < word_of(map, start_word) || address >= word_of(map, start_word + 1))
        return false;
    if (can_be_unloaded(map))
        return true;
    /* The kernel maps the program and the loader, and may put other objects between segments. */
    struct dl_phdr_info object = describe(map);
    return object_segment(&object, (const void *)address) ||
           object_segment(&object, (const void *)(address | (SMALLEST_PAGE - 1)));
}

/* Returns false if the list changed under the walk. Opened objects come after all others. */
static bool walk(uintptr_t address, const struct link_map **holder)
{
    const struct link_map *map = _r_debug.r_map;
    while (!holds(map, address)) {
        const struct link_map *next = next_of(map);
        if (!next) {
            /* free() may have cleared the pointer. */
            *holder = NULL;
            return !can_be_unloaded(map) ||
                   (looks_like_map(map->l_prev) && next_of(map->l_prev) == map);
        }
        if ((can_be_unloaded(map) && !looks_like_map(next)) || next->l_prev != map)
            return false;
        map = next;
    }
    *holder = map;
    return true;
}

static bool is_listed(const struct link_map *map)
{
    if (!looks_like_map(map))
        return false;
    const struct link_map *before = map->l_prev;
    return map == _r_debug.r_map || (looks_like_map(before) && next_of(before) == map);
}

static bool has_begun_to_initialize(const struct link_map *map)
{
    return middle_of(map)->flags & relocated_bit << 1;
}

/* A dlopen can fail, and changes protections, until its first constructor runs. That is one of this
 * object's or of a later one's. The mark of that is cleared at exit, the program's first. */
static bool is_ready(const struct link_map *map)
{
    if (!(middle_of(map)->flags & relocated_bit))
        return false;
    if (!can_be_unloaded(map) || !has_begun_to_initialize(_r_debug.r_map))
        return true;
    while (!has_begun_to_initialize(map))
        if (!looks_like_map(map = next_of(map)))
            return false;
    return true;
}

bool link_maps_find(const void *address, struct found_object *found)
{
    if (!start_word && !learn_layout())
        return false;
    uintptr_t at = (uintptr_t)address;
    const struct link_map *_Atomic *hint = &hints[(at >> HINT_SHIFT) % HINT_COUNT];
    const struct link_map *map = *hint;
    if (!is_listed(map) || !holds(map, at)) {
        map = NULL;
        for (int walks = 0; walks < WALKS_MAX && !walk(at, &map);)
            walks++;
        if (!map)
            return false;
        /* The others are found quickly, and with no system call. */
        if (can_be_unloaded(map))
            *hint = map;
    }
    *found = (struct found_object){map, word_of(map, start_word), word_of(map, start_word + 1), 0};
    return is_ready(map);
}

const void *link_maps_eh_frame_header(const struct link_map *map)
{
    struct dl_phdr_info object = describe(map);
    const ElfW(Phdr) *header = object_header(&object, PT_GNU_EH_FRAME);
    return header ? (const void *)(object.dlpi_addr + header->p_vaddr) : NULL;
}
