#include "control/status.h"

#include <unistd.h>

#include "control/profilers.h"
#include "control/signals.h"
#include "os/next.h"
#include "os/process.h"
#include "output/note.h"
#include "profilers/backends.h"

static void describe_profiler(struct text *json, int index)
{
    const struct profiler *profiler = profiler_at(index);
    const struct backend *backend = backends[index];
    struct failure why_not;
    bool started = set_has(profiler_sets().running, index);
    const char *why = started && backend->gave_up ? backend->gave_up() : NULL;
    bool running = started && !why;
    bool available = running || (!why && profiler_is_available(index, &why_not));
    if (!started)
        why = available ? profiler->failed_start.message : why_not.message;

    json_open(json, backend->name, '{');
    json_boolean(json, "built", !backend->left_out);
    json_boolean(json, "available", available);
    json_boolean(json, "running", running);
    if (why && *why)
        json_string(json, "why", why);
    if (backend->status)
        backend->status(json);
    json_close(json, '}');
}

void status_describe(struct text *json)
{
    json_string(json, "name", process_self()->name);
    json_integer(json, "ppid", getppid());
    json_string(json, "process", process_self()->id);
    json_boolean(json, "attached", agent_is_attached());

    json_open(json, "selected", '[');
    for (int i = BACKEND_COUNT - 1; i >= 0; i--)
        if (set_has(profiler_sets().selected, i))
            json_string(json, NULL, backends[i]->name);
    json_close(json, ']');

    struct text signal_notes = {0};
    json_open(json, "signals", '{');
    signals_describe(json, &signal_notes);
    json_close(json, '}');

    json_open(json, "notes", '[');
    json_splice(json, &signal_notes);
    notes_describe(json);
    json_close(json, ']');
    text_free(&signal_notes);

    json_open(json, "profilers", '{');
    for (int i = BACKEND_COUNT - 1; i >= 0; i--)
        if (set_has(profilers_all(), i))
            describe_profiler(json, i);
    json_close(json, '}');
}
