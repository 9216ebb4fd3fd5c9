#include "symbol/disassemble.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

/* "  4011a6:<tab>call   401136 <scale>" */
static void read_listing(FILE *listing, struct instructions *instructions)
{
    AUTO_FREE char *line = NULL;
    for (size_t capacity = 0; getline(&line, &capacity, listing) > 0;) {
        char *text;
        uint64_t address = strtoull(line, &text, 16);
        if (text == line || strncmp(text, ":\t", 2) != 0)
            continue;
        text += 2;
        for (char *tab = text; (tab = strchr(tab, '\t'));)
            *tab = ' ';
        VECTOR_PUSH(*instructions,
                    (struct instruction){address, intern_span(text, strcspn(text, "\n"))});
    }
}

/* The plain objdump may know only this machine's architecture. */
static int spawn_objdump(const struct binary *binary, struct code_range range, int output,
                         pid_t *pid)
{
    const char *programs[] = {binary_machine(binary) == EM_AARCH64  ? "aarch64-linux-gnu-objdump"
                              : binary_machine(binary) == EM_X86_64 ? "x86_64-linux-gnu-objdump"
                                                                    : "objdump",
                              "objdump"};
    const char *words[] = {"objdump",
                           "--disassemble",
                           "--demangle",
                           "--no-show-raw-insn",
                           "--wide",
                           intern_format("--start-address=0x%" PRIx64, range.start),
                           intern_format("--stop-address=0x%" PRIx64, range.end),
                           "--",
                           binary_path(binary),
                           NULL};
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
    int error = ENOENT;
    for (size_t i = 0; i < COUNT_OF(programs) && error == ENOENT; i++)
        error = posix_spawnp(pid, programs[i], &actions, NULL, (char *const *)words, environ);
    posix_spawn_file_actions_destroy(&actions);
    return error;
}

int disassemble(const struct binary *binary, struct code_range range,
                struct instructions *instructions)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return fail("cannot make a pipe: %s", strerror(errno));
    pid_t pid;
    int error = spawn_objdump(binary, range, ends[1], &pid);
    close(ends[1]);
    FILE *listing = fdopen(ends[0], "r");
    if (listing) {
        read_listing(listing, instructions);
        fclose(listing);
    }
    if (error != 0)
        return fail("--asm needs objdump, from binutils: %s", strerror(error));
    waitpid(pid, NULL, 0);
    if (instructions->count == 0)
        return fail("objdump shows no code at 0x%" PRIx64
                    " in %s; for another architecture, install its binutils",
                    range.start, binary_path(binary));
    return 0;
}
