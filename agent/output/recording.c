#include "output/recording.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "layout.h"
#include "os/descriptor.h"
#include "os/glibc.h"
#include "os/process.h"
#include "util/clock.h"

/* Profiles show a live process's address layout, so only their owner may read them. Others may pass
 * through a folder, since a process that has dropped root has a subfolder there. */
enum { FOLDER_MODE = 0711, FILE_MODE = 0600 };

struct folder {
    int fd;
    int lock_fd;                    /* the same folder, open for reading, which a lock needs */
    char name[32];                  /* within the recording: empty, or "user-UID" */
    char announced[PROCESS_ID_MAX]; /* the last process whose line went into its index */
};

static struct text path;
static struct folder top = {.fd = -1, .lock_fd = -1}, user_folder = {.fd = -1, .lock_fd = -1};
static struct folder *current = &top;
static bool held;            /* the path may no longer lead to the folder */
static struct text deferred; /* whole lines */

static void close_folder(struct folder *folder)
{
    descriptor_close(&folder->fd);
    descriptor_close(&folder->lock_fd);
    folder->announced[0] = '\0';
}

void recording_close(void)
{
    close_folder(&top);
    close_folder(&user_folder);
    held = false;
}

void recording_choose(const char *chosen)
{
    char cwd[PATH_MAX];
    recording_close();
    text_free(&path);
    if ((!chosen || chosen[0] != '/') && getcwd(cwd, sizeof(cwd)))
        text_format(&path, "%s/", strcmp(cwd, "/") == 0 ? "" : cwd);
    if (chosen)
        text_format(&path, "%s", chosen);
    else
        text_format(&path, "profctl.%s.%d", process_self()->name, process_self()->visible_pid);
    while (path.length > 1 && path.data[path.length - 1] == '/')
        path.data[--path.length] = '\0';
}

const char *recording_path(void)
{
    return path.data ? path.data : "";
}

bool recording_fail(struct failure *failure, int error)
{
    const char *step = error == ENOSPC || error == EDQUOT  ? "free some space"
                       : error == EMFILE || error == EFBIG ? "raise the process's limit"
                                                           : "make that folder writable";
    return fail_with(failure, "cannot write to %.300s: %s; %s and try again", recording_path(),
                     error_text(error), step);
}

/* False once the user has removed the folder or moved it aside, as "mv rec last-week" does. */
static bool top_is_in_place(void)
{
    struct stat opened, named;
    if (!descriptor_check(&top.fd) || fstat(top.fd, &opened) != 0)
        return false;
    if (held)
        return true;
    if (stat(recording_path(), &named) != 0)
        return errno != ENOENT;
    return named.st_dev == opened.st_dev && named.st_ino == opened.st_ino;
}

bool recording_exists(void)
{
    return top_is_in_place() || access(recording_path(), F_OK) == 0;
}

bool recording_is_open(void)
{
    return top.fd >= 0;
}

static bool make_folder(int parent, const char *name)
{
    struct stat made;
    if (mkdirat(parent, name, FOLDER_MODE) != 0)
        return errno == EEXIST;
    if (fstatat(parent, name, &made, AT_SYMLINK_NOFOLLOW) == 0 && (~made.st_mode & S_IRWXU))
        return fchmodat(parent, name, S_IRWXU, 0) == 0;
    return true;
}

static bool open_top(void)
{
    if (top_is_in_place())
        return true;
    recording_close();
    return make_folder(AT_FDCWD, recording_path()) &&
           descriptor_open(&top.fd, AT_FDCWD, recording_path(), O_PATH | O_DIRECTORY, 0);
}

static bool open_user_folder(uid_t user, bool make)
{
    char name[sizeof(user_folder.name)];
    snprintf(name, sizeof(name), RECORDING_USER_PREFIX "%u", user);
    if (strcmp(name, user_folder.name) == 0 && descriptor_check(&user_folder.fd))
        return true;
    if (make ? !make_folder(top.fd, name) : faccessat(top.fd, name, F_OK, AT_EACCESS) != 0)
        return false;
    close_folder(&user_folder);
    memcpy(user_folder.name, name, sizeof(name));
    return descriptor_open(&user_folder.fd, top.fd, name, O_PATH | O_DIRECTORY | O_NOFOLLOW, 0);
}

int recording_open(struct failure *failure)
{
    if (!open_top()) {
        recording_fail(failure, errno);
        return -1;
    }
    uid_t user = geteuid();
    current = user != 0 && open_user_folder(user, false) ? &user_folder : &top;
    return current->fd;
}

int recording_folder(void)
{
    return descriptor_check(&current->fd) ? current->fd : -1;
}

static bool open_file(int *slot, const char *name, int flags)
{
    struct stat file;
    if (!descriptor_open(slot, current->fd, name, flags | O_CREAT | O_NOFOLLOW | O_NONBLOCK,
                         FILE_MODE))
        return false;
    if (fstat(*slot, &file) == 0 && (~file.st_mode & (S_IRUSR | S_IWUSR)))
        fchmod(*slot, S_IRUSR | S_IWUSR);
    return true;
}

bool recording_create(int *slot, const char *name)
{
    /* Never through a link that someone else has put there. */
    return open_file(slot, name, O_RDWR | O_EXCL) ||
           (errno == EEXIST && unlinkat(current->fd, name, 0) == 0 &&
            open_file(slot, name, O_RDWR | O_EXCL));
}

void recording_list_file(struct text *json, const char *name)
{
    struct text file = {0};
    text_format(&file, "%s/%s%s%s", recording_path(), current->name, current->name[0] ? "/" : "",
                name);
    json_string(json, NULL, file.data ? file.data : name);
    text_free(&file);
}

