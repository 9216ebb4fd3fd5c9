/* The file is gzipped text with numbers in hexadecimal. Lines of other kinds are ignored.
 *
 *     G OFFSET ADDRESS SIZE                       a segment
 *     S TEXT                                      a string; they are numbered from 0
 *     F NAME FILE LINE HOME_FILE HOME_LINE        a frame of the next place, outermost first
 *     P ADDRESS START FROM_DEBUG_INFO             a place
 */
#include "symbol/places.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

#include "base/file.h"

const struct place *places_find(const struct places *places, uint64_t address)
{
    uint32_t id = id_map_get(&places->ids, address);
    return id < places->places.count ? &places->places.items[id] : NULL;
}

static int grade(const struct places *places, const struct place *place)
{
    return 2 * place->from_debug_info + (places->frames.items[place->first].name[0] != '\0');
}

void places_add(struct places *places, struct place place)
{
    place.count = places->frames.count - place.first;
    uint32_t *id = id_map_slot(&places->ids, place.address);
    if (*id == NONE) {
        *id = places->places.count;
        VECTOR_PUSH(places->places, place);
    } else if (grade(places, &place) > grade(places, &places->places.items[*id])) {
        places->places.items[*id] = place;
    } else {
        places->frames.count = place.first;
        return;
    }
    places->has_debug_info |= place.from_debug_info;
    places->unsaved = true;
}

bool places_link_address(const struct places *places, uint64_t offset, uint64_t *address)
{
    for (size_t i = 0; i < places->segments.count; i++) {
        const struct segment *segment = &places->segments.items[i];
        if (offset - segment->offset < segment->size) {
            *address = offset - segment->offset + segment->address;
            return true;
        }
    }
    return false;
}

struct loader {
    struct places *places;
    VECTOR(const char *) strings;
    uint32_t first_frame;
    bool wants_segments;
};

static const char *loaded_string(const struct loader *loader, uint64_t id)
{
    return id < loader->strings.count ? loader->strings.items[id] : intern("");
}

static void load_line(struct loader *loader, char *line)
{
    struct places *places = loader->places;
    if (!line[0] || line[1] != ' ')
        return;
    uint64_t numbers[5] = {0};
    char *at = line + 1;
    for (size_t i = 0; i < COUNT_OF(numbers) && line[0] != 'S' && *at; i++)
        numbers[i] = strtoull(at, &at, 16);
    if (line[0] == 'S') {
        VECTOR_PUSH(loader->strings, intern(line + 2));
    } else if (line[0] == 'G' && loader->wants_segments) {
        VECTOR_PUSH(places->segments, (struct segment){numbers[0], numbers[1], numbers[2]});
    } else if (line[0] == 'F') {
        VECTOR_PUSH(places->frames, (struct place_frame){loaded_string(loader, numbers[0]),
                                                         loaded_string(loader, numbers[1]),
                                                         loaded_string(loader, numbers[3]),
                                                         numbers[2], numbers[4]});
    } else if (line[0] == 'P' && places->frames.count > loader->first_frame) {
        places_add(places, (struct place){numbers[0], numbers[1], loader->first_frame,
                                          .from_debug_info = numbers[2]});
        loader->first_frame = places->frames.count;
    }
}

void places_load(struct places *places, const char *folder, const char *key)
{
    AUTO_FREE char *path = xformat("%s/%s.symbols.gz", folder, key);
    struct contents contents;
    if (access(path, F_OK) < 0 || contents_read(path, NULL, &contents) < 0)
        return;
    struct loader loader = {places, .first_frame = places->frames.count,
                            .wants_segments = places->segments.count == 0};
    bool unsaved = places->unsaved;
    for (char *rest = contents.data; rest;)
        load_line(&loader, strsep(&rest, "\n"));
    places->unsaved = unsaved;
    free(loader.strings.items);
    free(contents.data);
}

struct saver {
    gzFile file;
    struct id_map string_ids;
    uint32_t string_count;
};

static uint32_t save_string(struct saver *saver, const char *text)
{
    uint32_t *id = id_map_slot(&saver->string_ids, (uintptr_t)text);
    if (*id == NONE) {
        *id = saver->string_count++;
        gzputs(saver->file, "S ");
        gzwrite(saver->file, text, strcspn(text, "\n"));
        gzputc(saver->file, '\n');
    }
    return *id;
}

static void save_place(struct saver *saver, const struct places *places, const struct place *place)
{
    for (uint32_t i = 0; i < place->count; i++) {
        const struct place_frame *frame = &places->frames.items[place->first + i];
        uint32_t name = save_string(saver, frame->name);
        uint32_t file = save_string(saver, frame->file);
        uint32_t home_file = save_string(saver, frame->home_file);
        gzprintf(saver->file, "F %x %x %x %x %x\n", name, file, frame->line, home_file,
                 frame->home_line);
    }
    gzprintf(saver->file, "P %" PRIx64 " %" PRIx64 " %d\n", place->address, place->start,
             place->from_debug_info);
}

static int write_file(const struct places *places, const char *path)
{
    unlink(path);
    struct saver saver = {.file = gzopen(path, "wb1xe")};
    if (!saver.file)
        return errno;
    for (size_t i = 0; i < places->segments.count; i++) {
        const struct segment *segment = &places->segments.items[i];
        gzprintf(saver.file, "G %" PRIx64 " %" PRIx64 " %" PRIx64 "\n", segment->offset,
                 segment->address, segment->size);
    }
    for (size_t i = 0; i < places->places.count; i++)
        save_place(&saver, places, &places->places.items[i]);
    id_map_free(&saver.string_ids);
    return gzclose(saver.file) == Z_OK ? 0 : errno ? errno : EIO;
}

int places_save(struct places *places, const char *folder, const char *key)
{
    mkdir(folder, 0777);
    int lock = open(folder, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (lock < 0)
        return errno == ENOENT ? EACCES : errno;
    flock(lock, LOCK_EX);
    places_load(places, folder, key); /* what another client has added meanwhile */

    AUTO_FREE char *path = xformat("%s/%s.symbols.gz", folder, key);
    AUTO_FREE char *temporary = xformat("%s/.%s.tmp", folder, key);
    int error = write_file(places, temporary);
    if (error == 0 && rename(temporary, path) < 0)
        error = errno;
    if (error != 0)
        unlink(temporary);
    close(lock);
    places->unsaved = error != 0;
    return error;
}

void places_free(struct places *places)
{
    free(places->segments.items);
    free(places->places.items);
    free(places->frames.items);
    id_map_free(&places->ids);
}
