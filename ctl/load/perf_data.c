#include "load/perf_data.h"

#include <errno.h>
#include <fcntl.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/intern.h"
#include "base/untrusted.h"

bool perf_data_is_at(const char *path)
{
    char magic[8];
    int descriptor = strcmp(path, "-") == 0 ? -1 : open_regular(path);
    bool matches = descriptor >= 0 && pread(descriptor, magic, sizeof(magic), 0) == sizeof(magic) &&
                   memcmp(magic, "PERFILE2", sizeof(magic)) == 0;
    if (descriptor >= 0)
        close(descriptor);
    return matches;
}

/* Returns 0, or an errno value. */
static int spawn_perf(const char *path, int output, int errors, pid_t *pid)
{
    AUTO_FREE char *input = xformat("--input=%s", path);
    const char *words[] = {"perf", "script", input, "--fields=+pid", "--show-lost-events", NULL};
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
    posix_spawn_file_actions_adddup2(&actions, errors, STDERR_FILENO);
    int error = posix_spawnp(pid, "perf", &actions, NULL, (char *const *)words, environ);
    posix_spawn_file_actions_destroy(&actions);
    return error;
}

static int collect(const char *path, pid_t pid, int output, int errors, struct contents *contents)
{
    int result = contents_read_descriptor(output, path, NULL, contents), status = 0;
    close(output);
    waitpid(pid, &status, 0);
    if (result < 0 || (status == 0 && contents->size > 0))
        return result;
    free(contents->data);
    char message[512];
    ssize_t length = pread(errors, message, sizeof(message) - 1, 0);
    message[length > 0 ? length : 0] = '\0';
    const char *cause = message + strspn(message, "\n");
    return fail("%s: \"perf script\" %s%s%.*s", path,
                status ? "cannot read it" : "finds no samples in it", cause[0] ? ": " : "",
                (int)strcspn(cause, "\n"), cause);
}

int perf_data_read(const char *path, struct contents *contents)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return fail("cannot make a pipe: %s", strerror(errno));
    pid_t pid;
    int errors = memfd_create("perf", MFD_CLOEXEC);
    int error = errors < 0 ? errno : spawn_perf(path, ends[1], errors, &pid);
    close(ends[1]);
    int result = -1;
    if (errors >= 0 && error == 0) {
        result = collect(path, pid, ends[0], errors, contents);
    } else {
        close(ends[0]);
        fail("%s: reading perf.data needs \"perf script\", from the package linux-perf: %s", path,
             strerror(error));
    }
    if (errors >= 0)
        close(errors);
    return result;
}