void recording_begin_line(struct text *line, const char *type)
{
    text_format(line, "{");
    json_string(line, "type", type);
    json_string(line, "process", process_self()->id);
}

static bool is_announced(void)
{
    return strcmp(current->announced, process_self()->id) == 0;
}

/* What has to come before a line: a header, the end of a torn line, or this process's own line. */
static void add_preamble(struct text *lines, int index)
{
    char last = '\n';
    off_t size = lseek(index, 0, SEEK_END);
    if (size == 0)
        text_format(lines, "{\"type\":\"recording\",\"version\":%d}\n", RECORDING_VERSION);
    else if (pread(index, &last, 1, size - 1) == 1 && last != '\n')
        text_format(lines, "\n");
    if (size == 0 || !is_announced()) {
        recording_begin_line(lines, "process");
        process_describe(lines);
        text_format(lines, "}\n");
    }
}

/* Tells readers that the process is running. A child inherits the descriptor, but not the lock. */
static void lock_as_running(void)
{
    struct flock lock = {
        .l_type = F_RDLCK, .l_start = recording_lock_offset(process_self()->id), .l_len = 1};
    if (descriptor_check(&current->lock_fd) ||
        descriptor_open(&current->lock_fd, current->fd, ".", O_RDONLY | O_DIRECTORY, 0))
        fcntl(current->lock_fd, F_SETLK, &lock);
}

/* "run --keep" replaces the index by a shorter one, under an exclusive lock. */
static bool is_writable_now(int index)
{
    struct stat file;
    return (flock(index, LOCK_SH | LOCK_NB) == 0 || errno != EWOULDBLOCK) &&
           (fstat(index, &file) != 0 || file.st_nlink > 0);
}

static bool open_index(int *slot)
{
    uint64_t deadline = clock_read(CLOCK_MONOTONIC) + 2 * SECOND;
    while (open_file(slot, RECORDING_INDEX, O_RDWR | O_APPEND)) {
        if (is_writable_now(*slot) || !sleep_briefly(deadline))
            return true;
        descriptor_close(slot);
    }
    return false;
}

/* Returns an errno value. One write, so that the lines of several processes don't mix. */
static int write_lines(const struct text *line)
{
    int index;
    if (!open_index(&index))
        return errno;
    if (!is_announced())
        lock_as_running();
    struct text lines = {0};
    add_preamble(&lines, index);
    text_append(&lines, deferred.data, deferred.length);
    if (line->length > 0)
        text_format(&lines, "%s}\n", line->data);
    int error = ENOMEM;
    if (!lines.failed && !deferred.failed && !line->failed) {
        ssize_t written = write(index, lines.data, lines.length);
        error = written < 0 ? errno : (size_t)written < lines.length ? ENOSPC : 0;
    }
    text_free(&lines);
    descriptor_close(&index);
    return error;
}

bool recording_append(struct text *line, struct failure *failure)
{
    bool opened = recording_open(failure) >= 0;
    int error = opened ? write_lines(line) : 0;
    text_free(line);
    text_free(&deferred);
    if (opened && !error)
        memcpy(current->announced, process_self()->id, sizeof(current->announced));
    return opened && (!error || recording_fail(failure, error));
}

void recording_defer(struct text *line)
{
    deferred.failed |= line->failed;
    text_append(&deferred, line->data, line->length);
    text_format(&deferred, "}\n");
    text_free(line);
}

bool recording_announce(struct failure *failure)
{
    return recording_open(failure) >= 0 &&
           (is_announced() || recording_append(&(struct text){0}, failure));
}

void recording_announce_again(void)
{
    top.announced[0] = user_folder.announced[0] = '\0';
}

void recording_append_from_child(const char *line, size_t length)
{
    struct rlimit file_size; /* a write past it would raise SIGXFSZ */
    if (!descriptor_is_guarded(current->fd) || getrlimit(RLIMIT_FSIZE, &file_size) != 0 ||
        file_size.rlim_cur != RLIM_INFINITY)
        return;
    int index = (int)syscall(SYS_openat, current->fd, RECORDING_INDEX,
                             O_WRONLY | O_APPEND | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    if (index < 0)
        return;
    syscall(SYS_write, index, line, length);
    syscall(SYS_close, index);
}

void recording_hold(void)
{
    held = open_top();
}

bool recording_hold_at(const char *other_path, struct failure *failure)
{
    recording_close();
    held = descriptor_open(&top.fd, AT_FDCWD, other_path, O_PATH | O_DIRECTORY, 0);
    return held || recording_fail(failure, errno);
}

int recording_unreachable(void)
{
    bool denied = descriptor_check(&top.fd) &&
                  faccessat(AT_FDCWD, recording_path(), X_OK, AT_EACCESS) != 0 && errno == EACCES;
    return denied ? top.fd : -1;
}

bool recording_adopt(const char *other_path, ino_t inode)
{
    struct stat found;
    recording_close();
    return stat(other_path, &found) == 0 && found.st_ino == inode &&
           descriptor_open(&top.fd, AT_FDCWD, other_path, O_PATH | O_DIRECTORY, 0);
}

void recording_make_user_folder(uid_t user)
{
    if (open_top() && open_user_folder(user, true))
        (void)!fchownat(user_folder.fd, "", user, (gid_t)-1, AT_EMPTY_PATH);
}

void recording_hold_for(uid_t user)
{
    struct failure ignored;
    /* The top index gets its header, by which a reader knows the folder for a recording. */
    if (recording_append(&(struct text){0}, &ignored))
        recording_make_user_folder(user);
}
