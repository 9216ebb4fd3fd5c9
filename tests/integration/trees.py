"""Steering a tree of tests/targets/tree_node.c under the agent."""

import contextlib
import os
import select
import signal
import socket
import struct
import subprocess

import harness

ALLOCATE, HOLD, RELEASE, MAKE_CHILD, EXEC, EXIT, KILL, REAP, EXEC_WITHOUT_AGENT, CRASH = range(10)
FOLLOWED = ["fork", "_Fork", "clone", "syscall", "vfork", "posix_spawn"]
WAYS = [*FOLLOWED, "clone with other flags", "posix_spawn without the agent"]


class Node:
    """One image of a process."""

    def __init__(self, tree):
        self.tree = tree
        self.socket = tree.listener.accept()[0]
        self.socket.settimeout(60)
        self.pid = self.answer()
        self.handle = os.pidfd_open(self.pid)
        tree.nodes.append(self)

    def answer(self):
        return struct.unpack("i", self.socket.recv(4))[0]

    def send(self, order, value=0):
        self.socket.sendall(struct.pack("ii", order, value))

    def do(self, order, value=0):
        self.send(order, value)
        self.answer()
        return self

    def child(self, way="fork"):
        self.do(MAKE_CHILD, WAYS.index(way))
        return Node(self.tree)

    def exec(self, order=EXEC):
        self.send(order)
        return Node(self.tree)

    def await_end(self):
        assert select.select([self.handle], [], [], 30)[0]

    def end(self, order=EXIT):
        self.send(order)
        self.await_end()


class Tree:
    """A context whose processes all end with it."""

    def __init__(self, folder="rec", **settings):
        self.folder, self.nodes = folder, []
        self.address = os.path.join(os.environ["PROFCTL_RUNTIME_DIR"], "driver")
        self.listener = socket.socket(socket.AF_UNIX)
        self.listener.bind(self.address)
        self.listener.listen()
        self.listener.settimeout(60)
        settings = {"START": "heap", "DIR": os.path.abspath(folder), **settings}
        command = [harness.target("tree_node.c", "-Wl,-z,now"), self.address]
        self.process = subprocess.Popen(command, env=harness.preloaded(**settings))
        self.root = Node(self)

    def verb(self, *words, **options):
        return harness.profctl(*words, "-p", self.root.pid, **options)

    def phases(self):
        return harness.profctl_json("phases", self.folder)["phases"]

    def __enter__(self):
        return self

    def __exit__(self, *error):
        for node in self.nodes:
            with contextlib.suppress(ProcessLookupError):
                signal.pidfd_send_signal(node.handle, signal.SIGKILL)
            node.socket.close()
            os.close(node.handle)
        self.process.wait()
        self.listener.close()
        os.unlink(self.address)
