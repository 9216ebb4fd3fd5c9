#include <errno.h>
#include <unistd.h>

#include "cmd/target_flags.h"
#include "cmd/work_flag.h"
#include "target/child.h"
#include "target/program.h"

struct command_line {
    const char *path;
    char **words;
};

static int exec_command(void *context)
{
    const struct command_line *command = context;
    execvp(command->path, command->words);
    return child_cannot_run(command->words[0], errno);
}

/* Returns how many processes carried the request out. */
static size_t send_quietly(struct target *target, const char *request, int *status)
{
    CLEANUP(replies_free) reply_list served = {0};
    if (target_send(target, request, &served) != 0)
        *status = STATUS_FAILED;
    return served.count;
}

static int measure(struct target *target, const char *label, struct command_line *command)
{
    int status = STATUS_OK;
    AUTO_FREE char *zero = xstrdup("zero");
    request_add_phase(&zero);
    if (send_quietly(target, "start if-needed=1", &status) == 0 ||
        send_quietly(target, zero, &status) == 0)
        return STATUS_FAILED;

    struct child child;
    int failure = child_start(&child, exec_command, command);
    if (failure != 0)
        return failure;
    int wait_status = child_wait(&child);

    target_refresh(target);
    AUTO_FREE char *dump = xstrdup("dump");
    request_add_work(&dump);
    request_add(&dump, "label", label);
    request_add_phase(&dump);
    request_add_dump_flags(&dump);
    if (send_and_print(target, dump) != STATUS_OK)
        status = STATUS_FAILED;
    return wait_status != 0 ? child_pass_on(wait_status) : status;
}

static int run(const struct call *call)
{
    const char *label = call->operands.items[0];
    AUTO_FREE char *path = NULL;
    struct target target;
    /* Whatever can be refused is refused before the phase so far is discarded. */
    int status = label_check(call, label);
    if (status == STATUS_OK)
        status = program_find(call->program[0], &path);
    if (status == STATUS_OK)
        status = target_from_call(call, &target);
    if (status != STATUS_OK)
        return status;
    status = measure(&target, label, &(struct command_line){path, call->program});
    target_free(&target);
    return status;
}

COMMAND(phase) = {
    .name = "phase",
    .group = GROUP_CONTROL,
    .operands = "LABEL -- COMMAND [ARGUMENT]...",
    .min_operands = 1,
    .max_operands = 1,
    .runs_program = true,
    .summary = "Make a phase of what the profiled program does while a command runs",
    .details = "It starts the profilers if need be, discards the phase so far, runs the command,\n"
               "and dumps under the label, also if the command fails or is interrupted. It exits\n"
               "as the command did, or with 1 if the command succeeded and the dump did not.",
    .examples = "profctl phase warm-up -- redis-benchmark -p 7777 -n 10000 -t set\n"
                "profctl phase -n nginx \"one minute\" -- sleep 60",
    .flags = {work_flags, dump_flags, target_flags},
    .run = run,
};
