#include "cmd/patch_flags.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/intern.h"
#include "cmd/target_flags.h"
#include "protocol.h"

static struct word_list pools;
static const char *work_function;
static bool no_patching;

const struct flag patch_flags[] = {
    {.name = "pool",
     .value = "POOL",
     .help = "count a pool: postgresql, nginx, apr, talloc, or FUNCTION:N whose Nth argument is "
             "the size",
     .words = &pools},
    {.name = "work-fn",
     .value = "FUNCTION",
     .help = "take its calls as each phase's work, for --per work",
     .text = &work_function},
    {.name = "no-patching",
     .help = "leave an allocator that is compiled in alone, and generate no code",
     .given = &no_patching},
    {0},
};

static bool is_among(const char *name, const char *list)
{
    return !strchr(name, ' ') && strcasestr(list, intern_format(" %s ", name));
}

int patch_flags_check(const struct call *call)
{
    for (size_t i = 0; i < pools.count; i++) {
        const char *pool = pools.items[i], *colon = strrchr(pool, ':');
        bool is_function = colon && colon > pool && colon[1] >= '1' && colon[1] <= '6' && !colon[2];
        if (!is_function && !is_among(pool, " postgresql nginx apr talloc "))
            return call_error(call,
                              "--pool takes postgresql, nginx, apr, talloc, or FUNCTION:N with N "
                              "from 1 to 6; not \"%s\"",
                              pool);
    }
    return work_function && !work_function[0]
               ? call_error(call, "--work-fn takes a function's name")
               : STATUS_OK;
}

bool patch_flags_have_pool(void)
{
    return pools.count > 0;
}

static const char *pool_list(void)
{
    const char *list = NULL;
    for (size_t i = 0; i < pools.count; i++)
        list = list ? intern_format("%s,%s", list, pools.items[i]) : pools.items[i];
    return list;
}

bool patch_flags_export(const char *program)
{
    if (pools.count)
        setenv(ENV_POOL, pool_list(), true);
    if (work_function)
        setenv(ENV_WORK_FN, work_function, true);
    if (no_patching)
        setenv(ENV_NO_PATCHING, "1", true);
    return (pools.count || work_function) &&
           !is_among(basename(program),
                     " sh bash dash zsh env nice nohup time timeout taskset numactl setsid setpriv "
                     "runuser chrt stdbuf prlimit unshare make cargo pg_ctl pg_ctlcluster ");
}

char *patch_flags_request(void)
{
    if (!pools.count && !work_function && !no_patching)
        return NULL;
    char *request = xstrdup("patch");
    request_add(&request, "pool", pool_list());
    request_add(&request, "work-fn", work_function);
    request_add(&request, "no-patching", no_patching ? "1" : NULL);
    return request;
}
