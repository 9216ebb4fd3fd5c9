#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "cmd/serve.h"
#include "target/agent_path.h"

int serve_run(const struct call *call)
{
    AUTO_FREE char *program = installed_file(LIBEXEC_DIR, "profctl-serve");
    if (!program)
        return STATUS_FAILED;
    call->argv[0] = program;
    execv(program, call->argv);
    fail("cannot run %s: %s", program, strerror(errno));
    return STATUS_FAILED;
}
