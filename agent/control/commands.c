#include "control/commands.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "control/lifecycle.h"
#include "control/patching.h"
#include "control/profilers.h"
#include "control/request.h"
#include "control/status.h"
#include "os/descriptor.h"
#include "os/process.h"
#include "output/note.h"
#include "output/part.h"
#include "output/recording.h"
#include "profilers/backends.h"
#include "util/compiler.h"
#include "util/settings.h"

/* A command at work. Each returns the reply's code, or NULL for success. */
struct call {
    const struct options *options;
    unsigned named; /* the profilers in the request */
    struct text members;
    struct span_output *output;
    struct failure *failure;
};

static const char *refuse_for(struct call *call, const char *code, unsigned set, const char *why)
{
    struct text names = {0};
    profilers_format(set, &names);
    fail_with(call->failure, "%s: %s", names.data ? names.data : "", why);
    text_free(&names);
    return code;
}

static const char *run_status(struct call *call)
{
    status_describe(&call->members);
    return NULL;
}

static const char *run_start(struct call *call)
{
    const char *dir = option_value(call->options, "dir");
    bool lenient = option_is_on(call->options, "if-needed");
    unsigned running = profiler_sets().running;
    unsigned wanted = call->named                ? call->named
                      : profiler_sets().selected ? profiler_sets().selected
                                                 : profilers_default();
    for (int i = 0; i < BACKEND_COUNT; i++)
        if (set_has(wanted & running, i)) {
            const struct backend *backend = backends[i];
            const char *why = backend->gave_up ? backend->gave_up() : NULL;
            if (why && (call->named || !lenient)) {
                fail_with(call->failure, "%s", why);
                return CODE_UNAVAILABLE;
            }
        }
    if (!lenient && (call->named ? wanted & running : !(wanted & ~running)))
        return refuse_for(call, CODE_RUNNING, wanted & running,
                          "already running; use \"dump\" to end the phase, or \"stop\" first");
    wanted &= lenient && !call->named && running ? 0 : ~running;
    for (int i = 0; i < BACKEND_COUNT; i++)
        if (set_has(call->named & wanted, i))
            if (!profiler_is_available(i, call->failure))
                return CODE_UNAVAILABLE;
    if (dir && !setting(ENV_DIR) && !recording_exists())
        recording_choose(dir);
    return profilers_start(wanted, call->options, call->failure) ? NULL : CODE_UNAVAILABLE;
}

/* Fails unless all the named profilers are among those given, or some profiler is. */
static const char *require(struct call *call, unsigned set)
{
    if (call->named & ~set)
        return refuse_for(call, CODE_NOT_RUNNING, call->named & ~set,
                          "not running; use \"start\" first");
    if (set)
        return NULL;
    fail_with(call->failure, "no profiler is running; use \"start\" first");
    return CODE_NOT_RUNNING;
}

static const char *run_stop(struct call *call)
{
    const char *code = require(call, profiler_sets().running);
    unsigned set = call->named ? call->named : profiler_sets().running;
    return code ? code : profilers_stop(set, call->output, call->failure) ? NULL : CODE_IO;
}

static const char *run_toggle(struct call *call)
{
    return profiler_sets().running ? run_stop(call) : run_start(call);
}

static const char *save_so_far(struct call *call, unsigned required, enum save_reason reason)
{
    const char *code = require(call, required);
    unsigned set = call->named ? call->named : profiler_sets().collected;
    return code ? code : profilers_save(set, reason, call->output, call->failure) ? NULL : CODE_IO;
}

static const char *run_flush(struct call *call)
{
    return save_so_far(call, profiler_sets().running, SAVE_FLUSH);
}

