#include "attach/calls.h"

#include <string.h>
#include <unistd.h>

#include "base/next.h"
#include "base/self.h"
#include "profctl.h"

static size_t answer(int setting, char *buffer, size_t size)
{
    return NEXT(confstr)(setting, buffer, size);
}

EXPORT size_t confstr(int setting, char *buffer, size_t size) __attribute__((alias("answer")));

bool calls_are_interposed(void)
{
    size_t (*volatile bound)(int, char *, size_t) = confstr;
    return bound == answer;
}
