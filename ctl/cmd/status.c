/* "list" and "status": two views of the agents' answers to one request. */

#include <stdlib.h>
#include <string.h>

#include "base/intern.h"
#include "cmd/target_flags.h"

enum { NAME_WIDTH = 24 };

static bool as_json;
static const struct flag json_flags[] = {{.name = "json", .help = "print JSON", .given = &as_json},
                                         {0}};

typedef void show_process(const struct agent *agent, const struct reply *reply);

static void print_text(const char *format, const char *text)
{
    printf(format, intern_printable(text));
}

static bool is(json_t *profiler, const char *state)
{
    return json_is_true(json_object_get(profiler, state));
}

static void show_row(const struct agent *agent, const struct reply *reply)
{
    int indent = 2 * (int)agent->depth, width = 0;
    printf("%7d  %*s%-*s ", agent->pid, indent, "", indent < NAME_WIDTH ? NAME_WIDTH - indent : 0,
           agent->name);
    const char *name;
    json_t *profiler;
    json_object_foreach (json_object_get(reply->json, "profilers"), name, profiler) {
        const char *shown = intern_printable(name);
        if (is(profiler, "running"))
            width += printf(width ? ",%s" : "%s", shown);
    }
    if (width == 0)
        width = printf(reply->error ? "?" : "-");
    printf("%*s", width < 15 ? 15 - width : 0, "");
    print_text(" %s\n", reply->error ? reply->error : reply_text(reply, "dir"));
}

static void show_profiler(const char *name, json_t *profiler)
{
    print_text("  %-10s ", name);
    fputs(is(profiler, "running")     ? "running"
          : is(profiler, "available") ? "available, not running"
          : is(profiler, "built")     ? "not available"
                                      : "not built in",
          stdout);
    const char *why = json_string_value(json_object_get(profiler, "why"));
    const char *mode = json_string_value(json_object_get(profiler, "mode"));
    json_t *hz = json_object_get(profiler, "hz");
    if (is(profiler, "running") && mode)
        print_text(", %s", mode);
    if (is(profiler, "running") && hz)
        printf(", %lld Hz", json_integer_value(hz));
    if (why && why[0])
        print_text(": %s", why);
    putchar('\n');
    const char *note = json_string_value(json_object_get(profiler, "note"));
    if (note)
        print_text("             %s\n", note);
}

static void show_status(const struct agent *agent, const struct reply *reply)
{
    if (reply->error)
        return;
    printf("%s (%d)\n", agent->name, agent->pid);
    print_text("  recording  %s\n", reply_text(reply, "dir"));
    const char *name;
    size_t index;
    json_t *value;
    json_object_foreach (json_object_get(reply->json, "profilers"), name, value) {
        show_profiler(name, value);
    }
    json_object_foreach (json_object_get(reply->json, "signals"), name, value) {
        AUTO_FREE char *signal = xformat("SIG%s", name);
        print_text("  %-10s ", signal);
        print_text("%s\n", json_string_value(value));
    }
    json_array_foreach (json_object_get(reply->json, "notes"), index, value) {
        print_text("  note       %s\n", json_string_value(value));
    }
}

static json_t *describe(const struct agent *agent, const struct reply *reply)
{
    json_t *process = json_pack("{s:i, s:o?, s:o?}", "pid", agent->pid, "parent",
                                agent->parent ? json_integer(agent->parent) : NULL, "name",
                                json_string(agent->name));
    if (reply->error)
        json_object_set_new(process, "error", json_string(reply->error));
    else
        json_object_update_missing(process, reply->json);
    json_object_del(process, "ok");
    return process;
}

/* Returns how many failed to answer. `complain` names them on standard error. */
static size_t survey(const agent_list *agents, double timeout, show_process *show, bool complain)
{
    AUTO_FREE struct reply *replies = xcalloc(agents->count, sizeof(*replies));
    agents_ask(agents->items, agents->count, "status", timeout, replies);
    json_auto_t *document = json_pack("{s:[]}", "processes");
    size_t failures = 0;
    for (size_t i = 0; i < agents->count; i++) {
        const struct agent *agent = &agents->items[i];
        if (replies[i].error && complain && (!replies[i].gone || i == 0))
            failures += reply_report(agent, &replies[i]) != 0;
        if (!replies[i].gone && as_json)
            json_array_append_new(json_object_get(document, "processes"),
                                  describe(agent, &replies[i]));
        else if (!replies[i].gone)
            show(agent, &replies[i]);
        reply_free(&replies[i]);
    }
    if (as_json) {
        json_dumpf(document, stdout, JSON_INDENT(2));
        putchar('\n');
    }
    return failures;
}

static int list(const struct call *call)
{
    (void)call;
    CLEANUP(agents_free) agent_list agents = agents_find();
    if (!as_json && agents.count == 0)
        fputs("profctl: no profiled process is running\n", stderr);
    else if (!as_json)
        printf("%7s  %-*s %-15s %s\n", "PID", NAME_WIDTH, "NAME", "RUNNING", "RECORDING");
    survey(&agents, STATUS_SECONDS, show_row, false);
    return STATUS_OK;
}

COMMAND(list) = {
    .name = "list",
    .group = GROUP_CONTROL,
    .summary = "Show the profiled processes, as trees",
    .details = "Root sees those of every user.",
    .examples = "profctl list\n"
                "profctl list --json | jq '.processes[].pid'",
    .flags = {json_flags},
    .run = list,
};

static int status(const struct call *call)
{
    CLEANUP(target_free) struct target target = {0};
    int result = target_from_call(call, &target);
    if (result != STATUS_OK)
        return result;
    size_t failures = survey(&target.agents, target.selector.timeout_seconds, show_status, true);
    return failures ? STATUS_FAILED : STATUS_OK;
}

COMMAND(status) = {
    .name = "status",
    .group = GROUP_CONTROL,
    .summary = "Show for each profiler whether it is built in, available and running",
    .examples = "profctl status\n"
                "profctl status -n nginx --json",
    .flags = {json_flags, target_flags},
    .run = status,
};
