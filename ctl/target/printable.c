#include "target/printable.h"

#include "model/intern.h"

char *printable(const char *text)
{
    return xstrdup(intern_printable(text));
}
