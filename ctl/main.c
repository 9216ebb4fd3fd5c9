#include "config.h"

#include <errno.h>
#include <locale.h>
#include <string.h>

#include "cmd/command.h"

static void print_overview(FILE *out)
{
    static const char *const titles[] = {
        [GROUP_LAUNCH] = "Get the agent into a program",
        [GROUP_CONTROL] = "Control it",
        [GROUP_READ] = "Read profiles",
        [GROUP_SHOW] = "Show and share them",
        [GROUP_SETUP] = "Set up",
    };
    fputs("Usage: profctl COMMAND [OPTION]...\nProfile a program phase by phase.\n", out);
    const struct command *previous = NULL;
    for (const struct command *const *entry = command_list(); *entry; previous = *entry++) {
        if (!previous || previous->group != (*entry)->group)
            fprintf(out, "\n%s:\n", titles[(*entry)->group]);
        fprintf(out, "  %-12s %s\n", (*entry)->name, (*entry)->summary);
    }
    fputs("\nSee \"profctl COMMAND --help\" for options and examples, or \"man profctl\".\n", out);
}

static int run(int argc, char **argv)
{
    if (argc < 2) {
        print_overview(stderr);
        return STATUS_USAGE;
    }
    const char *name = argv[1];
    if (strcmp(name, "--help") == 0 || strcmp(name, "-h") == 0 || strcmp(name, "help") == 0) {
        print_overview(stdout);
        return STATUS_OK;
    }
    if (strcmp(name, "--version") == 0) {
        puts(PACKAGE_STRING);
        return STATUS_OK;
    }
    for (const struct command *const *entry = command_list(); *entry; entry++)
        if (strcmp((*entry)->name, name) == 0)
            return command_run(*entry, argc - 1, argv + 1);
    fail("there is no command \"%s\"; see \"profctl --help\"", name);
    return STATUS_USAGE;
}

int main(int argc, char **argv)
{
    setlocale(LC_CTYPE, "");
    int status = run(argc, argv);
    if (fflush(stdout) != 0 || ferror(stdout)) {
        fail("cannot write to standard output: %s", strerror(errno));
        return STATUS_FAILED;
    }
    return status;
}
