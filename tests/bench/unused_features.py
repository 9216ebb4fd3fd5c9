"""What the calls that a feature takes over cost while that feature is off, in instructions."""

import programs
from measure import Job, instructions
from profilers import prepare
from tables import at_most, table

# An operation of workloads/calls.c, and the features that take it over.
OPERATIONS = {
    "mutex": "--wall",
    "rwlock": "--wall",
    "semaphore": "--wall",
    "function": "--pool, --work-fn",
    "mmap": "--heap",
}
ROUNDS = 100_000


def per_operation(profiler: str, operation: str) -> float:
    """The difference between two runs leaves out the start and the last dump."""

    def count(rounds: int) -> int:
        job = Job(["./calls", operation, str(rounds)], {"PROFCTL_TIMELINE": "0"})
        return instructions(prepare(profiler, job))

    return (count(2 * ROUNDS) - count(ROUNDS)) / ROUNDS


def costs() -> None:
    programs.call("gcc", "-O2", "-pthread", programs.WORKLOADS / "calls.c", "-o", "calls")
    rows = []
    for operation, features in OPERATIONS.items():
        native = per_operation("native", operation)
        others = ["idle"] + ([] if features == "--heap" else ["exact-preloaded"])
        added = [per_operation(profiler, operation) - native for profiler in others]
        rows.append([operation, features, *(f"{round(n)}" for n in [native, *added]), ""][:5])
        at_most(f"Instructions added to {operation} without {features}", max(added), 0.5, "{:.1f}")
    header = ["Operation", "Taken over by", "Native", "An idle agent adds", "--heap adds"]
    table("Instructions for each operation while a feature is off", header, rows)
