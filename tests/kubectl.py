"""Calling kubectl, on whatever cluster it reaches."""

import base64
import json
import re
import subprocess
import threading
from contextlib import contextmanager

from hydrofleet.config.project import PROJECT


def try_kubectl(line, *more, document=None):
    command = ["kubectl", *line.split(), *map(str, more)]
    text = document and json.dumps(document)
    return subprocess.run(command, input=text, text=True, capture_output=True)


def kubectl(*arguments, **options):
    result = try_kubectl(*arguments, **options)
    assert (result.returncode, "PodSecurity" in result.stderr) == (0, False), result.stderr
    return result.stdout


def get(what, namespace=PROJECT):
    return json.loads(kubectl(f"get {what} -n {namespace} -o json"))


def secret(name, namespace=PROJECT):
    data = get(f"secret/{name}", namespace)["data"]
    return {key: base64.b64decode(value).decode() for key, value in data.items()}


@contextmanager
def forwarded(target, port, namespace=PROJECT):
    """Yields a port on loopback that leads to `port` of a Service or a pod."""
    stop, processes = threading.Event(), []

    def start(local_port=""):
        command = ["kubectl", "port-forward", "-n", namespace, target, f"{local_port}:{port}"]
        processes.append(subprocess.Popen(command, stdout=subprocess.PIPE, text=True))

    def keep_open():
        """kubectl exits when any one connection through it is reset."""
        while processes[-1].communicate() and not stop.wait(0.1):
            start(local_port)

    start()
    local_port = int(re.search(r":(\d+) ->", processes[0].stdout.readline())[1])
    keeper = threading.Thread(target=keep_open)
    keeper.start()
    try:
        yield local_port
    finally:
        stop.set()
        while keeper.is_alive():
            processes[-1].kill()
            keeper.join(0.1)
