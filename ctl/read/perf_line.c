#include "read/perf_line.h"

#include <stdlib.h>
#include <string.h>

#include "base/intern.h"
#include "base/text.h"

#define DIGITS "0123456789"
#define MODIFIERS "ukhpPGHISDWebRX"

/* Widths include the blank before a field. */
enum { ID_WIDTH = 6, PERIOD_WIDTH = 11, ADDRESS_WIDTH = 17, FIELDS_MAX = 24 };

struct word {
    const char *at, *end;
    size_t width; /* from the end of the word before */
};

static struct word word_after(const char *at, const char *end)
{
    const char *start = skip_blanks(at, end), *stop = skip_word(start, end);
    return (struct word){start, stop, stop - at};
}

static bool consists_of(const char *at, const char *end, const char *characters)
{
    return at < end && at + strspn(at, characters) >= end;
}

static bool is_made_of(struct word word, const char *characters)
{
    return consists_of(word.at, word.end, characters);
}

bool perf_starts_with_address(const char *at, const char *end)
{
    return consists_of(at, skip_word(at, end), DIGITS "abcdefABCDEF");
}

static bool is_address_column(struct word word)
{
    return word.width >= ADDRESS_WIDTH && is_made_of(word, DIGITS "abcdef");
}

static bool is_time(struct word word)
{
    return word.end - word.at > 3 && word.end[-1] == ':' &&
           consists_of(word.at, word.end - 1, DIGITS ".") &&
           memchr(word.at, '.', word.end - word.at);
}

static bool is_cpu(struct word word)
{
    return word.end - word.at > 2 && *word.at == '[' && word.end[-1] == ']' &&
           consists_of(word.at + 1, word.end - 1, "-" DIGITS);
}

static bool is_id(struct word word)
{
    return is_made_of(word, "-/" DIGITS) && is_digit(word.end[-1]);
}

/* "2026-01-31" and "23:59:59.123456" */
static bool is_date_or_clock(struct word word)
{
    return (word.end - word.at == 10 && word.at[4] == '-' && is_made_of(word, "-" DIGITS)) ||
           (word.end - word.at >= 8 && word.at[2] == ':' && is_made_of(word, ":." DIGITS));
}

/* Fields that perf prints after the frames begin with such a label too. */
static bool is_trailing_label(struct word word)
{
    static const char *const labels[] = {"ABI:", "insn:", "ilen:", "IPC:", "metric:"};
    for (size_t i = 0; i < COUNT_OF(labels); i++)
        if (span_after(word.at, word.end, labels[i]))
            return true;
    return false;
}

static bool is_event(struct word word)
{
    return word.end - word.at > 1 && word.end[-1] == ':' && !is_time(word) &&
           !is_trailing_label(word);
}

const char *perf_find_object(const char *start, const char *end)
{
    int depth = 0;
    for (const char *at = end - 1; at > start && end[-1] == ')'; at--) {
        depth += (*at == ')') - (*at == '(');
        if (depth == 0)
            return is_blank(at[-1]) ? at : NULL;
    }
    return NULL;
}

/* Registers, branches and instruction bytes may follow the frame. */
static const char *frame_end(const char *start, const char *end)
{
    int depth = 0; /* within the brackets of an object */
    struct word word = word_after(start, end);
    for (const char *last = word.end; (word = word_after(last, end)).at < end; last = word.end) {
        if (depth == 0 &&
            (is_trailing_label(word) || is_address_column(word) ||
             span_after(word.at, word.end, "=>") ||
             (span_after(word.at, word.end, "0x") && memchr(word.at, '/', word.end - word.at))))
            return last;
        if (depth == 0 && !span_after(word.at, end, "(/") && !span_after(word.at, end, "(["))
            continue;
        for (const char *at = word.at; at < word.end; at++)
            depth += (*at == '(') - (*at == ')');
        if (depth <= 0)
            return word.end;
    }
    return end;
}

/* Data addresses and weights have columns like the frame's, before it; a physical address comes
 * after it, with no name. So it is the last column with a name, or else the last. */
static struct span find_frame(const char *at, const char *end)
{
    const char *last = NULL, *last_named = NULL;
    struct word first = word_after(at, end);
    for (struct word word = first, next; word.at < end && *word.at != '='; word = next) {
        next = word_after(word.end, end);
        if (!is_address_column(word))
            continue;
        last = word.at;
        if (next.at < end && !is_address_column(next) && *next.at != '|' &&
            !is_trailing_label(next))
            last_named = word.at;
    }
    const char *start = last_named ? last_named : last;
    /* The text has lost its alignment. */
    if (!start && perf_starts_with_address(first.at, end))
        start = first.at;
    return (struct span){start, start ? frame_end(start, end) : NULL};
}

