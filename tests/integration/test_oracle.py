"""Random trees, and random schedules of forks, execs, exits, kills and verbs, whose true counts are
known. Each phase must be exact, or marked incomplete because a process was killed in it."""

import dataclasses
import os
import random
import shutil
import subprocess
import sys

import pytest

import trees
from harness import LONG

STEPS = 30
PROCESSES_MAX = 6
RACE_MICROSECONDS = 8000  # about as long as a verb takes


@dataclasses.dataclass
class Truth:
    label: str = "exit"
    allocs: int = 0
    peak: int = 0  # of all processes together
    held_at_exits: int = 0
    live: int = 0
    perhaps_live: int = 0  # in processes that ended during the dump
    lost_costs: bool = False
    had_kill: bool = False


class Schedule:
    def __init__(self, seed, tree):
        self.random = random.Random(seed)
        self.tree = tree
        self.kills = self.random.random() < 0.4
        self.held = {tree.root: 0}
        self.worked = set()  # in this phase
        self.now = Truth()
        self.truths = []

    def work(self, node):
        count, size = self.random.randint(1, 999), self.random.randint(8, 99999)
        node.do(trees.ALLOCATE, count).do(trees.HOLD, size)
        self.held[node] += size
        self.worked.add(node)
        self.now.allocs += count + 1
        self.now.peak = max(self.now.peak, sum(self.held.values()))

    def release(self, node):
        node.do(trees.RELEASE).do(trees.REAP)
        self.held[node] = 0

    def make_child(self, node):
        if len(self.held) < PROCESSES_MAX:
            self.held[node.child(self.random.choice(trees.FOLLOWED))] = 0

    def exec(self, node):
        del self.held[node]
        self.held[node.exec()] = 0

    def ending(self):
        return trees.KILL if self.kills and self.random.random() < 0.4 else trees.EXIT

    def end(self, node, is_last=False):
        if node.pid == self.tree.root.pid and not is_last:
            return
        order = self.ending()
        node.end(order)
        self.now.held_at_exits += self.held.pop(node)
        self.now.had_kill |= order == trees.KILL
        self.now.lost_costs |= order == trees.KILL and node in self.worked

    def verb(self, node):
        """Half of the time, a process exits, executes or is killed while the verb is under way."""
        order = None
        if node.pid != self.tree.root.pid and self.random.random() < 0.5:
            order = self.random.choice([trees.EXEC, self.ending(), self.ending()])
            node.send(order, self.random.randrange(RACE_MICROSECONDS))
            self.now.perhaps_live = self.held.pop(node)
        self.now.live = sum(self.held.values())
        self.now.had_kill |= order == trees.KILL
        if self.random.random() < 0.7:
            self.now.label = f"phase {len(self.truths)}"
            self.tree.verb("dump", self.now.label)
            self.truths.append(self.now)
        else:
            self.tree.verb("zero")
        self.now = Truth(had_kill=order == trees.KILL, perhaps_live=self.now.perhaps_live)
        self.worked = set()
        if order == trees.EXEC:
            self.held[trees.Node(self.tree)] = 0
        elif order:
            node.await_end()

    def run(self):
        steps = [self.work, self.release, self.make_child, self.exec, self.end, self.verb]
        for step in self.random.choices(steps, [9, 2, 6, 2, 3, 3], k=STEPS):
            step(self.random.choice(list(self.held)))
        for node in self.random.sample(list(self.held), len(self.held)):
            self.end(node, is_last=True)
        self.now.live = self.now.held_at_exits
        return [*self.truths, self.now]


def merge_last(phases):
    """Killed processes may leave an "unfinished" phase beside "exit", or in its place."""
    last = [phase for phase in phases if phase["label"] in ("exit", "unfinished")]
    totals = {
        metric: sum(phase["totals"].get(metric) or 0 for phase in last)
        for metric in ("allocs", "live", "peak")
    }
    merged = {"label": "exit", "totals": totals, "incomplete": any(p["incomplete"] for p in last)}
    return [phase for phase in phases if phase not in last] + [merged]


def check_schedule(seed):
    with trees.Tree() as tree:
        truths = Schedule(seed, tree).run()
        phases = merge_last(tree.phases())
    assert [phase["label"] for phase in phases] == [truth.label for truth in truths], seed
    for phase, truth in zip(phases, truths):
        totals, context = phase["totals"], (seed, phase, truth)
        if phase["incomplete"]:
            assert truth.had_kill and (totals.get("allocs") or 0) <= truth.allocs, context
        else:
            assert not truth.lost_costs and totals["allocs"] == truth.allocs, context
            assert totals["live"] in (truth.live, truth.live + truth.perhaps_live), context
            assert totals["peak"] >= truth.peak, context
    shutil.rmtree("rec")


@pytest.mark.soak
@pytest.mark.parametrize("loaded", [False, True] if LONG else [False])
@pytest.mark.parametrize("hundred", range(10 if LONG else 1))
def test_every_phase_is_exact_or_marked(hundred, loaded, spawn):
    for _ in range(os.cpu_count() * loaded):
        spawn([sys.executable, "-c", "while True: pass"], stdin=subprocess.DEVNULL)
    for seed in range(100 if LONG else 25):
        check_schedule(1000 * loaded + 100 * hundred + seed)
