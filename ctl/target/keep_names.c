#include "target/keep_names.h"

#include <string.h>

#include "base/untrusted.h"
#include "recording/index.h"
#include "recording/saved_symbols.h"
#include "target/mapped_files.h"

/* The owner could not delete root's files, and root must not follow the owner's links. */
static void keep_symbols(const char *folder)
{
    act_as_owner_of(folder);
    symbols_save(folder);
    act_as_self();
}

static void keep_binary(void *reply, const char *path, int fd)
{
    const char *folder = reply_text(reply, "dir");
    struct symbolizer *symbolizer = symbolizer_new(folder, NULL);
    act_as_owner_of(folder);
    int error = symbolizer_provide(symbolizer, path, fd);
    act_as_self();
    symbolizer_free(symbolizer);
    if (error)
        warning("cannot copy %s into %s: %s; read the recording with --sysroot",
                intern_printable(path), intern_printable(folder), strerror(error));
}

void keep_binaries(const struct reply *reply)
{
    if (reply->in_container && !reply->dir_is_doubtful &&
        recording_exists(reply_text(reply, "dir")))
        mapped_files_visit(reply->pid, keep_binary, (void *)reply);
}

void keep_names(const reply_list *replies)
{
    json_auto_t *recordings = json_object();
    for (size_t i = 0; i < replies->count; i++) {
        const struct reply *reply = &replies->items[i];
        keep_binaries(reply);
        if (!reply->dir_is_doubtful && json_array_size(json_object_get(reply->json, "files")) > 0)
            json_object_set(recordings, reply_text(reply, "dir"), json_true());
    }
    const char *folder;
    json_t *value;
    json_object_foreach (recordings, folder, value) {
        keep_symbols(folder);
    }
}
