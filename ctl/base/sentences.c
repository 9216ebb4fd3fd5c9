#include "base/sentences.h"

enum { SENTENCES_MAX = 1000 }; /* a damaged recording could have millions */

void sentences_add(struct sentences *sentences, const char *format, ...)
{
    const char *sentence = INTERN_ARGUMENTS(format);
    for (size_t i = 0; i < sentences->count; i++)
        if (sentences->items[i] == sentence)
            return;
    if (sentences->count <= SENTENCES_MAX)
        VECTOR_PUSH(*sentences, sentences->count < SENTENCES_MAX
                                    ? sentence
                                    : intern("More notes are left out."));
}
