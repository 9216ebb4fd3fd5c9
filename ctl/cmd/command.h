/* Commands and their flags.
 *
 * A command describes itself once, with COMMAND() in its own file. Dispatch, flag parsing, --help
 * and the shell completions all come from that description.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdio.h>

#include "base/memory.h"

enum { STATUS_OK = 0, STATUS_FAILED = 1, STATUS_USAGE = 2 };

struct flag {
    const char *name;    /* the long form, without dashes; NULL ends a list */
    char letter;         /* the short form, or 0 */
    const char *value;   /* what its value is called, or NULL if it takes none */
    bool value_optional; /* as in --cpu[=HZ] */
    const char *choices; /* "a|b|c": the only values that it takes, or NULL */
    const char *help;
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

struct given_flag {
    const struct flag *flag;
    const char *value; /* NULL if it came without one */
};

/* A parsed command line. */
struct call {
    const struct command *command;
    VECTOR(struct given_flag) flags;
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

bool call_has(const struct call *call, const char *flag);

/* The last value given to a flag, or NULL. */
const char *call_value(const struct call *call, const char *flag);

/* Each value of a repeated flag in turn, then NULL. Begin with *position at 0. */
const char *call_next(const struct call *call, const char *flag, size_t *position);

/* Reports a wrong call, points to --help, and returns STATUS_USAGE. */
int call_error(const struct call *call, const char *format, ...) PRINTF_LIKE(2, 3);
