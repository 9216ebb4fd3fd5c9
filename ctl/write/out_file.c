#include "write/out_file.h"

#include <errno.h>
#include <stdbool.h>
#include <string.h>
#include <sys/stat.h>

#include "base/message.h"
#include "base/progress.h"

int out_file_check(const char *path, const char *input)
{
    struct stat written;
    struct stat read;
    if (input && stat(path, &written) == 0 && stat(input, &read) == 0 && S_ISREG(read.st_mode) &&
        written.st_dev == read.st_dev && written.st_ino == read.st_ino)
        return fail("%s is the input; give -o another name", path);
    return 0;
}

FILE *out_file_open(const char *path)
{
    progress_clear();
    FILE *stream = strcmp(path, "-") == 0 ? stdout : fopen(path, "we");
    if (!stream)
        fail("cannot write %s: %s", path, strerror(errno));
    return stream;
}

int out_file_close(FILE *stream, const char *path)
{
    progress_clear();
    if (stream == stdout)
        return 0; /* main() checks it */
    bool failed = ferror(stream);
    if (fclose(stream) != 0 || failed)
        return fail("cannot write %s: %s", path, strerror(errno));
    return 0;
}
