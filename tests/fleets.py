"""Fleets of real `serve` processes, on loopback or each in a network namespace of its own."""

import json
import re
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from http.client import HTTPConnection
from pathlib import Path
from urllib.parse import urlencode


def free_udp_ports(count):
    with ExitStack() as stack:
        sockets = [stack.enter_context(socket.socket(type=socket.SOCK_DGRAM)) for _ in range(count)]
        for udp_socket in sockets:
            udp_socket.bind(("127.0.0.1", 0))
        return [udp_socket.getsockname()[1] for udp_socket in sockets]


def write_fleet(path, addresses=None, extras=None, **settings):
    """A fleet file with keys, by default for three USVs on loopback. `extras` are by USV number."""
    from hydrofleet.fleet.enrol import enrol
    from hydrofleet.fleet.file import read_fleet

    addresses = addresses or [f"127.0.0.1:{port}" for port in free_udp_ports(3)]
    usvs = [{"name": f"usv-{n}", "address": address} for n, address in enumerate(addresses, 1)]
    for number, fields in (extras or {}).items():
        usvs[number - 1] |= fields
    path.parent.mkdir(exist_ok=True)
    path.write_text(json.dumps({"usvs": usvs, **settings}))
    enrol(read_fleet(path))
    return path


def wait_until(condition, seconds=60, pause=0.05):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "the condition was not met in time"
        time.sleep(pause)


def fetch(port, target, file=None):
    """Returns the status, the text and the seconds."""
    body = Path(file).read_bytes() if file else None
    started, connection = time.perf_counter(), HTTPConnection("127.0.0.1", port, timeout=120)
    connection.request("POST" if file else "GET", target, body)
    with connection.getresponse() as response:
        return response.status, response.read().decode(), time.perf_counter() - started


class Loopback:
    prefix = ()
    fetch = staticmethod(fetch)


class Host:
    """A network namespace. The process that holds it open also makes its HTTP requests."""

    def __init__(self, stack, first=None):
        new = [*first.prefix, "unshare", "--net"] if first else ["unshare", "-rn"]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "bufsize": 1}
        self.process = stack.enter_context(
            subprocess.Popen([*new, sys.executable, __file__], **pipes)
        )
        assert self.process.stdout.readline(), "network namespaces are not allowed here"
        self.prefix = (
            "nsenter",
            f"--target={self.process.pid}",
            "-U",
            "-n",
            "--preserve-credentials",
        )
        self.run("ip link set lo up")

    def run(self, line):
        return subprocess.check_output([*self.prefix, *line.split()], text=True)

    def fetch(self, *request):
        print(json.dumps(request), file=self.process.stdin)
        return json.loads(self.process.stdout.readline())

    def lose(self, percent):
        """Have the kernel drop that share of the packets that come from other hosts."""
        self.run("nft flush ruleset")
        self.run("nft add table inet sea")
        self.run("nft add chain inet sea in { type filter hook input priority 0 ; }")
        chance = f"numgen random mod 100 < {percent}" if percent < 100 else ""
        self.run(f"nft add rule inet sea in iifname != lo {chance} counter drop")

    def dropped(self):
        return int(re.search(r"packets (\d+)", self.run("nft list ruleset"))[1])

    def sent_bytes(self, device):
        return json.loads(self.run(f"ip -j -s link show {device}"))[0]["stats64"]["tx"]["bytes"]


@contextmanager
def wired(*pairs):
    """Hosts 1 to 3, at 10.0.0.N. Only `pairs` reach each other, and none forwards packets."""
    with ExitStack() as stack:
        hosts = [Host(stack)]
        hosts += [Host(stack, hosts[0]) for _ in range(2)]
        for one, other in pairs:
            peer = f"peer name to{one} netns {hosts[other - 1].process.pid}"
            hosts[one - 1].run(f"ip link add name to{other} type veth {peer}")
            for here, there in (one, other), (other, one):
                hosts[here - 1].run(f"ip link set to{there} up")
                hosts[here - 1].run(
                    f"ip address add 10.0.0.{here} peer 10.0.0.{there} dev to{there}"
                )
        yield hosts


class Usv:
    """A `serve` process that has joined `fleet`."""

    def __init__(self, stack, fleet, name, home, *options, host=Loopback, program=None):
        from helpers import command, environment

        serve = [*(program or command()), "serve", "--model=latest", "--port=0"]
        serve += map(str, ["--fleet", fleet, "--usv", name, *options])
        self.host = host
        self.process = stack.enter_context(
            subprocess.Popen(
                [*host.prefix, *serve], stderr=subprocess.PIPE, text=True, env=environment(home)
            )
        )
        stack.callback(self.process.kill)
        self._port = None

    @property
    def port(self):
        while not self._port:
            line = self.process.stderr.readline()
            assert line, "serve stopped"
            assert "Error" not in line, line
            self._port = (match := re.search(r":(\d+)/v1", line)) and int(match[1])
        return self._port

    def ask(self, file, **query):
        """Returns the windows and the seconds."""
        target = f"/v1/models/hydrofleet:predict?{urlencode(query)}"
        status, text, seconds = self.host.fetch(self.port, target, str(file))
        assert status == 200, text
        return json.loads(text)["predictions"], seconds

    def metric(self, name):
        text = self.host.fetch(self.port, "/metrics")[1]
        return float(re.search(rf"^hydrofleet_link_{re.escape(name)} (.+)", text, re.MULTILINE)[1])


def wait_for_peers(usvs, count):
    wait_until(lambda: all(usv.metric("peers") == count for usv in usvs))


def ask_all(usvs, files, extra_queries=None, **query):
    """Send each USV its file, all at once. `extra_queries` adds to `query` for each USV."""
    extra_queries = extra_queries or [{}] * len(usvs)

    def ask(usv, file, extra):
        return usv.ask(file, **query, **extra)

    with ThreadPoolExecutor(len(usvs)) as pool:
        return list(pool.map(ask, usvs, files, extra_queries))


def evaluated(folder):
    """Map the files of each test passage to the rows of its multi-view samples."""
    import pyarrow.parquet as pq

    passages = {}
    for row in pq.read_table(folder / "test-scores.parquet").to_pylist():
        passages.setdefault(tuple(view["path"] for view in row["heard"]), []).append(row)
    return passages


if __name__ == "__main__":
    print("ready", flush=True)
    for line in sys.stdin:
        print(json.dumps(fetch(*json.loads(line))), flush=True)
