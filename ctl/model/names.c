#include "model/names.h"

#include <ctype.h>
#include <setjmp.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#define HAVE_DECL_BASENAME 1 /* or libiberty.h declares it again */
#include <libiberty/demangle.h>

#include "base/intern.h"
#include "base/text.h"

static bool is_word_character(char c)
{
    return isalnum((unsigned char)c) || c == '_';
}

/* The length of an operator's name at `at`, whose brackets must not count as such; or 0. */
static size_t operator_length(const char *name, const char *at)
{
    if (*at != 'o' || !starts_with(at, "operator") || (at > name && is_word_character(at[-1])))
        return 0;
    const char *end = at + strlen("operator");
    if (starts_with(end, "()") || starts_with(end, "[]"))
        return end + 2 - at;
    if (*end == ' ') /* new, delete or a conversion */
        return end + strcspn(end, "(") - at;
    if (starts_with(end, "<=>") || starts_with(end, "<<") || starts_with(end, "->"))
        end += 2;
    else if (*end == '<')
        end++;
    end += strspn(end, "+-*/%^&|~!=>,");
    return end + starts_with(end, " <") - at;
}

/* The end of the token at `at`: an operator's name, a whole bracket, or one character. */
static const char *skip_token(const char *name, const char *at)
{
    int depth = 0;
    do {
        size_t length = operator_length(name, at);
        if (!length && strchr("<([{", *at))
            depth++;
        else if (!length && strchr(">)]}", *at) && !(*at == '>' && at > name && at[-1] == '-'))
            depth--;
        at += length ? length : 1;
    } while (*at && depth > 0);
    return at;
}

/* Where the parts of a name begin. */
struct anatomy {
    const char *start;      /* after a return type */
    const char *member;     /* at the last separator before the parameters, or NULL */
    const char *parameters; /* or NULL */
};

static bool opens_parameters(const char *name, const char *at)
{
    return *at == '(' && at > name && !strchr(" .:", at[-1]);
}

static struct anatomy dissect(const char *name)
{
    struct anatomy parts = {.start = name};
    bool past_return_type = false;
    for (const char *at = name; *at; at = skip_token(name, at)) {
        if (opens_parameters(name, at)) {
            parts.parameters = at;
            past_return_type = true;
        } else if (*at == ' ' && !past_return_type) {
            parts.start = at + 1;
        } else if (at[0] == ':' && at[1] == ':' && at[2] != '<') {
            parts.member = at;
            parts.parameters = NULL; /* they were an enclosing function's */
        }
    }
    /* Only a template has its return type in its name. */
    if (!parts.parameters || parts.parameters[-1] != '>')
        parts.start = name;
    return parts;
}

static void cut_clone_suffix(char *name)
{
    static const char *const numbered[] = {".isra.",   ".constprop.",  ".part.",
                                           ".cold.",   ".lto_priv.",   ".llvm.",
                                           ".__uniq.", ".specialized."};
    for (char *dot = strchr(name, '.'); dot; dot = strchr(dot + 1, '.')) {
        bool is_suffix = strcmp(dot, ".cold") == 0 || strcmp(dot, ".localalias") == 0;
        for (size_t i = 0; i < COUNT_OF(numbered); i++)
            is_suffix |=
                starts_with(dot, numbered[i]) && isdigit((unsigned char)dot[strlen(numbered[i])]);
        if (is_suffix && dot > name) {
            dot[starts_with(dot - 1, " ") ? -1 : 0] = '\0';
            return;
        }
    }
}

static void cut_version(char *name)
{
    char *sign = strchr(name, '@');
    if (sign && sign > name && isupper((unsigned char)sign[strspn(sign, "@")]))
        *sign = '\0';
}

static void cut_rust_hash(char *name)
{
    enum { DIGITS = 16, LENGTH = DIGITS + 3 };
    size_t length = strlen(name);
    if (length > LENGTH && starts_with(name + length - LENGTH, "::h") &&
        strspn(name + length - DIGITS, "0123456789abcdef") == DIGITS)
        name[length - LENGTH] = '\0';
}

/* Removes each stretch from `opening` to the next ']'. */
static void remove_tags(char *name, const char *opening)
{
    char *tag = strstr(name, opening), *to = tag;
    for (char *end; tag && (end = strchr(tag, ']'));) {
        tag = strstr(++end, opening);
        size_t kept = tag && strchr(tag, ']') ? (size_t)(tag - end) : strlen(end) + 1;
        to = (char *)memmove(to, end, kept) + kept;
        tag = to[-1] ? tag : NULL;
    }
}

struct demangled {
    VECTOR(char) text;
    size_t limit;
    jmp_buf too_long;
};

static void append_demangled(const char *text, size_t length, void *context)
{
    struct demangled *demangled = context;
    if (demangled->text.count + length > demangled->limit)
        longjmp(demangled->too_long, 1);
    for (size_t i = 0; i < length; i++)
        VECTOR_PUSH(demangled->text, text[i]);
}

static bool run_demanglers(const char *symbol, struct demangled *demangled)
{
    if (setjmp(demangled->too_long))
        return false;
    /* Rust's older scheme is valid C++ mangling too, so Rust goes first. */
    if (rust_demangle_callback(symbol, 0, append_demangled, demangled))
        return true;
    demangled->text.count = 0;
    return cplus_demangle_v3_callback(symbol, DMGL_PARAMS | DMGL_ANSI, append_demangled, demangled);
}