static const char *run_peek(struct call *call)
{
    bool possible = call->named;
    for (int i = 0; i < BACKEND_COUNT; i++)
        possible &= !set_has(call->named, i) || backends[i]->can_peek;
    if (!possible) {
        fail_with(call->failure, "peek takes profilers=heap, cpu or both");
        return CODE_BAD_REQUEST;
    }
    const char *code = save_so_far(call, profiler_sets().collected, SAVE_PEEK);
    json_string(&call->members, "process", process_self()->id);
    json_integer(&call->members, "span", (int64_t)span_current_number());
    json_open(&call->members, "parts", '[');
    json_splice(&call->members, &call->output->parts);
    json_close(&call->members, ']');
    return code;
}

static const char *run_zero(struct call *call)
{
    return span_discard(option_value(call->options, "phase"), call->failure) ? NULL : CODE_IO;
}

static const char *run_dump(struct call *call)
{
    if (!profiler_sets().collected) {
        fail_with(call->failure, "no profiler ran in this phase; use \"start\" first");
        return CODE_NOTHING;
    }
    const char *work = option_value(call->options, "work");
    struct span_end end = {.reason = SAVE_DUMP,
                           .work = work ? strtoull(work, NULL, 10) : 0,
                           .label = option_value(call->options, "label"),
                           .phase = option_value(call->options, "phase"),
                           .find_leaks = option_is_on(call->options, "find-leaks"),
                           .output = call->output};
    return span_finish(&end, call->failure) ? NULL : CODE_IO;
}

static const char *run_mark(struct call *call)
{
    const char *label = option_value(call->options, "label");
    const char *code = require(call, profiler_sets().running);
    if (!code)
        NOTIFY_BACKENDS(mark, label ? label : "");
    return code;
}

static const char *run_patch(struct call *call)
{
    return patching_apply(call->options, call->failure) ? NULL : CODE_UNAVAILABLE;
}

static const char *run_detach(struct call *call)
{
    return agent_detach(option_value(call->options, "phase"), call->output, call->failure);
}

static const char *run_absent(struct call *call)
{
    const char *phase = option_value(call->options, "phase");
    const char *unanswered = option_value(call->options, "unanswered");
    if (!phase) {
        fail_with(call->failure, "absent takes the phase token of a dump or a zero");
        return CODE_BAD_REQUEST;
    }
    return span_note_absent(phase, unanswered ? unanswered : "", call->failure) ? NULL : CODE_IO;
}

static const struct command {
    const char *verb;
    const char *(*run)(struct call *call);
    const char *keys[4]; /* start also takes those of the backends */
} commands[] = {
    {"status", run_status, {NULL}},
    {"start", run_start, {"profilers", "if-needed", "dir"}},
    {"stop", run_stop, {"profilers"}},
    {"toggle", run_toggle, {NULL}},
    {"flush", run_flush, {"profilers"}},
    {"peek", run_peek, {"profilers"}},
    {"zero", run_zero, {"phase"}},
    {"dump", run_dump, {"label", "phase", "find-leaks", "work"}},
    {"mark", run_mark, {"label"}},
    {"detach", run_detach, {"phase"}},
    {"absent", run_absent, {"phase", "unanswered"}},
    {"patch", run_patch, {"pool", "work-fn", "no-patching", "optional"}},
};

enum { WORK_DIGITS_MAX = 16 };

static bool check_value(const char *key, const char *value, struct failure *failure)
{
    if (strcmp(key, "label") == 0 && (strlen(value) > PROTOCOL_LABEL_MAX || !is_utf8(value)))
        return fail_with(failure, "a label is UTF-8 text of at most %d bytes", PROTOCOL_LABEL_MAX);
    if (strcmp(key, "phase") == 0 && strlen(value) > PROTOCOL_TOKEN_MAX)
        return fail_with(failure, "a phase token has at most %d bytes", PROTOCOL_TOKEN_MAX);
    if (strcmp(key, "work") == 0 &&
        (value[0] < '1' || value[strspn(value, "0123456789")] || strlen(value) > WORK_DIGITS_MAX))
        return fail_with(failure, "work is a whole number above 0, of at most %d digits",
                         WORK_DIGITS_MAX);
    if (strcmp(key, "dir") == 0 && value[0] != '/')
        return fail_with(failure, "dir must be an absolute path");
    if (strcmp(key, "file") == 0 && !part_name_allowed(value))
        return fail_with(failure,
                         "\"%.64s\" can't name a file inside the recording; choose a plain name "
                         "of at most %d bytes, with no slash and no leading dot",
                         value, PROTOCOL_FILE_NAME_MAX);
    return true;
}

