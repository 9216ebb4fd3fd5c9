#include "base/quote.h"

#include <string.h>

#include "base/intern.h"

const char *shell_quote(const char *text)
{
    static const char plain[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"
                                "+,-./:=@_";
    const char *shown = intern_printable(text);
    if (shown[0] && !shown[strspn(shown, plain)])
        return shown;
    AUTO_FREE char *inside = xcalloc(4 * strlen(shown) + 1, 1);
    for (char *end = inside; *shown; *end++ = *shown++)
        if (*shown == '\'')
            end = stpcpy(end, "'\\'");
    return intern_format("'%s'", inside);
}
