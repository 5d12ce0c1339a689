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
    command = ["kubectl", "port-forward", "-n", namespace, target, f":{port}"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            local_port = int(re.search(r":(\d+) ->", process.stdout.readline())[1])
            threading.Thread(target=process.stdout.read, daemon=True).start()  # it logs each use
            yield local_port
        finally:
            process.kill()
