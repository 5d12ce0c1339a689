"""The command of a local task. It has the server in `forking` run the task, and relays its output.

It starts once for every task, so it imports little.
"""

import os
import signal
import socket
import sys

SOCKET = "tasks.socket"
SUCCEEDED = "hydrofleet-task-succeeded\n"


def relay(folder: str, *command: str) -> bool:
    """Returns whether the task succeeded."""
    os.chdir(folder)  # A socket's address holds only about 100 bytes.
    succeeded = False
    with socket.socket(socket.AF_UNIX) as server:
        server.connect(SOCKET)
        server.sendall(os.fsencode("\0".join(command)))
        server.shutdown(socket.SHUT_WR)
        for line in server.makefile(errors="replace"):
            succeeded |= line == SUCCEEDED
            print(line, end="", flush=True)
    return succeeded


if __name__ == "__main__":
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The task gets it too, and has to clean up.
    # kfp.local writes the interpreter's path over every "python3", even in a user's paths.
    arguments = (argument.replace(sys.executable, "python3") for argument in sys.argv[1:])
    sys.exit(0 if relay(*arguments) else 1)
