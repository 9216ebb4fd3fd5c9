/* Names in a callgrind file: their compression, and the suffixes that valgrind adds. */
#include <inttypes.h>
#include <string.h>

#include "read/callgrind.h"

/* A quote within brackets is a Rust lifetime or part of a Python name, and one after a blank opens
 * a quotation. Operators such as "<" leave their brackets open, which `count_brackets` is for. */
static const char *find_quote(const char *name, bool count_brackets)
{
    int depth = 0;
    const char *at = name;
    for (; *at; at++) {
        depth += count_brackets * (!!strchr("<([", *at) - !!strchr(">)]", *at));
        if (*at != '\'' || depth > 0 || at == name || strchr("<&", at[-1]) || strchr(" '", at[1]))
            continue;
        if (at[-1] != ' ' || is_digit(at[1]))
            return at;
        const char *closing = strchr(at + 1, '\'');
        at = closing && count_brackets ? closing : at;
    }
    return depth > 0 ? find_quote(name, false) : at;
}

const char *callgrind_name_suffix(const char *name)
{
    return strchr(name, '\'') ? find_quote(name, true) : strchr(name, '\0');
}

/* Reads "(ID)". Returns what follows it, or NULL. */
static const char *read_id(const char *at, uint64_t *id)
{
    const char *close = *at == '(' ? callgrind_number(at + 1, id) : NULL;
    return close && *close == ')' ? close + 1 : NULL;
}

static const char *look_up(struct callgrind *file, enum name_space space, uint64_t number)
{
    uint32_t id = id_map_get(&file->name_ids[space], number);
    if (id < file->names.count)
        return file->names.items[id];
    /* Valgrind defines an object with an empty name that way. */
    if (space == NAMES_OBJECT)
        return intern("");
    lines_fail(&file->lines, "the name (%" PRIu64 ") has not been defined", number);
    return NULL;
}

/* With --compress-mangled=yes, a function in its context is written as "(2)'3'(1)". The function
 * is looked up; the rest only tells its contexts apart, and is kept as it is. */
static const char *expand_context(struct callgrind *file, uint64_t function, const char *rest)
{
    const char *name = look_up(file, NAMES_FUNCTION, function);
    return name ? intern_format("%.*s%.*s", (int)(callgrind_name_suffix(name) - name), name,
                                (int)(file->lines.line_end - rest), rest)
                : NULL;
}

const char *callgrind_read_name(struct callgrind *file, const char *at, enum name_space space)
{
    const char *end = file->lines.line_end;
    at = skip_blanks(at, end);
    uint64_t number = 0, inner;
    const char *after_id = read_id(at, &number);
    if (after_id)
        at = skip_blanks(after_id, end);
    if (after_id && at == end)
        return look_up(file, space, number);
    const char *after_inner = after_id && space == NAMES_FUNCTION ? read_id(at, &inner) : NULL;
    bool is_context = after_inner && (after_inner == end || *after_inner == '\'');
    const char *name = is_context ? expand_context(file, inner, after_inner)
                       : span_after(at, end, "???") == end ? intern("")
                                                           : intern_span(at, end - at);
    if (name && after_id) {
        *id_map_slot(&file->name_ids[space], number) = file->names.count;
        VECTOR_PUSH(file->names, name);
    }
    return name;
}
