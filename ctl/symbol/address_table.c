/* The file is gzipped text with numbers in hexadecimal. Zeros at the end of a line may be left out,
 * and lines of other kinds are ignored.
 *
 *     G OFFSET ADDRESS SIZE                            a segment
 *     S TEXT                                           a string; they are numbered from 0
 *     F NAME FILE LINE DECL_FILE DECL_LINE IS_MANGLED  a frame of the next address, outermost first
 *     P ADDRESS START FROM_DEBUG_INFO                  an address
 */
#include "symbol/address_table.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

#include "base/file.h"
#include "base/untrusted.h"
#include "layout.h"
#include "model/names.h"

#define SYMBOLS_SIZE_MAX ((size_t)1 << 30)
enum { INLINED_MAX = 1024, SEGMENTS_MAX = 256, NUMBERS_MAX = 6 };

const struct address_info *address_table_find(const struct address_table *table, uint64_t address)
{
    uint32_t id = id_map_get(&table->ids, address);
    return id < table->entries.count ? &table->entries.items[id] : NULL;
}

const struct symbolized_frame *address_table_frame(struct address_table *table, uint32_t number)
{
    struct symbolized_frame *frame = &table->frames.items[number];
    if (frame->is_mangled) {
        uint32_t id = FIND_OR_PUSH(table->tidy_names, &table->tidy_name_ids, (uintptr_t)frame->name,
                                   name_tidy(frame->name, strlen(frame->name)));
        frame->name = table->tidy_names.items[id];
        frame->is_mangled = false;
    }
    return frame;
}

static int precision(const struct address_table *table, const struct address_info *entry)
{
    return 2 * entry->from_debug_info + (table->frames.items[entry->first].name[0] != '\0');
}

void address_table_add(struct address_table *table, struct address_info entry)
{
    entry.count = table->frames.count - entry.first;
    uint32_t *id = id_map_slot(&table->ids, entry.address);
    if (*id == NONE) {
        *id = table->entries.count;
        VECTOR_PUSH(table->entries, entry);
    } else if (precision(table, &entry) > precision(table, &table->entries.items[*id])) {
        table->entries.items[*id] = entry;
    } else {
        table->frames.count = entry.first;
        return;
    }
    table->has_debug_info |= entry.from_debug_info;
    table->unsaved = true;
}

bool address_table_link_address(const struct address_table *table, uint64_t offset,
                                uint64_t *address)
{
    for (size_t i = 0; i < table->segments.count; i++) {
        const struct segment *segment = &table->segments.items[i];
        if (offset - segment->offset < segment->size) {
            *address = offset - segment->offset + segment->address;
            return true;
        }
    }
    return false;
}

struct parser {
    struct address_table *table;
    VECTOR(const char *) strings;
    uint32_t first_frame;
    bool wants_segments;
};

static const char *loaded_string(const struct parser *parser, uint64_t id)
{
    return id < parser->strings.count ? parser->strings.items[id] : intern("");
}

static void load_line(struct parser *parser, char *line)
{
    struct address_table *table = parser->table;
    if (!line[0] || line[1] != ' ')
        return;
    uint64_t numbers[NUMBERS_MAX] = {0};
    char *at = line + 1;
    for (size_t i = 0; i < COUNT_OF(numbers) && line[0] != 'S' && *at; i++)
        numbers[i] = strtoull(at, &at, 16);
    if (line[0] == 'S') {
        VECTOR_PUSH(parser->strings, intern(line + 2));
    } else if (line[0] == 'G' && parser->wants_segments && table->segments.count < SEGMENTS_MAX) {
        VECTOR_PUSH(table->segments, (struct segment){numbers[0], numbers[1], numbers[2]});
    } else if (line[0] == 'F' && table->frames.count - parser->first_frame < INLINED_MAX) {
        VECTOR_PUSH(table->frames, (struct symbolized_frame){loaded_string(parser, numbers[0]),
                                                             loaded_string(parser, numbers[1]),
                                                             loaded_string(parser, numbers[3]),
                                                             numbers[2], numbers[4], numbers[5]});
    } else if (line[0] == 'P' && table->frames.count > parser->first_frame) {
        address_table_add(table, (struct address_info){numbers[0], numbers[1], parser->first_frame,
                                                       .from_debug_info = numbers[2]});
        parser->first_frame = table->frames.count;
    }
}

