#include "cmd/typed_flags.h"

#include <string.h>

#include "base/quote.h"
#include "cmd/input_flags.h"

static bool takes(const char *name, const struct flag *wanted)
{
    const struct command *const *command = command_list();
    while (*command && strcmp((*command)->name, name) != 0)
        command++;
    for (size_t i = 0; *command && i < FLAG_LISTS_MAX && (*command)->flags[i]; i++)
        for (const struct flag *flag = (*command)->flags[i]; flag->name; flag++)
            if (strcmp(flag->name, wanted->name) == 0)
                return true;
    return false;
}

static const char *chosen_word(const struct flag *flag)
{
    const char *word = flag->choices;
    for (unsigned i = 0; i < *flag->choice; i++)
        word = strchr(word, '|') + 1;
    return intern_span(word, strcspn(word, "|"));
}

/* Empty if the flag has its default value, which is 0 for all that are written. */
static const char *written(const struct flag *flag)
{
    const char *words = "";
    for (size_t i = 0; flag->words && i < flag->words->count; i++)
        words = intern_format("%s --%s %s", words, flag->name, shell_quote(flag->words->items[i]));
    const char *value = flag->text && *flag->text       ? shell_quote(*flag->text)
                        : flag->number && *flag->number ? intern_format("%.15g", *flag->number)
                        : flag->choice && *flag->choice ? chosen_word(flag)
                                                        : NULL;
    if (value && !flag->words)
        return intern_format(" --%s %s", flag->name, value);
    return flag->given && *flag->given && !flag->value ? intern_format(" --%s", flag->name) : words;
}

const char *typed_flags(const char *command)
{
    const struct flag *const lists[] = {baseline_flags, scope_flags, reading_flags};
    const char *text = intern("");
    for (size_t i = 0; i < COUNT_OF(lists); i++)
        for (const struct flag *flag = lists[i]; flag->name; flag++)
            if (strcmp(flag->name, "metric") != 0 && (!command || takes(command, flag)))
                text = intern_format("%s%s", text, written(flag));
    return text;
}
