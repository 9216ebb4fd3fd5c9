#include "util/settings.h"

#include <string.h>
#include <strings.h>
#include <sys/auxv.h>
#include <unistd.h>

#include "units.h"
#include "util/text.h"

static const char prefix[] = "PROFCTL_";

static struct text copies; /* NAME=VALUE strings, each with its NUL */

void settings_load(void)
{
    /* A setuid program must not take orders from its caller's environment. */
    if (getauxval(AT_SECURE))
        return;
    for (char **variable = environ; variable && *variable; variable++)
        if (strncmp(*variable, prefix, strlen(prefix)) == 0)
            text_append(&copies, *variable, strlen(*variable) + 1);
}

const char *setting(const char *variable)
{
    size_t length = strlen(variable);
    for (size_t at = 0; at < copies.length; at += strlen(copies.data + at) + 1) {
        const char *copy = copies.data + at;
        if (strncmp(copy, variable, length) == 0 && copy[length] == '=')
            return copy[length + 1] ? copy + length + 1 : NULL;
    }
    return NULL;
}

bool setting_is_on(const char *variable)
{
    return setting(variable) && strcmp(setting(variable), "0") != 0;
}

/* Not strtod: the program's locale may have another decimal point. */
static const char *read_decimal(const char *text, double *number)
{
    const char *start = text;
    for (*number = 0; *text >= '0' && *text <= '9'; text++)
        *number = *number * 10 + (*text - '0');
    if (text == start)
        return NULL;
    if (*text == '.') {
        double place = 1;
        for (text++; *text >= '0' && *text <= '9'; text++)
            *number += (*text - '0') * (place /= 10);
    }
    return text;
}

static bool parse_quantity(const char *text, const struct setting_unit *units, uint64_t *result)
{
    double number;
    const char *rest = read_decimal(text, &number);
    for (const struct setting_unit *unit = units; rest && unit->name; unit++) {
        double scaled = number * (double)unit->scale + 0.5;
        if (strcasecmp(rest, unit->name) == 0 && scaled < (double)INT64_MAX) {
            *result = (uint64_t)scaled;
            return true;
        }
    }
    return false;
}

bool parse_size(const char *text, uint64_t *bytes)
{
    return parse_quantity(text, size_units, bytes);
}

bool parse_duration(const char *text, uint64_t *nanoseconds)
{
    return parse_quantity(text, time_units, nanoseconds);
}

void setting_each_word(const char *list, void (*take)(char *word))
{
    static const char separators[] = ", \t\r\n";
    struct text copy = {0};
    char *rest;
    text_format(&copy, "%s", list ? list : "");
    for (char *word = copy.data ? strtok_r(copy.data, separators, &rest) : NULL; word;
         word = strtok_r(NULL, separators, &rest))
        if (strcasecmp(word, "none") != 0)
            take(word);
    text_free(&copy);
}