/* The position of the time, or else of the event; `count` if there is neither. A command may have a
 * word that looks like an event, as "tmux: server" does, but then a later one is the event. */
static size_t find_anchor(const struct word *words, size_t count)
{
    size_t event = count;
    for (size_t i = 0; i < count; i++)
        if (is_time(words[i]))
            return i;
    for (size_t i = 0; i < count; i++) {
        if (is_event(words[i]))
            event = i;
        if (event == i && i > 0 && (is_id(words[i - 1]) || is_cpu(words[i - 1])))
            break;
    }
    return event;
}

/* Reads backwards from the word before `count`. What is left is the command. */
static void parse_leading_fields(const struct word *words, size_t count, struct perf_header *header)
{
    if (!header->has_time && count > 0 && is_made_of(words[count - 1], DIGITS)) {
        struct word number = words[count - 1];
        bool is_unaligned =
            number.width < ID_WIDTH || number.width == (size_t)(number.end - number.at) + 1;
        if (number.width + (count == 1) >= PERIOD_WIDTH ||
            (header->event.at && count > 2 && is_unaligned &&
             (is_id(words[count - 2]) || is_cpu(words[count - 2])))) {
            header->period = strtod(number.at, NULL);
            count--;
        }
    }
    while (count > 0 && is_date_or_clock(words[count - 1]))
        count--;
    if (count > 1 && is_made_of(words[count - 1], "KUHGgMESp") &&
        (is_id(words[count - 2]) || is_cpu(words[count - 2])))
        count--;
    count -= count > 0 && is_cpu(words[count - 1]);
    header->has_id = count > 0 && is_id(words[count - 1]);
    if (header->has_id) {
        char *slash;
        header->pid = strtoul(words[--count].at, &slash, 10);
        header->tid = *slash == '/' ? strtoul(slash + 1, NULL, 10) : header->pid;
    }
    header->command = (struct span){words[0].at, count > 0 ? words[count - 1].end : words[0].at};
}

struct perf_header perf_header_parse(const struct lines *lines)
{
    const char *end = lines->line_end, *rest = lines->indent;
    struct word words[FIELDS_MAX] = {{lines->line, lines->line, 0}};
    size_t count = 0;
    for (struct word word;
         count < FIELDS_MAX && (word = word_after(rest, end)).at < end && !is_address_column(word);
         rest = word.end)
        words[count++] = word;

    struct perf_header header = {0};
    size_t anchor = find_anchor(words, count), event = anchor;
    header.has_time = anchor < count && is_time(words[anchor]);
    if (header.has_time) {
        rest = words[event++].end;
        if (event < count && is_made_of(words[event], DIGITS) &&
            (words[event].width >= PERIOD_WIDTH ||
             (event + 1 < count && is_event(words[event + 1])))) {
            header.period = strtod(words[event].at, NULL);
            rest = words[event++].end;
        }
    }
    if (event < count && is_event(words[event])) {
        header.event = (struct span){words[event].at, words[event].end - 1};
        rest = words[event].end;
    }
    parse_leading_fields(words, anchor, &header);
    header.rest = (struct span){skip_blanks(rest, end), end};
    header.frame = find_frame(rest, end);
    header.is_aligned =
        header.frame.at && is_address_column(word_after(trim_blanks(rest, header.frame.at), end));
    return header;
}

/* Terms that say how to sample, as opposed to which event of a PMU: "cpu/cycles/". */
static bool is_sampling_term(const char *terms)
{
    static const char *const keys[] = {"/",           "period=",    "freq=", "call-graph=",
                                       "stack-size=", "max-stack=", "time",  "inherit",
                                       "no-inherit",  "overwrite"};
    for (size_t i = 0; i < COUNT_OF(keys); i++)
        if (starts_with(terms, keys[i]))
            return true;
    return false;
}

const char *perf_event_name(struct span event, const char **modifiers)
{
    const char *end = event.end;
    while (end > event.at && strchr(MODIFIERS, end[-1]))
        end--;
    if (end - event.at < 2 || (end[-1] != ':' && end[-1] != '/'))
        end = event.end;
    *modifiers = intern_span(end, event.end - end);
    const char *name = intern_span(event.at, end - event.at - (end[-1] == ':'));
    const char *slash = strchr(name, '/');
    return slash && is_sampling_term(slash + 1) ? intern_span(name, slash - name) : name;
}
