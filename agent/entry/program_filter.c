#include "entry/program_filter.h"

#include <limits.h>
#include <regex.h>
#include <string.h>
#include <sys/auxv.h>
#include <unistd.h>

#include "output/note.h"
#include "protocol.h"
#include "util/settings.h"

/* A folder's name counts only for a pattern that has a slash. */
static bool matches(const regex_t *regex, const char *pattern, const char *path)
{
    return path && regexec(regex, strchr(pattern, '/') ? path : basename(path), 0, NULL, 0) == 0;
}

/* A program has three names: the file that runs, the file that was asked for, which may be a script
 * or a link, and its first argument. */
bool program_is_wanted(int count, char **arguments)
{
    const char *pattern = setting(ENV_ONLY_PROGRAMS);
    regex_t regex;
    if (!pattern)
        return true;
    if (regcomp(&regex, pattern, REG_EXTENDED | REG_NOSUB) != 0) {
        note_aloud(ENV_ONLY_PROGRAMS ": ignoring \"%s\", which is no regular expression", pattern);
        return true;
    }
    char executable[PATH_MAX] = "";
    bool wanted = (readlink("/proc/self/exe", executable, sizeof(executable) - 1) > 0 &&
                   matches(&regex, pattern, executable)) ||
                  matches(&regex, pattern, (const char *)getauxval(AT_EXECFN)) ||
                  (count > 0 && matches(&regex, pattern, arguments[0]));
    regfree(&regex);
    return wanted;
}
