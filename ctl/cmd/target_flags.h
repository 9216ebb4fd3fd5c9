/* What the commands that talk to agents share: their flags, and the verbs that several send.
 * Functions that return an int return an exit status. */
#pragma once

#include "cmd/command.h"
#include "target/target.h"

/* -p, -n, --only and --timeout. */
extern const struct flag target_flags[];

/* Returns 0 if the text is no process id. */
pid_t pid_parse(const char *text);

/* Finds the processes that those flags name. Free the target only after STATUS_OK. */
int target_from_call(const struct call *call, struct target *target);

/* Adds the operands, which name profilers, to a request. */
int request_add_profilers(const struct call *call, char **request);

/* Refuses a label that is too long, or isn't UTF-8. */
int label_check(const struct call *call, const char *label);

/* Adds a new token, by which the spans of a whole tree become one phase. */
void request_add_phase(char **request);

/* Sends a request. Prints the files that it wrote, or on a terminal one line about them, and saves
 * their symbols. */
int send_and_print(struct target *target, const char *request);

/* The same for the processes that a call names. */
int send_to_selected(const struct call *call, const char *request);

/* The flags of the commands that dump, and their part of the request. */
extern const struct flag dump_flags[];
void request_add_dump_flags(char **request);
