#include "target/peek.h"

#include <sys/stat.h>
#include <unistd.h>

#include "target/mapped_files.h"

json_t *peek_details(const struct reply *reply)
{
    return reply->descriptor_count ? json_array_get(json_object_get(reply->json, "parts"), 0)
                                   : NULL;
}

struct profile *peek_load(const struct reply *reply, const struct selection *selection,
                          struct symbolizer *symbolizer)
{
    /* Reading a pipe could block for ever. */
    int fd = reply->descriptors[0];
    struct stat status;
    if (fstat(fd, &status) != 0 || !S_ISREG(status.st_mode) || lseek(fd, 0, SEEK_SET) != 0) {
        fail("process %d sent a profile that is not a file", reply->pid);
        return NULL;
    }
    if (reply->in_container)
        mapped_files_provide(reply->pid, symbolizer);
    struct contents contents;
    if (contents_read_descriptor(fd, "the agent's profile", NULL, &contents) < 0)
        return NULL;
    return view_load_part(contents, peek_details(reply), selection, symbolizer);
}
