#include "cmd/serve.h"
#include "cmd/target_flags.h"

struct serve_options serve_options = {.address = "127.0.0.1", .port = 6060};

static const struct range port_range = {units_parse_whole, 0, 65535, "a number up to 65535"};

static const struct flag flags[] = {
    {.name = "port",
     .value = "PORT",
     .help = "listen on this port; 0 picks one (default 6060)",
     .number = &serve_options.port,
     .range = &port_range},
    {.name = "address",
     .value = "IP",
     .help = "listen on this address (default 127.0.0.1)",
     .text = &serve_options.address},
    {0},
};

COMMAND(serve) = {
    .name = "serve",
    .group = GROUP_SHOW,
    .summary = "Offer live profiles over HTTP, for pprof, Parca or Pyroscope",
    .details = "The routes are /debug/pprof/heap, /debug/pprof/allocs and\n"
               "/debug/pprof/profile?seconds=N. The profilers must be running. A scrape ends no\n"
               "phase and writes nothing to the recording. There is no authentication.",
    .examples = "profctl serve -n redis-server --port 6060\n"
                "go tool pprof http://127.0.0.1:6060/debug/pprof/heap",
    .flags = {target_flags, flags},
    .run = serve_run,
};
