"""Runs a command, and prints its exit status, seconds and peak memory.

On Linux a child's peak memory starts at its parent's, so the parent has to be as small as this one.
"""

import os
import sys
import time

if __name__ == "__main__":
    began = time.perf_counter()
    quiet = [(os.POSIX_SPAWN_OPEN, 1, os.devnull, os.O_WRONLY, 0)]
    _, status, usage = os.wait4(os.posix_spawnp(sys.argv[1], sys.argv[1:], os.environ, file_actions=quiet), 0)
    seconds = time.perf_counter() - began
    mib = usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
    print(os.waitstatus_to_exitcode(status), seconds, mib)
