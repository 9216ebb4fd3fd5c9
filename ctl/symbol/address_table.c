/* The file is compressed text with numbers in hexadecimal. Zeros at the end of a line may be left
 * out, and lines of other kinds are ignored.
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
#include <zstd.h>

#include "base/file.h"
#include "base/untrusted.h"
#include "layout.h"
#include "model/names.h"

#define SYMBOLS_SUFFIX ".symbols.zst"
#define OLDER_SYMBOLS_SUFFIX ".symbols.gz"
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

static void load_file(struct address_table *table, const char *recording, const char *key,
                      const char *suffix)
{
    AUTO_FREE char *file = xformat(RECORDING_SYMBOLS "/%s%s", key, suffix);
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

void address_table_load(struct address_table *table, const char *recording, const char *key)
{
    load_file(table, recording, key, SYMBOLS_SUFFIX);
    load_file(table, recording, key, OLDER_SYMBOLS_SUFFIX);
}

struct saver {
    FILE *text;
    struct id_map string_ids;
};

static uint32_t save_string(struct saver *saver, const char *text)
{
    uint32_t *id = id_map_slot(&saver->string_ids, (uintptr_t)text);
    if (*id == NONE) {
        *id = saver->string_ids.count - 1;
        fprintf(saver->text, "S %.*s\n", (int)strcspn(text, "\n"), text);
    }
    return *id;
}

/* fprintf() would take several times as long. */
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
    fwrite_unlocked(line, 1, at - line, saver->text);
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

static struct contents table_as_text(const struct address_table *table)
{
    struct contents text = {0};
    struct saver saver = {.text = open_memstream(&text.data, &text.size)};
    if (!saver.text)
        return text;
    for (size_t i = 0; i < table->segments.count; i++) {
        const struct segment *segment = &table->segments.items[i];
        save_numbers(&saver, 'G',
                     (uint64_t[NUMBERS_MAX]){segment->offset, segment->address, segment->size});
    }
    for (size_t i = 0; i < table->entries.count; i++)
        save_entry(&saver, table, &table->entries.items[i]);
    id_map_free(&saver.string_ids);
    fclose(saver.text);
    return text;
}

static int write_file(const struct address_table *table, int folder, const char *name)
{
    struct contents text = table_as_text(table);
    AUTO_FREE char *plain = text.data;
    size_t size = ZSTD_compressBound(text.size);
    AUTO_FREE char *packed = xreallocarray(NULL, size, 1);
    ZSTD_CCtx *zstd = text.size ? ZSTD_createCCtx() : NULL;
    if (!zstd)
        return ENOMEM;
    ZSTD_CCtx_setParameter(zstd, ZSTD_c_compressionLevel, 1);
    ZSTD_CCtx_setParameter(zstd, ZSTD_c_checksumFlag, 1);
    size = ZSTD_compress2(zstd, packed, size, plain, text.size);
    ZSTD_freeCCtx(zstd);
    if (ZSTD_isError(size))
        return ENOMEM;
    unlinkat(folder, name, 0);
    int descriptor = openat(folder, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    FILE *file = descriptor < 0 ? NULL : fdopen(descriptor, "w");
    if (!file)
        return errno;
    bool is_written = fwrite(packed, 1, size, file) == size;
    return fclose(file) == 0 && is_written ? 0 : errno ? errno : EIO;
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

    AUTO_FREE char *name = xformat("%s" SYMBOLS_SUFFIX, key);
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
