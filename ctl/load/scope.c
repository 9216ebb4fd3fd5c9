#include "load/scope.h"

#include <stdlib.h>
#include <string.h>

enum { LISTED_MAX = 12 };

static bool is_number(const char *text)
{
    return text[0] && strspn(text, "0123456789") == strlen(text);
}

static const char *listed(const char *list, size_t position, const char *item)
{
    if (position >= LISTED_MAX)
        return position == LISTED_MAX ? intern_format("%s, ...", list) : list;
    return intern_format("%s%s%s", position ? list : "", position ? ", " : "", item);
}

/* "#2" is a position if there is one, since any phase can be reached that way. */
static int select_phase(struct input *input, const char *word)
{
    const struct recording *recording = input->recording;
    size_t number = word[0] == '#' && is_number(word + 1) ? strtoul(word + 1, NULL, 10) : 0;
    if (number >= 1 && number <= recording->phases.count) {
        input->selected_phases[number - 1] = true;
        return 0;
    }
    bool found = false;
    const char *choices = "none yet";
    for (size_t i = 0; i < recording->phases.count; i++) {
        const char *label = recording->phases.items[i].label;
        found |= strcmp(label, word) == 0;
        input->selected_phases[i] |= strcmp(label, word) == 0;
        choices = listed(choices, i, intern_format("#%zu \"%s\"", i + 1, intern_printable(label)));
    }
    return found ? 0 : fail("%s: has no phase \"%s\"; it has %s", input->path, word, choices);
}

static int select_process(struct input *input, const char *word)
{
    const struct recording *recording = input->recording;
    bool found = false;
    const char *choices = "none";
    for (size_t i = 0; i < recording->processes.count; i++) {
        const struct recorded_process *process = &recording->processes.items[i];
        bool matches = process->pid == strtol(word, NULL, 10);
        found |= matches;
        input->selected_processes[i] |= matches;
        choices = listed(choices, i,
                         intern_format("%d (%s)", process->pid, intern_printable(process->name)));
    }
    return found ? 0 : fail("%s: has no process %s; it has %s", input->path, word, choices);
}

static bool *all_or_none(size_t count, const struct word_list *words)
{
    return memset(xcalloc(count, sizeof(bool)), words->count == 0, count);
}

int scope_select(struct input *input, const struct selection *selection)
{
    input->selected_phases = all_or_none(input->recording->phases.count, &selection->phases);
    input->selected_processes = all_or_none(input->recording->processes.count, &selection->pids);
    for (size_t i = 0; i < selection->phases.count; i++)
        if (select_phase(input, selection->phases.items[i]) < 0)
            return -1;
    for (size_t i = 0; i < selection->pids.count; i++)
        if (select_process(input, selection->pids.items[i]) < 0)
            return -1;
    return 0;
}

void scope_add_named_threads(struct id_filter *filter, const json_t *details)
{
    size_t i;
    json_t *thread;
    json_array_foreach (json_object_get(details, "threads"), i, thread) {
        uint32_t tid = details_integer(thread, "tid");
        /* A thread that is known but has no samples is a match all the same. */
        if (tid != 0 && !id_filter_admits(filter, tid, NULL) &&
            id_filter_admits(filter, tid, details_text(thread, "name")))
            VECTOR_PUSH(filter->ids, tid);
    }
}

struct id_filter scope_filter(const struct word_list *words)
{
    struct id_filter filter = {.active = words->count > 0};
    for (size_t i = 0; i < words->count; i++) {
        if (is_number(words->items[i]))
            VECTOR_PUSH(filter.ids, strtoul(words->items[i], NULL, 10));
        else
            VECTOR_PUSH(filter.names, intern(words->items[i]));
    }
    return filter;
}
