#include "base/sentences.h"

void sentences_add(struct sentences *sentences, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    const char *sentence = intern_vformat(format, arguments);
    va_end(arguments);
    for (size_t i = 0; i < sentences->count; i++)
        if (sentences->items[i] == sentence)
            return;
    VECTOR_PUSH(*sentences, sentence);
}
