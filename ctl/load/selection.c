#include "load/selection.h"

#include <stdlib.h>
#include <string.h>

enum { LISTED_MAX = 12 };

void selection_free(struct selection *selection)
{
    free(selection->phases.items);
    free(selection->pids.items);
    free(selection->threads.items);
    free(selection->metrics.items);
    free(selection->reasons.items);
    free(selection->focus.items);
    free(selection->ignore.items);
    free(selection->alloc_fns.items);
    free(selection->suppressions.items);
    free(selection->other_machines.items);
}

bool selection_wants_profiler(const struct selection *selection, enum profile_kind profiler)
{
    for (size_t i = 0; i < selection->metrics.count && !selection->no_profiles; i++)
        if (metric_profiler(selection->metrics.items[i]) == profiler)
            return true;
    return selection->metrics.count == 0 && !selection->no_profiles &&
           (selection->reasons.count == 0 || profiler == PROFILE_WALL);
}

/* A CPU profile always does: the totals of a phase include its time in the allocator. So does a
 * wall profile, for its reasons. */
bool selection_needs_names(const struct selection *selection, enum profile_kind profiler)
{
    bool by_task = selection->by == BY_PROCESS || selection->by == BY_THREAD;
    return !(selection->totals_only || by_task) || selection->focus.count ||
           selection->ignore.count || profiler == PROFILE_CPU || profiler == PROFILE_WALL;
}

static bool is_number(const char *text)
{
    return text[0] && strspn(text, "0123456789") == strlen(text);
}

static int no_such_phase(const struct recording *recording, const char *word)
{
    const char *list = "";
    for (size_t i = 0; i < recording->phases.count && i < LISTED_MAX; i++)
        list = intern_format("%s%s#%zu \"%s\"", list, i ? ", " : "", i + 1,
                             recording->phases.items[i].label);
    return fail("%s: has no phase \"%s\"; it has %s%s", recording->folder, word,
                list[0] ? intern_printable(list) : "none yet",
                recording->phases.count > LISTED_MAX ? ", ..." : "");
}

/* "#2" is a position if there is one, since any phase can be reached that way. */
static int mark_phases(const struct recording *recording, const char *word, bool *marks)
{
    size_t number = word[0] == '#' && is_number(word + 1) ? strtoul(word + 1, NULL, 10) : 0;
    if (number >= 1 && number <= recording->phases.count) {
        marks[number - 1] = true;
        return 0;
    }
    bool found = false;
    for (size_t i = 0; i < recording->phases.count; i++)
        if (strcmp(recording->phases.items[i].label, word) == 0)
            found = marks[i] = true;
    return found ? 0 : no_such_phase(recording, word);
}

static int mark_processes(const struct recording *recording, const char *word, bool *marks)
{
    bool found = false;
    long pid = strtol(word, NULL, 10);
    for (size_t i = 0; i < recording->processes.count; i++)
        if (recording->processes.items[i].pid == pid)
            found = marks[i] = true;
    if (found)
        return 0;
    const char *list = "";
    for (size_t i = 0; i < recording->processes.count && i < LISTED_MAX; i++)
        list = intern_format("%s%s%d (%s)", list, i ? ", " : "", recording->processes.items[i].pid,
                             recording->processes.items[i].name);
    return fail("%s: has no process %s; it has %s%s", recording->folder, word,
                list[0] ? intern_printable(list) : "none",
                recording->processes.count > LISTED_MAX ? ", ..." : "");
}

static bool *mark_each(const struct recording *recording, const struct word_list *words,
                       size_t count, int (*mark)(const struct recording *, const char *, bool *))
{
    bool *marks = memset(xcalloc(count, sizeof(bool)), words->count == 0, count);
    for (size_t i = 0; i < words->count; i++) {
        if (mark(recording, words->items[i], marks) < 0) {
            free(marks);
            return NULL;
        }
    }
    return marks;
}

bool *selection_phases(const struct selection *selection, const struct recording *recording)
{
    return mark_each(recording, &selection->phases, recording->phases.count, mark_phases);
}

bool *selection_processes(const struct selection *selection, const struct recording *recording)
{
    return mark_each(recording, &selection->pids, recording->processes.count, mark_processes);
}

static bool names_id(const struct word_list *words, uint32_t id, const char *name)
{
    for (size_t i = 0; i < words->count; i++)
        if (is_number(words->items[i]) ? strtoul(words->items[i], NULL, 10) == id
                                       : name && strcmp(words->items[i], name) == 0)
            return true;
    return words->count == 0;
}

bool selection_has_pid(const struct selection *selection, int pid)
{
    return names_id(&selection->pids, pid, NULL);
}

bool thread_filter_admits(struct thread_filter *filter, uint32_t thread, const char *name)
{
    bool admitted =
        names_id(filter->words, thread, name) || id_map_get(&filter->named, thread) != NONE;
    filter->matched |= admitted;
    return admitted;
}

/* A thread that the index knows counts as a match, even if it has no samples. */
void thread_filter_learn(struct thread_filter *filter, const json_t *details)
{
    size_t i;
    json_t *thread;
    json_array_foreach (json_object_get(details, "threads"), i, thread) {
        uint32_t tid = details_integer(thread, "tid");
        if (tid != 0 && thread_filter_admits(filter, tid, details_text(thread, "name")))
            *id_map_slot(&filter->named, tid) = 0;
    }
}
