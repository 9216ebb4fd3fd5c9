#include "target/recording_dir.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <jansson.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "layout.h"
#include "recording/tags.h"
#include "target/target.h"

/* Parts of a recording belong to other users. So all deletion goes by descriptor, and follows no
 * link. */
static int open_below(int folder, const char *name, int flags)
{
    return openat(folder, name, flags | O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
}

static void for_each_entry(int folder, const char *pattern, void (*visit)(int, const char *))
{
    int fd = open_below(folder, ".", O_DIRECTORY);
    DIR *listing = fd < 0 ? NULL : fdopendir(fd);
    for (struct dirent *entry; listing && (entry = readdir(listing));)
        if (strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0 &&
            fnmatch(pattern, entry->d_name, 0) == 0)
            visit(folder, entry->d_name);
    if (listing)
        closedir(listing);
}

/* Deletes a subfolder, if `clear` leaves it empty. */
static void delete_folder(int parent, const char *name, void (*clear)(int))
{
    int folder = open_below(parent, name, O_DIRECTORY);
    if (folder < 0)
        return;
    clear(folder);
    close(folder);
    unlinkat(parent, name, AT_REMOVEDIR);
}

static void clear_everything(int folder);

static void delete_tree(int parent, const char *name)
{
    if (unlinkat(parent, name, 0) != 0)
        delete_folder(parent, name, clear_everything);
}

static void clear_everything(int folder)
{
    for_each_entry(folder, "*", delete_tree);
}

static FILE *open_index(int folder)
{
    int fd = open_below(folder, RECORDING_INDEX, 0);
    return fd < 0 ? NULL : fdopen(fd, "r");
}

/* NULL at the end, and JSON null for a torn line. */
static json_t *read_line(FILE *index)
{
    AUTO_FREE char *line = NULL;
    size_t capacity = 0;
    if (!index || getline(&line, &capacity, index) < 0)
        return NULL;
    json_t *json = json_loads(line, 0, NULL);
    return json ? json : json_null();
}

static bool holds_recording(int folder)
{
    FILE *index = open_index(folder);
    json_auto_t *first = read_line(index);
    if (index)
        fclose(index);
    const char *type = json_string_value(json_object_get(first, "type"));
    return type && strcmp(type, "recording") == 0;
}

static void clear_parts(int folder)
{
    FILE *index = open_index(folder);
    for (json_t *line; (line = read_line(index)); json_decref(line)) {
        const char *file = json_string_value(json_object_get(line, "file"));
        if (file && !strchr(file, '/'))
            unlinkat(folder, file, 0);
    }
    if (index)
        fclose(index);
    static const char *const unlisted[] = {
        "[0-9]*-*.[01]" RECORDING_CHECKPOINT_SUFFIX,
        "[0-9]*-*.[01]" RECORDING_CHECKPOINT_LINE_SUFFIX,
        RECORDING_SHARED_PREFIX "*",
        ".*" RECORDING_HEAP_SUFFIX RECORDING_TEMPORARY_SUFFIX,
        ".*" RECORDING_WALL_SUFFIX RECORDING_TEMPORARY_SUFFIX,
        ".*" RECORDING_CPU_SUFFIX RECORDING_TEMPORARY_SUFFIX,
        ".*" RECORDING_CALLGRIND_SUFFIX RECORDING_TEMPORARY_SUFFIX,
        ".*" RECORDING_TIMELINE_SUFFIX RECORDING_TEMPORARY_SUFFIX};
    for (size_t i = 0; i < COUNT_OF(unlisted); i++)
        for_each_entry(folder, unlisted[i], delete_tree);
    unlinkat(folder, RECORDING_INDEX, 0);
}

static void delete_user_folder(int parent, const char *name);

/* A container's subfolder may have users' subfolders in turn. */
static void clear_user_folder(int folder)
{
    for_each_entry(folder, RECORDING_USER_PREFIX "[0-9]*", delete_user_folder);
    clear_parts(folder);
}

static void delete_user_folder(int parent, const char *name)
{
    delete_folder(parent, name, clear_user_folder);
}

static void clear_recording(int folder)
{
    for_each_entry(folder, RECORDING_USER_PREFIX "[0-9]*", delete_user_folder);
    delete_tree(folder, RECORDING_SYMBOLS);
    delete_tree(folder, RECORDING_VALGRIND);
    unlinkat(folder, RECORDING_OUTPUT, 0);
    clear_parts(folder);
}

/* This goes first, so that a refusal leaves the recording whole. A folder of root's, from a read
 * under sudo, can't be emptied, but can be renamed. */
static int delete_symbols(int folder, const char *shown)
{
    delete_tree(folder, RECORDING_SYMBOLS);
    if (faccessat(folder, RECORDING_SYMBOLS, F_OK, AT_SYMLINK_NOFOLLOW) != 0)
        return 0;
    AUTO_FREE char *aside = xformat("." RECORDING_SYMBOLS "-old-%d", getpid());
    if (renameat(folder, RECORDING_SYMBOLS, folder, aside) != 0)
        return fail("cannot delete %s/" RECORDING_SYMBOLS ": %s; choose another folder with -o",
                    shown, strerror(errno));
    warning("%s/" RECORDING_SYMBOLS " is another user's to delete, and is now %s", shown, aside);
    return 0;
}

static int clear_for_recording(int folder, const char *path, const char *shown, bool replace)
{
    if (holds_recording(folder) && !replace)
        return fail("%s already holds a recording; choose another folder with -o, or add --replace",
                    shown);
    if (holds_recording(folder)) {
        CLEANUP(agents_free) agent_list all = agents_find();
        CLEANUP(agents_free) agent_list writers = agents_recording_to(&all, path, STATUS_SECONDS);
        if (writers.count)
            return fail("%s (%d) is still recording to %s; end it, or choose another folder",
                        writers.items[0].name, writers.items[0].pid, shown);
        if (delete_symbols(folder, shown) != 0)
            return -1;
        clear_recording(folder);
    }
    /* A later --replace would take these for the recording's. */
    static const char *const reserved[] = {RECORDING_INDEX, RECORDING_SYMBOLS, RECORDING_VALGRIND,
                                           RECORDING_OUTPUT};
    for (size_t i = 0; i < COUNT_OF(reserved); i++)
        if (faccessat(folder, reserved[i], F_OK, AT_SYMLINK_NOFOLLOW) == 0)
            return fail("%s/%s is in the way of a new recording; choose another folder with -o",
                        shown, reserved[i]);
    return 0;
}

static int begin_index(int folder, const char *shown, const struct word_list *tags, long keep)
{
    int index = openat(folder, RECORDING_INDEX, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (index < 0)
        return fail("cannot write to %s: %s; choose another folder with -o", shown,
                    strerror(errno));
    int result = 0;
    json_auto_t *header = json_pack("{ss si so*}", "type", "recording", "version",
                                    RECORDING_VERSION, "tags", tags_object(tags));
    if (keep)
        json_object_set_new(header, "keep", json_integer(keep));
    AUTO_FREE char *line = json_dumps(header, JSON_COMPACT);
    if (dprintf(index, "%s\n", line) < 0) {
        result = fail("cannot write to %s: %s", shown, strerror(errno));
        unlinkat(folder, RECORDING_INDEX, 0);
    }
    close(index);
    return result;
}

static void make_with_parents(const char *path)
{
    AUTO_FREE char *parent = xstrdup(path);
    char *slash = strrchr(parent, '/');
    if (mkdir(path, 0755) == 0 || errno != ENOENT || !slash || slash == parent)
        return;
    *slash = '\0';
    make_with_parents(parent);
    mkdir(path, 0755);
}

char *recording_dir_claim(const char *folder, bool replace, const struct word_list *tags, long keep)
{
    make_with_parents(folder);
    int why_not_made = errno;
    char *path = realpath(folder, NULL);
    int fd = path ? open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC) : -1;
    if (fd < 0)
        fail("cannot make the folder %s: %s; choose another with -o", folder,
             strerror(path ? errno : why_not_made));
    if (fd < 0 || clear_for_recording(fd, path, folder, replace) != 0 ||
        begin_index(fd, folder, tags, keep) != 0) {
        free(path);
        path = NULL;
    }
    if (fd >= 0)
        close(fd);
    return path;
}

void recording_dir_abandon(const char *folder)
{
    delete_folder(AT_FDCWD, folder, clear_recording);
}

void recording_dir_remove_if_empty(const char *folder)
{
    AUTO_FREE char *path = xformat("%s/" RECORDING_INDEX, folder);
    struct dirent **entries;
    int count = scandir(folder, &entries, NULL, NULL);
    for (int i = 0; i < count; i++)
        free(entries[i]);
    if (count >= 0)
        free(entries);
    FILE *index = count == 3 ? fopen(path, "re") : NULL; /* with "." and ".." */
    json_auto_t *header = read_line(index), *next = read_line(index);
    if (index)
        fclose(index);
    if (header && !next && unlink(path) == 0)
        rmdir(folder);
}

/* The folders stay: valgrind would end a process that outlives the program and finds none. */
static void delete_final_dumps(int parent, const char *name)
{
    int folder = open_below(parent, name, O_DIRECTORY);
    if (folder >= 0) {
        for_each_entry(folder, "*", delete_final_dumps);
        close(folder);
    } else if (!name[strspn(name, "0123456789")]) {
        unlinkat(parent, name, 0);
    }
}

static void delete_shared_names(int parent, const char *name)
{
    int folder = open_below(parent, name, O_DIRECTORY);
    if (folder < 0)
        return;
    for_each_entry(folder, RECORDING_USER_PREFIX "[0-9]*", delete_shared_names);
    for_each_entry(folder, RECORDING_SHARED_PREFIX "*", delete_tree);
    close(folder);
}

void recording_dir_tidy(const char *folder)
{
    AUTO_FREE char *path = xformat("%s/" RECORDING_VALGRIND, folder);
    delete_final_dumps(AT_FDCWD, path);
    AUTO_FREE char *top = xformat("%s/.", folder); /* the folder itself may be a link */
    delete_shared_names(AT_FDCWD, top);
}