void address_table_load(struct address_table *table, const char *recording, const char *key)
{
    AUTO_FREE char *file = xformat(RECORDING_SYMBOLS "/%s.symbols.gz", key);
    int descriptor = open_beneath(recording, file, O_RDONLY);
    if (descriptor < 0)
        return;
    close(descriptor);
    struct contents contents;
    if (contents_read_beneath(recording, file, SYMBOLS_SIZE_MAX, NULL, &contents) < 0)
        return;
    struct parser parser = {table, .first_frame = table->frames.count,
                            .wants_segments = table->segments.count == 0};
    bool unsaved = table->unsaved;
    for (char *rest = contents.data; rest;)
        load_line(&parser, strsep(&rest, "\n"));
    table->unsaved = unsaved;
    free(parser.strings.items);
    free(contents.data);
}

struct saver {
    gzFile file;
    struct id_map string_ids;
};

static uint32_t save_string(struct saver *saver, const char *text)
{
    uint32_t *id = id_map_slot(&saver->string_ids, (uintptr_t)text);
    if (*id == NONE) {
        *id = saver->string_ids.count - 1;
        gzputs(saver->file, "S ");
        gzwrite(saver->file, text, strcspn(text, "\n"));
        gzputc(saver->file, '\n');
    }
    return *id;
}

/* gzprintf() would take longer than the compression. */
static void save_numbers(struct saver *saver, char kind, const uint64_t numbers[NUMBERS_MAX])
{
    char line[2 + NUMBERS_MAX * 17] = {kind}, *at = line + 1;
    size_t count = NUMBERS_MAX;
    while (count > 1 && numbers[count - 1] == 0)
        count--;
    for (size_t i = 0; i < count; i++) {
        *at++ = ' ';
        for (int shift = (63 - __builtin_clzll(numbers[i] | 1)) & ~3; shift >= 0; shift -= 4)
            *at++ = "0123456789abcdef"[numbers[i] >> shift & 15];
    }
    *at++ = '\n';
    gzwrite(saver->file, line, at - line);
}

static void save_entry(struct saver *saver, const struct address_table *table,
                       const struct address_info *entry)
{
    for (uint32_t i = 0; i < entry->count; i++) {
        const struct symbolized_frame *frame = &table->frames.items[entry->first + i];
        uint32_t name = save_string(saver, frame->name);
        uint32_t file = save_string(saver, frame->file);
        uint32_t decl_file = save_string(saver, frame->decl_file);
        save_numbers(saver, 'F',
                     (uint64_t[NUMBERS_MAX]){name, file, frame->line, decl_file, frame->decl_line,
                                             frame->is_mangled});
    }
    save_numbers(saver, 'P',
                 (uint64_t[NUMBERS_MAX]){entry->address, entry->start, entry->from_debug_info});
}

static int write_file(const struct address_table *table, int folder, const char *name)
{
    unlinkat(folder, name, 0);
    int descriptor = openat(folder, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    struct saver saver = {.file = descriptor < 0 ? NULL : gzdopen(descriptor, "wb1")};
    if (!saver.file)
        return errno;
    for (size_t i = 0; i < table->segments.count; i++) {
        const struct segment *segment = &table->segments.items[i];
        save_numbers(&saver, 'G',
                     (uint64_t[NUMBERS_MAX]){segment->offset, segment->address, segment->size});
    }
    for (size_t i = 0; i < table->entries.count; i++)
        save_entry(&saver, table, &table->entries.items[i]);
    id_map_free(&saver.string_ids);
    return gzclose(saver.file) == Z_OK ? 0 : errno ? errno : EIO;
}

int symbols_folder_open(const char *recording)
{
    AUTO_FREE char *path = xformat("%s/" RECORDING_SYMBOLS, recording);
    if (mkdir(path, 0777) < 0 && errno != EEXIST)
        return -1;
    return open_beneath(recording, RECORDING_SYMBOLS, O_RDONLY | O_DIRECTORY);
}

int address_table_save(struct address_table *table, const char *recording, const char *key)
{
    int folder = symbols_folder_open(recording);
    if (folder < 0)
        return errno;
    /* Another client needs moments. Whoever holds the lock for longer must not make this hang. */
    for (int tries = 0; flock(folder, LOCK_EX | LOCK_NB) < 0 && errno == EWOULDBLOCK && tries < 500;
         tries++)
        usleep(10000);
    address_table_load(table, recording, key); /* what another client has added meanwhile */

    AUTO_FREE char *name = xformat("%s.symbols.gz", key);
    AUTO_FREE char *temporary = xformat(".%s.%d.tmp", key, getpid());
    int error = write_file(table, folder, temporary);
    if (error == 0 && renameat(folder, temporary, folder, name) < 0)
        error = errno;
    if (error != 0)
        unlinkat(folder, temporary, 0);
    close(folder);
    table->unsaved = error != 0;
    return error;
}

void address_table_free(struct address_table *table)
{
    free(table->segments.items);
    free(table->entries.items);
    free(table->frames.items);
    id_map_free(&table->ids);
    free(table->tidy_names.items);
    id_map_free(&table->tidy_name_ids);
}