/* Back-references let a short symbol stand for gigabytes of text, so the length is bounded. */
static char *demangle(const char *symbol)
{
    if (!starts_with(symbol, "_Z") && !starts_with(symbol, "_R"))
        return NULL;
    struct demangled demangled = {.limit = 256 * strlen(symbol)};
    char *name = run_demanglers(symbol, &demangled) && demangled.text.items
                     ? xstrndup(demangled.text.items, demangled.text.count)
                     : NULL;
    free(demangled.text.items);
    return name;
}

/* Reads "$LT$" or "$u7b$". Returns its length, or 0. */
static size_t read_rust_escape(const char *at, char *character)
{
    static const char *const escapes[] = {"$SP$@", "$BP$*", "$RF$&", "$LT$<",
                                          "$GT$>", "$LP$(", "$RP$)", "$C$,"};
    for (size_t i = 0; i < COUNT_OF(escapes) && *at == '$'; i++) {
        size_t length = strlen(escapes[i]) - 1;
        if (strncmp(at, escapes[i], length) == 0) {
            *character = escapes[i][length];
            return length;
        }
    }
    if (!starts_with(at, "$u") || at[2] < '2' || at[2] > '7' || !isxdigit((unsigned char)at[3]) ||
        at[4] != '$')
        return 0;
    *character = (char)strtol(at + 2, NULL, 16);
    return 5;
}

/* perf demangles Rust's older scheme as C++, which leaves "_$LT$a..B$GT$" for "<a::B>". */
static void unescape_rust(char *name)
{
    if (!strstr(name, "$LT$") && !strstr(name, "$u7b$") && !strstr(name, "$u20$"))
        return;
    char *to = name;
    for (const char *at = name; *at;) {
        char character = *at;
        at += starts_with(at, "_$") && (to == name || to[-1] == ':');
        size_t length = read_rust_escape(at, &character);
        if (starts_with(at, "..")) {
            *to++ = character = ':';
            length = 2;
        }
        *to++ = length ? character : *at;
        at += length ? length : 1;
    }
    *to = '\0';
}

const char *name_tidy(const char *text, size_t length)
{
    AUTO_FREE char *name = xstrndup(text, length);
    remove_tags(name, " [clone ");
    cut_version(name);
    cut_clone_suffix(name);
    char *demangled = demangle(name);
    if (demangled) {
        free(name);
        name = demangled;
        remove_tags(name, " [clone ");
    }
    remove_tags(name, "[abi:");
    unescape_rust(name);
    cut_rust_hash(name);
    return intern(strchr(name, ' ') ? dissect(name).start : name);
}

const char *name_stem(const char *name)
{
    const char *parameters = strchr(name, '(') ? dissect(name).parameters : NULL;
    return parameters ? intern_span(name, parameters - name) : name;
}

const char *name_owner(const char *name)
{
    const char *member = dissect(name).member;
    const char *offset = strstr(name, "+0x");
    for (const char *at = strstr(name, "::") ? "" : name; *at; at = skip_token(name, at))
        if (*at == '.' && (!offset || at > offset))
            member = at;
    if (!member)
        return intern("");
    /* "<Type as Trait>::method" belongs to the type. */
    if (name[0] == '<' && member[-1] == '>') {
        const char *end = name + 1;
        while (end < member - 1 && !starts_with(end, " as "))
            end = skip_token(name, end);
        return intern_span(name + 1, end - name - 1);
    }
    return intern_span(name, member - name);
}

const char *name_collapse(const char *name, const char *brackets, int depth)
{
    enum { SHORTEST_COLLAPSED = 6 };
    AUTO_FREE char *result = xcalloc(strlen(name) + 1, 1);
    char *to = result;
    int level = 0;
    for (const char *at = name; *at;) {
        size_t length = operator_length(name, at);
        /* A leading bracket holds the type of a Rust method, or "(anonymous namespace)". */
        if (!length && *at == brackets[0] && at > name && level >= depth) {
            length = skip_token(name, at) - at;
            if (length >= SHORTEST_COLLAPSED) {
                *to++ = brackets[0];
                to = stpcpy(to, "...");
                *to++ = brackets[1];
                at += length;
                continue;
            }
        } else if (!length) {
            level += (*at == brackets[0] && at > name) - (*at == brackets[1] && level > 0);
            length = 1;
        }
        to = mempcpy(to, at, length);
        at += length;
    }
    return intern(result);
}

static const struct {
    const char *long_form, *short_form;
} abbreviations[] = {
    {"std::__cxx11::", "std::"},
    {"std::__1::", "std::"},
    {"std::basic_string<char, std::char_traits<char>, std::allocator<char> >", "std::string"},
    {"std::basic_string<wchar_t, std::char_traits<wchar_t>, std::allocator<wchar_t> >",
     "std::wstring"},
    {"std::basic_string_view<char, std::char_traits<char> >", "std::string_view"},
    {"std::basic_ostream<char, std::char_traits<char> >", "std::ostream"},
    {"std::basic_istream<char, std::char_traits<char> >", "std::istream"},
    {"std::string >", "std::string>"},
};

const char *name_abbreviate(const char *text)
{
    if (!strstr(text, "std::"))
        return intern(text);
    AUTO_FREE char *copy = xstrdup(text);
    for (size_t i = 0; i < COUNT_OF(abbreviations); i++) {
        char *to = copy;
        const char *rest = copy;
        for (const char *at; (at = strstr(rest, abbreviations[i].long_form));
             rest = at + strlen(abbreviations[i].long_form)) {
            to = (char *)memmove(to, rest, at - rest) + (at - rest);
            to = mempcpy(to, abbreviations[i].short_form, strlen(abbreviations[i].short_form));
        }
        memmove(to, rest, strlen(rest) + 1);
    }
    return intern(copy);
}
