"""Real servers on loopback, each with its own configuration and a round of load that must not fail.

A server lives in a folder that any user can reach, since some refuse to run as root and others
drop it. `launcher` is the words that go before its command and return once it runs.
"""

import contextlib
import os
import pwd
import re
import signal
import socket
import subprocess
import threading
from pathlib import Path

from harness import free_port, need, run, unavailable, wait_until

NOBODY = pwd.getpwnam("nobody")
UNPRIVILEGED = (
    {"user": NOBODY.pw_uid, "group": NOBODY.pw_gid, "extra_groups": []} if os.geteuid() == 0 else {}
)


def is_alive(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z"
    except (FileNotFoundError, ProcessLookupError):
        return False


def descendants(pid):
    parents = {}
    for entry in Path("/proc").glob("[0-9]*/stat"):
        with contextlib.suppress(OSError, IndexError):
            parents[int(entry.parent.name)] = int(entry.read_text().rpartition(") ")[2].split()[1])
    found = [pid]
    for ancestor in found:
        found += [child for child, parent in parents.items() if parent == ancestor]
    return found[1:]


class Server:
    identity = {}
    end_signal = signal.SIGTERM
    trouble = r"(?!)"  # what a crash looks like in its log

    def __init__(self, folder, launcher=(), env=None):
        self.folder, self.port, self.pid = folder, free_port(), None
        self.log, self.launched = folder / "log", bool(launcher)
        command = [str(word) for word in (*launcher, *self.configure())]
        with self.log.open("a") as log:
            self.process = subprocess.Popen(
                command,
                cwd=folder,
                env=env,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                **self.identity,
            )

    def __enter__(self):
        try:
            assert not self.launched or self.process.wait(timeout=120) == 0
            self.pid = wait_until(self.read_pid, timeout=90)
            wait_until(self.answers, timeout=90)
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *failure):
        print(self.log.read_text(errors="replace")[-3000:])
        if self.pid and is_alive(self.pid):
            for pid in [self.pid, *descendants(self.pid)]:
                with contextlib.suppress(ProcessLookupError):
                    os.kill(pid, signal.SIGKILL)
        self.process.kill()
        self.process.wait()

    def read_pid(self):
        assert self.process.poll() in (None, 0), self.log.read_text()
        with contextlib.suppress(FileNotFoundError, IndexError):
            return int(self.pid_file().read_text().split()[0])

    def pid_file(self):
        return self.folder / "pid"

    def answers(self):
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0

    def shut_down(self):
        """Ends it in good order, and checks that nothing had crashed."""
        assert is_alive(self.pid)
        os.kill(self.pid, self.end_signal)
        wait_until(lambda: not is_alive(self.pid), timeout=90)
        assert self.process.wait(timeout=90) == 0
        assert not re.findall(self.trouble, self.log.read_text(errors="replace"))

    @contextlib.contextmanager
    def under_load(self):
        """Runs rounds of load, one at least, for as long as the block does."""
        done, failures = threading.Event(), []

        def repeat():
            try:
                self.load()
                while not done.is_set():
                    self.load()
            except Exception as failure:
                failures.append(failure)

        thread = threading.Thread(target=repeat)
        thread.start()
        try:
            yield
        finally:
            done.set()
            thread.join()
            if failures:
                raise failures[0]


class Nginx(Server):
    """Daemonized, with two workers that drop root."""

    end_signal = signal.SIGQUIT
    trouble = r".*(?:\[alert\]|\[emerg\]|exited on signal).*"

    def configure(self):
        (self.folder / "index.html").write_text("hello\n" * 200)
        user = f"user {NOBODY.pw_name} nogroup;" if UNPRIVILEGED else ""
        kinds = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
        temporary = " ".join(f"{kind}_temp_path {kind};" for kind in kinds)
        # A reload closes idle connections, which wrk would count as errors.
        (self.folder / "nginx.conf").write_text(
            f"""{user} worker_processes 2; pid pid; error_log log notice; events {{}}
            http {{ access_log off; keepalive_timeout 0; {temporary}
                    server {{ listen 127.0.0.1:{self.port}; root {self.folder}; }} }}"""
        )
        self.url = f"http://127.0.0.1:{self.port}/"
        return need("nginx"), "-p", self.folder, "-c", "nginx.conf", "-e", "log"

    def load(self):
        reload = threading.Timer(0.4, os.kill, (self.pid, signal.SIGHUP))
        # Under valgrind, reloads could otherwise outrun the old workers' exits.
        if len(descendants(self.pid)) <= 2:
            reload.start()
        report = run(need("wrk"), "-t1", "-c4", "-d1", "--timeout", "60", self.url).stdout
        reload.cancel()
        assert "requests in" in report and not re.search("Socket errors|Non-2xx", report), report


