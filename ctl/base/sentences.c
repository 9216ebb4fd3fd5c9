#include "base/sentences.h"

void sentences_add(struct sentences *sentences, const char *format, ...)
{
    const char *sentence = INTERN_ARGUMENTS(format);
    for (size_t i = 0; i < sentences->count; i++)
        if (sentences->items[i] == sentence)
            return;
    VECTOR_PUSH(*sentences, sentence);
}
