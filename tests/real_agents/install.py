"""The pinned agent CLIs, installed from npm into a cache outside the checkout."""

import fcntl
import hashlib
import os
import shutil
import subprocess
from pathlib import Path

PACKAGES = (
    "@anthropic-ai/claude-code@2.1.358",
    "@openai/codex@0.177.4",
    "@google/gemini-cli@0.72.0",
    "opencode-ai@1.19.5",
    "@github/copilot@1.0.102",
)

# Install scripts stay off, because some would start the CLI outside the sandbox. For Claude Code and opencode
# they only link the platform's binary into place, so those two are named where npm puts them.
EXECUTABLES = {
    "claude": "@anthropic-ai/claude-code-linux-*/claude",
    "codex": ".bin/codex",
    "gemini": ".bin/gemini",
    "opencode": "opencode-linux-*/bin/opencode",
    "copilot": ".bin/copilot",
}


def installed_clis():
    """Return each provider's executable by absolute path, installing them on first use."""
    modules = _install() / "node_modules"
    return {provider: _executable(modules, pattern) for provider, pattern in EXECUTABLES.items()}


def require(program):
    """Return the path of a program that these tests cannot do without."""
    if path := shutil.which(program):
        return Path(path)
    raise RuntimeError(f"the real_agents tests need `{program}` on PATH")


def _install():
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "specdojo-tests"
    cache.mkdir(parents=True, exist_ok=True)
    key = hashlib.sha256(" ".join((os.uname().machine, *PACKAGES)).encode()).hexdigest()[:16]
    prefix = cache / f"agents-{key}"
    with prefix.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not prefix.exists():
            # Renamed only when complete, so an interrupted install is never taken for a finished one.
            staging = prefix.with_suffix(".partial")
            shutil.rmtree(staging, ignore_errors=True)
            staging.mkdir()
            _npm_install(staging, lock)
            for pattern in EXECUTABLES.values():
                _executable(staging / "node_modules", pattern)
            staging.rename(prefix)
    return prefix


def _npm_install(prefix, lock):
    flags = ["--ignore-scripts", "--include=optional", "--no-package-lock", "--no-audit", "--no-fund"]
    subprocess.run(
        [require("npm"), "install", "--prefix", prefix, *flags, *PACKAGES],
        cwd=prefix,
        stdin=subprocess.DEVNULL,
        pass_fds=[lock.fileno()],  # an npm that outlives a killed pytest still holds the lock
        timeout=900,
        check=True,
    )


def _executable(modules, pattern):
    # The shortest match is the plain build, without `-musl` or `-baseline`.
    if matches := sorted(modules.glob(pattern), key=lambda path: len(str(path))):
        return matches[0]
    raise RuntimeError(f"npm installed nothing at {modules / pattern}")