class Postgres(Server):
    identity = UNPRIVILEGED
    end_signal = signal.SIGINT
    trouble = r".*(?:PANIC|ERROR|terminated by signal|exited with exit code 2).*"

    def configure(self):
        found = sorted(Path("/usr/lib/postgresql").glob("*/bin/postgres"))
        self.bin = found[-1].parent if found else unavailable("PostgreSQL")
        data = self.folder / "data"
        options = ("--no-sync", "--auth=trust", "--username=bench", "--locale=C")
        run(self.bin / "initdb", *options, data, cwd=self.folder, **self.identity)
        self.connection = ("-h", "127.0.0.1", "-p", self.port, "-U", "bench")
        settings = ("--listen_addresses=127.0.0.1", "--unix_socket_directories=", "--fsync=off")
        return self.bin / "postgres", "-D", data, "-p", self.port, *settings

    def pid_file(self):
        return self.folder / "data" / "postmaster.pid"

    def answers(self):
        if run(self.bin / "pg_isready", *self.connection, status=None).returncode != 0:
            return False
        return self.pgbench("-i") is not None

    def pgbench(self, *options):
        return run(self.bin / "pgbench", *self.connection, *options, "postgres").stdout

    def load(self):
        assert "processed: 400/400" in self.pgbench("-n", "-c2", "-t200")
        assert "processed: 4/4" in self.pgbench("-n", "-c2", "-t2", "--connect")


class Redis(Server):
    trouble = r".*(?:BUG REPORT|Background saving (?:error|terminated by)).*"

    def configure(self):
        address = ("--bind", "127.0.0.1", "--port", self.port)
        return need("redis-server"), *address, "--pidfile", self.pid_file(), "--save", ""

    def command(self, *words):
        return run(need("redis-cli"), "-p", self.port, *words).stdout

    def load(self):
        self.command("bgsave")
        tests = ("-t", "set,get,sadd,spop", "-r", 10000, "-n", 2000, "-c", 8)
        done = run(need("redis-benchmark"), "-p", self.port, "--csv", *tests)
        assert len(done.stdout.splitlines()) == 5 and not done.stderr, done
        assert "rdb_last_bgsave_status:ok" in self.command("info", "persistence")


class Memcached(Server):
    """Daemonized, in /, and without root."""

    def configure(self):
        user = ("-u", NOBODY.pw_name) if UNPRIVILEGED else ()
        address = ("-l", "127.0.0.1", "-p", self.port, "-U", 0)
        return need("memcached"), "-d", "-t", 2, "-P", self.pid_file(), *address, *user

    def load(self):
        with socket.create_connection(("127.0.0.1", self.port), timeout=60) as connection:
            replies = connection.makefile("rb")
            for key in range(1000):
                value = b"%d," % key * (key % 300)
                connection.sendall(
                    b"set k%d 0 0 %d\r\n%s\r\nget k%d\r\n" % (key, len(value), value, key)
                )
                expected = b"STORED\r\nVALUE k%d 0 %d\r\n%s\r\nEND\r\n" % (key, len(value), value)
                assert replies.read(len(expected)) == expected


class FreeRadius(Server):
    """Loads its modules with RTLD_DEEPBIND, and runs a program for one of its users."""

    trouble = r".*(?:CAUGHT SIGNAL|Error:).*"

    def configure(self):
        (self.folder / "dictionary").touch()
        (self.folder / "users").write_text(
            'plain Cleartext-Password := "word"\n\n'
            'echoed Cleartext-Password := "word"\n\tReply-Message := "%{exec:/bin/echo hello}"\n'
        )
        (self.folder / "radiusd.conf").write_text(
            f"""prefix = /usr
            localstatedir = {self.folder}
            confdir = {self.folder}
            run_dir = {self.folder}
            logdir = {self.folder}
            libdir = /usr/lib/freeradius
            pidfile = {self.pid_file()}
            max_requests = 65536
            log {{
                destination = files
                file = {self.log}
            }}
            thread pool {{
                start_servers = 2
                max_servers = 4
                min_spare_servers = 1
                max_spare_servers = 4
            }}
            client here {{
                ipaddr = 127.0.0.1
                secret = loopback-test-only
                require_message_authenticator = no
                limit_proxy_state = no
            }}
            modules {{
                pap {{
                }}
                exec {{
                    wait = yes
                    timeout = 25
                }}
                files {{
                    filename = {self.folder}/users
                }}
            }}
            server default {{
                listen {{
                    type = auth
                    ipaddr = 127.0.0.1
                    port = {self.port}
                }}
                authorize {{
                    files
                    pap
                }}
                authenticate {{
                    Auth-Type PAP {{
                        pap
                    }}
                }}
            }}
            """
        )
        for name in ("dictionary", "users", "radiusd.conf"):
            (self.folder / name).chmod(0o644)
        # It refuses a configuration folder that others can write to.
        self.folder.chmod(0o755)
        return need("freeradius"), "-d", self.folder

    def answers(self):
        return "Ready to process requests" in self.log.read_text()

    def load(self):
        for user, count in (("plain", 300), ("echoed", 2)):
            options = ("-q", "-s", "-r", 1, "-t", 60, "-c", count, "-d", self.folder)
            server = (f"127.0.0.1:{self.port}", "auth", "loopback-test-only")
            request = f"User-Name = {user}, User-Password = word\n"
            run(need("radclient"), *options, *server, input=request)
