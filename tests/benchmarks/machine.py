"""Names the machine and the programs that the figures come from."""

import os
import platform
import sqlite3
import subprocess
from contextlib import suppress

import psutil


def _said(*command):
    with suppress(OSError):
        english = os.environ | {"LC_ALL": "C"}
        return subprocess.run(command, capture_output=True, text=True, env=english).stdout.strip()
    return ""


def _processor():
    if platform.system() == "Darwin":
        return _said("sysctl", "-n", "machdep.cpu.brand_string")
    lines = (line.partition(":") for line in _said("lscpu").splitlines())
    return next((value.strip() for key, _, value in lines if key.strip() == "Model name"), "")


def _file_system(folder):
    mounts = [mount for mount in psutil.disk_partitions(all=True) if folder.is_relative_to(mount.mountpoint)]
    return max(reversed(mounts), key=lambda mount: len(mount.mountpoint)).fstype


def describe(folder, with_node):
    facts = [
        f"{os.process_cpu_count()} cores of {_processor()} ({platform.machine()})",
        f"{psutil.virtual_memory().total / 2**30:.0f} GiB",
        f"{platform.system()} {platform.release()}",
        _file_system(folder),
        f"Python {platform.python_version()}",
        f"SQLite {sqlite3.sqlite_version}",
        _said("git", "--version").replace(" version", ""),
    ]
    if with_node:
        facts.append(f"Node {_said('node', '--version')}")
    return f"{', '.join(facts)}. Load average at the start: {os.getloadavg()[0]:.1f}."
