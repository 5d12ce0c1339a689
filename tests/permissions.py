import os

# Put it before a command. Root writes anywhere unless it gives that up.
UNPRIVILEGED = ["setpriv", "--bounding-set=-dac_override"] * (os.getuid() == 0)
