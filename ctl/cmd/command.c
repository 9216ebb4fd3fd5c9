#include "cmd/command.h"

#include <getopt.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

enum { FLAGS_MAX = 64, OPERAND = 1, LONG_FLAG = 256, HELP_COLUMN = 30 };

extern const struct command *const __start_commands[] __attribute__((weak));
extern const struct command *const __stop_commands[] __attribute__((weak));

static bool wants_help;
static const struct flag help_flag = {
    .name = "help", .letter = 'h', .help = "show this help", .given = &wants_help};

static int compare_commands(const void *left, const void *right)
{
    const struct command *a = *(const struct command *const *)left;
    const struct command *b = *(const struct command *const *)right;
    return a->group != b->group ? (int)a->group - (int)b->group : strcmp(a->name, b->name);
}

const struct command *const *command_list(void)
{
    static const struct command **sorted;
    if (!sorted) {
        size_t count = __stop_commands - __start_commands;
        sorted = xcalloc(count + 1, sizeof(*sorted));
        for (size_t i = 0; i < count; i++)
            sorted[i] = __start_commands[i];
        qsort(sorted, count, sizeof(*sorted), compare_commands);
    }
    return sorted;
}

/* A command's flags, in the forms that getopt_long takes. */
struct grammar {
    const struct flag *flags[FLAGS_MAX];
    size_t count;
    struct option options[FLAGS_MAX + 1];
    char letters[2 * FLAGS_MAX + 3];
};

static void grammar_add(struct grammar *grammar, const struct flag *flag)
{
    int takes = !flag->value           ? no_argument
                : flag->value_optional ? optional_argument
                                       : required_argument;
    int code = flag->letter ? flag->letter : LONG_FLAG + (int)grammar->count;
    grammar->options[grammar->count] = (struct option){flag->name, takes, NULL, code};
    grammar->flags[grammar->count++] = flag;
    if (flag->letter) {
        char *end = strchr(grammar->letters, '\0');
        end[0] = flag->letter;
        end[1] = takes == required_argument ? ':' : '\0';
    }
}

static void grammar_build(struct grammar *grammar, const struct command *command)
{
    *grammar = (struct grammar){.letters = "-:"};
    for (size_t list = 0; list < FLAG_LISTS_MAX && command->flags[list]; list++)
        for (const struct flag *flag = command->flags[list]; flag->name; flag++)
            grammar_add(grammar, flag);
    grammar_add(grammar, &help_flag);
}

static const struct flag *grammar_find(const struct grammar *grammar, int code)
{
    for (size_t i = 0; i < grammar->count; i++)
        if (grammar->options[i].val == code)
            return grammar->flags[i];
    return NULL;
}

static void print_flag(const struct flag *flag)
{
    int width = flag->letter ? printf("  -%c, ", flag->letter) : printf("      ");
    width += printf("--%s", flag->name);
    if (flag->value)
        width += printf(flag->value_optional ? "[=%s]" : " %s", flag->value);
    printf("%*s %s", width < HELP_COLUMN ? HELP_COLUMN - width : 0, "", flag->help);
    if (flag->choices)
        printf(": %s", flag->choices);
    putchar('\n');
}

static void print_help(const struct command *command, const struct grammar *grammar)
{
    printf("Usage: profctl %s [OPTION]... %s\n%s.\n", command->name,
           command->operands ? command->operands : "", command->summary);
    if (command->details)
        printf("\n%s\n", command->details);
    puts("\nOptions:");
    for (size_t i = 0; i < grammar->count; i++)
        print_flag(grammar->flags[i]);
    puts("\nExamples:");
    for (const char *line = command->examples; line && *line;) {
        size_t length = strcspn(line, "\n");
        printf("  %.*s\n", (int)length, line);
        line += length + (line[length] != '\0');
    }
}

/* The position of a value in "a|b|c", or -1. */
static int find_choice(const char *choices, const char *value)
{
    for (int position = 0; *choices; position++) {
        size_t length = strcspn(choices, "|");
        if (length == strlen(value) && memcmp(choices, value, length) == 0)
            return position;
        choices += length + (choices[length] != '\0');
    }
    return -1;
}

/* Whether the text is a number in the range. */
static bool range_parse(const struct range *range, const char *text, double *number)
{
    return range->parse(text, number) && *number >= range->lowest && *number <= range->highest;
}

static int store(const struct call *call, const struct flag *flag, const char *value)
{
    if (flag->given)
        *flag->given = true;
    if (!value)
        return STATUS_OK;
    double number = 0;
    int choice = flag->choices ? find_choice(flag->choices, value) : 0;
    if (choice < 0 || (flag->range && !range_parse(flag->range, value, &number)))
        return call_error(call, "--%s takes %s, not \"%s\"", flag->name,
                          choice < 0 ? flag->choices : flag->range->expected, value);
    if (flag->is_valid && !flag->is_valid(value))
        return STATUS_USAGE;
    if (flag->text)
        *flag->text = value;
    if (flag->words)
        VECTOR_PUSH(*flag->words, value);
    if (flag->choice)
        *flag->choice = (unsigned)choice;
    if (flag->number)
        *flag->number = number;
    return STATUS_OK;
}

static int parse(struct call *call, const struct grammar *grammar, int argc, char **argv)
{
    const struct command *command = call->command;
    int code;
    while ((code = getopt_long(argc, argv, grammar->letters, grammar->options, NULL)) != -1) {
        const struct flag *flag = grammar_find(grammar, code);
        if (code == OPERAND && command->runs_program &&
            call->operands.count == command->max_operands) {
            optind--;
            break;
        }
        if (code == OPERAND)
            VECTOR_PUSH(call->operands, optarg);
        else if (code == ':')
            return call_error(call, "%s needs a value", argv[optind - 1]);
        else if (!flag && optopt && !grammar_find(grammar, optopt))
            return call_error(call, "there is no option -%c", optopt);
        else if (!flag)
            return call_error(call, "there is no option %s", argv[optind - 1]);
        else if (store(call, flag, optarg) != STATUS_OK)
            return STATUS_USAGE;
    }
    if (command->runs_program)
        call->program = argv + optind;
    else
        for (int i = optind; i < argc; i++)
            VECTOR_PUSH(call->operands, argv[i]);
    return STATUS_OK;
}

static int dispatch(const struct call *call)
{
    const struct command *command = call->command;
    if (call->operands.count < command->min_operands || (call->program && !call->program[0]))
        return call_error(call, "expected %s", command->operands);
    if (call->operands.count > command->max_operands)
        return call_error(call, "unexpected \"%s\"", call->operands.items[command->max_operands]);
    return command->run(call);
}

int command_run(const struct command *command, int argc, char **argv)
{
    struct grammar grammar;
    grammar_build(&grammar, command);

    struct call call = {.command = command, .argv = argv};
    int status = parse(&call, &grammar, argc, argv);
    if (status == STATUS_OK && wants_help)
        print_help(command, &grammar);
    else if (status == STATUS_OK)
        status = dispatch(&call);
    for (size_t i = 0; i < grammar.count; i++)
        if (grammar.flags[i]->words)
            free(grammar.flags[i]->words->items);
    free(call.operands.items);
    return status;
}

int call_error(const struct call *call, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    fprintf(stderr, "profctl %s: ", call->command->name);
    vfprintf(stderr, format, arguments);
    fprintf(stderr, "; see \"profctl %s --help\"\n", call->command->name);
    va_end(arguments);
    return STATUS_USAGE;
}
