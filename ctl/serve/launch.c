#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "serve/serve.h"
#include "target/agent_path.h"

int serve_run(const struct call *call)
{
    char *program = installed_file(LIBEXEC_DIR, "profctl-serve");
    if (!program)
        return STATUS_FAILED;
    VECTOR(char *) words = {0};
    VECTOR_PUSH(words, program);
    for (size_t i = 0; i < call->flags.count; i++) {
        const struct given_flag *given = &call->flags.items[i];
        VECTOR_PUSH(words, given->value ? xformat("--%s=%s", given->flag->name, given->value)
                                        : xformat("--%s", given->flag->name));
    }
    VECTOR_PUSH(words, NULL);
    execv(program, words.items);
    fail("cannot run %s: %s", program, strerror(errno));
    for (size_t i = 0; i < words.count; i++)
        free(words.items[i]);
    free(words.items);
    return STATUS_FAILED;
}
