#include "cmd/target_flags.h"

#include <limits.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "base/intern.h"
#include "target/keep_names.h"

static struct {
    const char *pid, *name;
    struct word_list pids, names;
    bool only;
    double timeout;
} options = {.timeout = 1e9 * REPLY_SECONDS};

static const struct range timeout_range = {units_parse_duration, 1, INFINITY,
                                           "a number of seconds"};

const struct flag target_flags[] = {
    {.name = "pid",
     .letter = 'p',
     .value = "PID",
     .help = "the process with this id",
     .text = &options.pid,
     .words = &options.pids},
    {.name = "name",
     .letter = 'n',
     .value = "NAME",
     .help = "the process with this name",
     .text = &options.name,
     .words = &options.names},
    {.name = "only", .help = "leave out its descendants", .given = &options.only},
    {.name = "timeout",
     .value = "SECONDS",
     .help = "wait this long for an answer (default 60)",
     .number = &options.timeout,
     .range = &timeout_range},
    {0},
};

pid_t pid_parse(const char *text)
{
    double number;
    return units_parse_whole(text, &number) && number <= INT_MAX ? (pid_t)number : 0;
}

/* The last one counts, as with any option, but here that is easily taken for a list. */
static void warn_of_repeats(char letter, const struct word_list *values)
{
    for (size_t i = 0; i < values->count; i++) {
        const char *last = values->items[values->count - 1];
        if (strcmp(values->items[i], last) != 0)
            warning(
                "-%c %s is ignored, since only the last -%c counts; run the command once for each",
                letter, intern_printable(values->items[i]), letter);
    }
}

int target_from_call(const struct call *call, struct target *target)
{
    struct selector selector = {.pid = options.pid ? pid_parse(options.pid) : 0,
                                .name = options.name,
                                .only = options.only,
                                .timeout_seconds = options.timeout / 1e9};
    if (options.pid && options.name)
        return call_error(call, "give -p or -n, not both");
    if (options.pid && !selector.pid)
        return call_error(call, "-p takes a process id, not \"%s\"", options.pid);
    warn_of_repeats('p', &options.pids);
    warn_of_repeats('n', &options.names);
    return target_find(&selector, target) == 0 ? STATUS_OK : STATUS_FAILED;
}

int request_add_profilers(const struct call *call, char **request)
{
    bool named[PROFILE_OTHER] = {0};
    for (size_t i = 0; i < call->operands.count; i++) {
        AUTO_FREE char *words = xstrdup(call->operands.items[i]);
        for (char *rest = words, *word; (word = strsep(&rest, ","));) {
            enum profile_kind kind = 0;
            while (kind < PROFILE_OTHER && strcasecmp(word, profiler_name(kind)) != 0)
                kind++;
            if (kind == PROFILE_OTHER) {
                AUTO_FREE char *all = profiler_list(NULL, ", ");
                return call_error(call, "there is no profiler \"%s\", only %s", word, all);
            }
            named[kind] = true;
        }
    }
    AUTO_FREE char *list = profiler_list(named, ",");
    request_add(request, "profilers", list[0] ? list : NULL);
    return STATUS_OK;
}

int label_check(const struct call *call, const char *label)
{
    if (strlen(label) > PROTOCOL_LABEL_MAX)
        return call_error(call, "the label has %zu bytes, and the limit is %d", strlen(label),
                          PROTOCOL_LABEL_MAX);
    json_auto_t *text = json_string(label);
    return text ? STATUS_OK : call_error(call, "the label is not UTF-8 text");
}

static bool find_leaks;

const struct flag dump_flags[] = {
    {.name = "find-leaks",
     .help = "look for unreachable blocks at this dump",
     .given = &find_leaks},
    {0},
};

void request_add_dump_flags(char **request)
{
    request_add(request, "find-leaks", find_leaks ? "1" : NULL);
}

void request_add_phase(char **request)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    AUTO_FREE char *token = xformat("%lld.%09ld-%d", (long long)now.tv_sec, now.tv_nsec, getpid());
    request_add(request, "phase", token);
}

static void print_paths(const reply_list *served)
{
    size_t index;
    json_t *file;
    for (size_t i = 0; i < served->count; i++) {
        json_array_foreach (json_object_get(served->items[i].json, "files"), index, file) {
            puts(intern_printable(json_string_value(file)));
        }
    }
}

static void print_one_line(const reply_list *served)
{
    size_t files = 0, processes = 0;
    const char *folder = NULL;
    bool elsewhere = false;
    for (size_t i = 0; i < served->count; i++) {
        size_t count = json_array_size(json_object_get(served->items[i].json, "files"));
        const char *theirs = reply_text(&served->items[i], "dir");
        if (count == 0)
            continue;
        files += count;
        processes++;
        folder = folder ? folder : theirs;
        elsewhere |= strcmp(folder, theirs) != 0;
    }
    if (folder)
        printf("Wrote %zu file%s of %zu process%s to %s%s\n", files, files == 1 ? "" : "s",
               processes, processes == 1 ? "" : "es", intern_printable(folder),
               elsewhere ? " and other recordings" : "");
}

int send_and_print(struct target *target, const char *request)
{
    CLEANUP(replies_free) reply_list served = {0};
    int result = target_send(target, request, &served);
    (isatty(STDOUT_FILENO) ? print_one_line : print_paths)(&served);
    keep_names(&served);
    return result == 0 ? STATUS_OK : STATUS_FAILED;
}

int send_to_selected(const struct call *call, const char *request)
{
    struct target target;
    int status = target_from_call(call, &target);
    if (status != STATUS_OK)
        return status;
    status = send_and_print(&target, request);
    target_free(&target);
    return status;
}
