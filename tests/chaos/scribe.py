"""Appends notes through the library until it is killed, and prints each one that was acknowledged."""

import os
import random
import sys
import time

import msgspec

from specdojo import Project

if __name__ == "__main__":
    parent = os.getppid()
    with Project() as project:
        while os.getppid() == parent:
            event = project.note(sys.argv[1], f"from {os.getpid()}")
            os.write(1, msgspec.json.encode({"events": [event]}) + b"\n")
            time.sleep(random.choice((0, 0, 0.15)))
