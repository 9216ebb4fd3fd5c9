/* Commands and their flags.
 *
 * A command describes itself once, with COMMAND() in its own file. Dispatch, flag parsing, --help
 * and the shell completions all come from that description. Each flag points to the variables
 * that receive it, and they are filled in before the command runs.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdio.h>

#include "base/memory.h"
#include "base/units.h"
#include "model/patterns.h"

enum { STATUS_OK = 0, STATUS_FAILED = 1, STATUS_USAGE = 2 };

/* The numbers that a flag accepts. */
struct range {
    bool (*parse)(const char *text, double *value); /* from base/units.h */
    double lowest, highest;
    const char *expected; /* completes "--flag takes ..." */
};

struct flag {
    const char *name;    /* the long form, without dashes; NULL ends a list */
    char letter;         /* the short form, or 0 */
    const char *value;   /* what its value is called, or NULL if it takes none */
    bool value_optional; /* as in --cpu[=HZ] */
    const char *choices; /* "a|b|c": the only values that it takes, or NULL */
    const char *help;

    /* Where it goes: any of these. A flag that is not given leaves them as they are. */
    bool *given;
    const char **text;       /* the last value */
    struct word_list *words; /* every value; freed when the command returns */
    unsigned *choice;        /* the last value's position in `choices`; may point to an enum */
    double *number;          /* the last value; needs a range */

    const struct range *range;           /* refuses any other value */
    bool (*is_valid)(const char *value); /* the same, but prints its own message */
};

enum command_group { GROUP_LAUNCH, GROUP_CONTROL, GROUP_READ, GROUP_SHOW, GROUP_SETUP };
enum { FLAG_LISTS_MAX = 6, ANY_NUMBER = 1 << 30 };

struct call;

struct command {
    const char *name;
    enum command_group group;
    const char *operands; /* for the usage line: "INPUT REGEX" */
    size_t min_operands, max_operands;
    bool runs_program; /* what follows max_operands operands, or "--", is another command line */
    const char *summary;
    const char *details;  /* optional paragraphs for --help */
    const char *examples; /* command lines, one a line */
    const struct flag *flags[FLAG_LISTS_MAX];
    int (*run)(const struct call *call); /* returns the exit status */
};

/* A parsed command line. */
struct call {
    const struct command *command;
    char **argv; /* as typed, from the command's name on */
    VECTOR(const char *) operands;
    char **program; /* for runs_program: not empty, and ends in NULL */
};

/* Defines a command and enters it in the list, which the linker gathers. */
#define COMMAND(id)                                                                            \
    static const struct command id##_command;                                                  \
    __attribute__((used, section("commands"))) static const struct command *const id##_entry = \
        &id##_command;                                                                         \
    static const struct command id##_command

/* All commands, by group and name. The list ends in NULL. */
const struct command *const *command_list(void);

/* Parses the words after the command's name, and runs it. Returns the exit status. */
int command_run(const struct command *command, int argc, char **argv);

/* Reports a wrong call, points to --help, and returns STATUS_USAGE. */
int call_error(const struct call *call, const char *format, ...) PRINTF_LIKE(2, 3);
