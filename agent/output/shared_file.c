#include "output/shared_file.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "layout.h"
#include "os/descriptor.h"
#include "util/hash.h"

enum { NAME_BYTES = sizeof(RECORDING_SHARED_PREFIX) + 16, CHUNK_BYTES = 1024 };

static const char *name_by_hash(const struct text *content, char name[NAME_BYTES])
{
    uint64_t hash = 0;
    for (size_t i = 0; i < content->length; i++)
        hash = hash_combine(hash, (unsigned char)content->data[i]);
    snprintf(name, NAME_BYTES, RECORDING_SHARED_PREFIX "%016" PRIx64, hash);
    return name;
}

static bool is_own_copy(int fd, const struct text *content)
{
    struct stat file;
    char chunk[CHUNK_BYTES];
    if (fstat(fd, &file) != 0 || file.st_uid != geteuid() ||
        (size_t)file.st_size != content->length)
        return false;
    for (size_t at = 0; at < content->length;) {
        size_t left = content->length - at;
        ssize_t count = read(fd, chunk, left < sizeof(chunk) ? left : sizeof(chunk));
        if (count <= 0 || memcmp(chunk, content->data + at, count) != 0)
            return false;
        at += count;
    }
    return true;
}

bool shared_file_link(int folder, const struct text *content, const char *name)
{
    char shared[NAME_BYTES];
    int fd;
    if (!descriptor_open(&fd, folder, name_by_hash(content, shared),
                         O_RDONLY | O_NOFOLLOW | O_NONBLOCK, 0))
        return false;
    bool is_equal = is_own_copy(fd, content);
    descriptor_close(&fd);
    if (is_equal && linkat(folder, shared, folder, name, 0) == 0)
        return true;
    /* As when the file has all the links that it may have. The caller's will take its place. */
    unlinkat(folder, shared, 0);
    return false;
}

void shared_file_offer(int folder, const struct text *content, const char *name)
{
    char shared[NAME_BYTES];
    (void)!linkat(folder, name, folder, name_by_hash(content, shared), 0);
}
