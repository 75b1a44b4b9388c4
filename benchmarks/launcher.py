"""Run the command in the arguments, print its seconds and peak resident bytes, and exit as it did.

Linux starts a child's peak memory at its parent's, so the parent has to be this small process of its own.
"""

import os
import sys
import time

STDOUT_TO_STDERR = (os.POSIX_SPAWN_DUP2, 2, 1)
MAXRSS_UNIT = 1 if sys.platform == "darwin" else 1024

if __name__ == "__main__":
    start = time.perf_counter()
    child = os.posix_spawn(sys.argv[1], sys.argv[1:], os.environ, file_actions=[STDOUT_TO_STDERR])
    _, status, usage = os.wait4(child, 0)
    print(time.perf_counter() - start, usage.ru_maxrss * MAXRSS_UNIT)
    sys.exit(os.waitstatus_to_exitcode(status))
