#include "target/printable.h"

#include <ctype.h>

#include "base/memory.h"

char *printable(const char *text)
{
    char *copy = xstrdup(text ? text : "");
    for (char *letter = copy; *letter; letter++)
        if (iscntrl((unsigned char)*letter))
            *letter = '?';
    return copy;
}
