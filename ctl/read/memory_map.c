#include "read/memory_map.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"

enum { RANGES_MAX = 1 << 14 }; /* each new address searches them all */

void memory_map_add(struct memory_map *map, struct mapped_range range, struct module module)
{
    if (map->ranges.count == RANGES_MAX)
        return;
    range.module = profile_module(map->profile, module);
    VECTOR_PUSH(map->ranges, range);
}

void memory_map_read(struct memory_map *map, struct lines lines)
{
    const char *build = "$build";
    while (lines_next(&lines)) {
        AUTO_FREE char *line = xstrndup(lines.line, lines.line_end - lines.line);
        struct mapped_range range = {0};
        char permissions[5];
        int at = 0;
        if (starts_with(line, "build="))
            build = intern(line + strlen("build="));
        if (sscanf(line, "%" SCNx64 "-%" SCNx64 " %4s %" SCNx64 " %*s %*s %n", &range.start,
                   &range.end, permissions, &range.offset, &at) != 4 ||
            at == 0 || !line[at] || !strchr(permissions, 'x'))
            continue;
        const char *path = line + at;
        if (starts_with(path, "$build"))
            path = intern_format("%s%s", build, path + strlen("$build"));
        memory_map_add(map, range, (struct module){.path = path});
    }
}

uint32_t memory_map_frame(struct memory_map *map, uint64_t address)
{
    uint32_t *id = id_map_slot(&map->frames, address);
    if (*id != NONE)
        return *id;
    struct frame frame = {.function = NONE, .module = NONE, .address = address};
    for (size_t i = 0; i < map->ranges.count && frame.module == NONE; i++) {
        const struct mapped_range *range = &map->ranges.items[i];
        if (address >= range->start && address < range->end) {
            frame.module = range->module;
            frame.address = address - range->start + range->offset;
        }
    }
    *id = profile_frame(map->profile, frame);
    return *id;
}

void memory_map_free(struct memory_map *map)
{
    free(map->ranges.items);
    id_map_free(&map->frames);
}