static bool is_among(const char *key, const char *const *keys, size_t count)
{
    for (size_t i = 0; i < count && keys[i]; i++)
        if (strcmp(keys[i], key) == 0)
            return true;
    return false;
}

static bool takes_option(const struct command *command, const char *key)
{
    for (int i = 0; command->run == run_start && i < BACKEND_COUNT; i++)
        if (is_among(key, backends[i]->options, BACKEND_OPTIONS_MAX))
            return true;
    return is_among(key, command->keys, COUNT_OF(command->keys));
}

static bool check_options(const struct command *command, const struct options *options,
                          struct failure *failure)
{
    for (size_t i = 0; i < options->count; i++) {
        const char *key = options->pairs[i].key;
        if (!takes_option(command, key))
            return fail_with(failure, "%s has no option \"%.64s\"; see profctl-protocol(7)",
                             command->verb, key);
        if (!check_value(key, options->pairs[i].value, failure))
            return false;
    }
    return true;
}

static const char *dispatch(const struct request *request, struct call *call)
{
    const struct command *command = commands;
    while (command < commands + COUNT_OF(commands) && strcasecmp(command->verb, request->verb) != 0)
        command++;
    if (command == commands + COUNT_OF(commands)) {
        fail_with(call->failure, "there is no verb \"%.64s\"; see profctl-protocol(7)",
                  request->verb);
        return CODE_BAD_REQUEST;
    }
    call->options = &request->options;
    if (!check_options(command, call->options, call->failure) ||
        !profilers_parse(option_value(call->options, "profilers"), &call->named, call->failure))
        return CODE_BAD_REQUEST;
    return command->run(call);
}

static void write_reply(struct reply *reply, const struct text *members)
{
    struct text *json = &reply->line;
    json_open(json, NULL, '{');
    json_integer(json, "protocol", PROTOCOL_VERSION);
    json_integer(json, "pid", process_self()->visible_pid);
    json_boolean(json, "ok", !reply->code);
    if (reply->code) {
        json_string(json, "error", reply->failure.message);
        json_string(json, "code", reply->code);
    } else {
        json_string(json, "dir", recording_path());
        json_open(json, "files", '[');
        json_splice(json, &reply->output.files);
        json_close(json, ']');
        json_splice(json, members);
    }
    text_format(json, "}\n");
}

void command_run(char *line, size_t length, struct reply *reply)
{
    struct request request;
    struct call call = {.output = &reply->output, .failure = &reply->failure};
    reply->code = request_parse(line, length, &request, &reply->failure) ? dispatch(&request, &call)
                                                                         : CODE_BAD_REQUEST;
    write_reply(reply, &call.members);
    text_free(&call.members);
}

void command_refuse(struct reply *reply, const char *code, const char *sentence)
{
    reply->code = code;
    fail_with(&reply->failure, "%s", sentence);
    write_reply(reply, NULL);
}

void reply_clear(struct reply *reply)
{
    while (reply->output.descriptor_count > 0)
        descriptor_close(&reply->output.descriptors[--reply->output.descriptor_count]);
    text_free(&reply->output.files);
    text_free(&reply->output.parts);
    text_free(&reply->line);
    reply->code = NULL;
}

void command_run_unattended(const char *line, const char *cause)
{
    struct text copy = {0};
    struct reply reply = {0};
    text_format(&copy, "%s", line);
    if (!copy.failed)
        command_run(copy.data, copy.length, &reply);
    if (reply.code)
        note_aloud("%s: %s", cause, reply.failure.message);
    reply_clear(&reply);
    text_free(&copy);
}
