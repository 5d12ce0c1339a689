import os

# This prefix makes a command obey file permissions, which root otherwise ignores.
UNPRIVILEGED = ["setpriv", "--bounding-set=-dac_override"] if os.getuid() == 0 else []
