"""The benchmark. It prints Markdown, and ends with each target and whether it holds."""

import argparse
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

import close_calls
import cpu_sampling
import fixed_costs
import footprint
import headline
import overhead
import ownership
import programs
import unused_features
import waiting
from measure import cap_memory
from profilers import BUILD
from tables import print_verdicts

HERE = Path(__file__).resolve().parent


def run_script(name: str) -> None:
    print(f"\n### {name.capitalize()}\n", flush=True)
    subprocess.run([sys.executable, "-B", HERE / f"{name}.py"], check=False, timeout=1800)


def sections(options: argparse.Namespace) -> dict[str, Callable[[], None]]:
    return {
        "headline": lambda: headline.costs(options.program, min(options.rounds, 5)),
        "stacks": lambda: headline.checked_stacks(options.program),
        "space": lambda: overhead.space(options.program),
        "two-threads": lambda: overhead.two_threads(options.rounds),
        "unused-features": unused_features.costs,
        "side-by-side": lambda: close_calls.side_by_side(min(options.rounds, 5)),
        "instructions": close_calls.instruction_counts,
        "operators": close_calls.operator_costs,
        "cpu": lambda: cpu_sampling.costs(min(options.rounds, 5)),
        "cpu-short-run": lambda: cpu_sampling.short_run(options.rounds),
        "cpu-system-time": cpu_sampling.system_time,
        "wall": lambda: waiting.costs(options.rounds),
        "slow-peers": overhead.slow_peers,
        "memory": footprint.memory_by_block_size,
        "idle": footprint.idle_agent,
        "dump": lambda: footprint.dump_pause(options.rounds),
        "leak-search": lambda: ownership.leak_search(min(options.rounds, 3)),
        "compiled-in": lambda: ownership.compiled_in(min(options.rounds, 5)),
        "growth": footprint.recording_growth,
        "threads": lambda: fixed_costs.threads(min(options.rounds, 5)),
        "short-processes": lambda: fixed_costs.short_processes(options.rounds),
        "sleeping": fixed_costs.sleeping,
        "many-phases": fixed_costs.many_phases,
        "warm-up": footprint.callgrind_warm_up,
        **{name: partial(run_script, name) for name in ["reading", "pictures", "attach"]},
    }


def main() -> None:
    options = argparse.Namespace()
    known = sections(options)
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", action="append", choices=known, help="run just this section")
    parser.add_argument("--program", action="append", default=[], help="measure just this program")
    parser.add_argument("--rounds", type=int, default=7, help="interleaved runs of each command")
    parser.parse_args(namespace=options)

    cap_memory()
    with tempfile.TemporaryDirectory(prefix="profctl-bench.") as scratch:
        os.environ.update(PROFCTL_BUILD=str(BUILD), PROFCTL_RUNTIME_DIR=f"{scratch}/run")
        os.chdir(scratch)
        programs.build()
        for name in options.only or known:
            known[name]()
    print_verdicts()


if __name__ == "__main__":
    main()
