/* The agent's side of profctl.h. */

#include <string.h>
#include <unistd.h>

#include "control/lifecycle.h"
#include "os/next.h"
#include "profctl.h"
#include "profilers/backends.h"

static int error_number(const char *code)
{
    static const struct {
        const char *code;
        int number;
    } errors[] = {
        {CODE_RUNNING, EALREADY}, {CODE_NOT_RUNNING, ESRCH},  {CODE_UNAVAILABLE, ENOTSUP},
        {CODE_NOTHING, ENODATA},  {CODE_BAD_REQUEST, EINVAL},
    };
    for (size_t i = 0; i < COUNT_OF(errors); i++)
        if (strcmp(code, errors[i].code) == 0)
            return errors[i].number;
    return EIO;
}

static int command(const char *verb, const char *key, const char *value)
{
    if (value && strnlen(value, PROTOCOL_LABEL_MAX + 1) > PROTOCOL_LABEL_MAX)
        return -EINVAL;
    int saved_errno = errno;
    struct text line = {0};
    text_format(&line, "%s", verb);
    if (value)
        text_format(&line, " %s=", key);
    for (; value && *value; value++)
        text_format(&line, "%%%02X", (unsigned char)*value);
    const char *code = line.failed ? CODE_IO : control_request(line.data);
    text_free(&line);
    errno = saved_errno;
    return code ? -error_number(code) : 0;
}

EXPORT size_t confstr(int setting, char *buffer, size_t size)
{
    if (setting != PROFCTL_SETTING_)
        return NEXT(confstr)(setting, buffer, size);
    const struct backend *pools = BACKEND_WITH(pool_allocated);
    struct profctl_agent_ entries = {command, pools->pool_allocated, pools->pool_freed};
    /* A program built with an older header has room for fewer. */
    memcpy(buffer, &entries, size < sizeof(entries) ? size : sizeof(entries));
    return sizeof(entries);
}
