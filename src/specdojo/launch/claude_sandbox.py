"""Whether Claude Code's sandbox can start on this machine. It is asked before each launch, so it is cheap."""

import os
import shutil
import subprocess
import sys
from collections.abc import Mapping
from functools import lru_cache

from specdojo.text.printable import printable

_PACKAGES = {"bwrap": "bubblewrap", "socat": "socat"}
_TRIAL = "--ro-bind", "/", "/", "--dev", "/dev", "--unshare-net", "--unshare-pid", "--proc", "/proc"
_TRIAL_SECONDS = 10
_LONGEST_TMPDIR = 64  # it makes sockets there, and a socket's whole path has at most 107 bytes


def obstacle(environment: Mapping[str, str]) -> str | None:
    """What stands in the way, with the way out."""
    if sys.platform == "darwin":
        return None  # it uses the system's own
    if len(os.fsencode(environment.get("TMPDIR", ""))) > _LONGEST_TMPDIR:
        return f"Set TMPDIR to a folder whose path has at most {_LONGEST_TMPDIR} characters."
    found = {name: shutil.which(name, path=environment.get("PATH", os.defpath)) for name in _PACKAGES}
    if missing := [_PACKAGES[name] for name, path in found.items() if not path]:
        return f"Install {' and '.join(missing)}, as with `sudo apt install {' '.join(missing)}`."
    if failure := _trial(found["bwrap"]):
        return f"bubblewrap fails here ({failure}). Allow it to create user namespaces."
    return None


@lru_cache  # so that a run's prompt, arguments and variables agree
def _trial(bwrap: str) -> str | None:
    """It is often installed but forbidden its namespaces, as in a container or by AppArmor."""
    try:
        done = subprocess.run(
            [bwrap, *_TRIAL, "/bin/sh", "-c", ":"],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            env={},
            timeout=_TRIAL_SECONDS,
            check=False,
        )
    except subprocess.TimeoutExpired:
        return None  # a busy machine is no reason to do without, and Claude stops if it can't have it
    except OSError as error:
        return str(error)
    said = printable(done.stderr.decode(errors="replace").strip().partition("\n")[0][:200])
    return (said or f"exit {done.returncode}") if done.returncode else None
