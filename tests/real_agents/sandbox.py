"""Where the CLIs run: no network but loopback, a scratch home, and nothing of the caller's environment."""

import socket
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from tests.real_agents.install import require

# PATH holds only these, so an agent CLI that is installed on the machine cannot be found by name.
PROGRAMS = ("bash", "bwrap", "cat", "env", "git", "ls", "node", "sh", "sleep", "socat", "touch", "uname")
COMMAND_TIMEOUT = 180


class Sandbox:
    """User, network and process namespaces of one test's own. They need no root."""

    def __init__(self, root):
        self.home = root / "home"
        # Claude's sandbox makes sockets in TMPDIR, and a socket's path has at most 107 bytes.
        self._temporary = TemporaryDirectory(ignore_cleanup_errors=True)
        self.env = {
            "HOME": str(self.home),
            "TMPDIR": self._temporary.name,
            "PATH": str(root / "bin"),
            "LANG": "C.UTF-8",
            "TZ": "Asia/Kolkata",  # half an hour off, so a time read in the wrong zone shows
            "GIT_CONFIG_NOSYSTEM": "1",
        }
        for name in ("home", "bin"):
            (root / name).mkdir()
        for program in PROGRAMS:
            (root / "bin" / program).symlink_to(require(program))

    def __enter__(self):
        self._control, theirs = socket.socketpair()
        user = ["--map-current-user", "--keep-caps"]
        namespaces = [*user, "--net", "--pid", "--fork", "--mount-proc", "--kill-child"]
        init = [sys.executable, "-I", Path(__file__).with_name("sandbox_init.py")]
        with theirs:
            self._unshare = subprocess.Popen([require("unshare"), *namespaces, *init], stdin=theirs, env={})
        if not self._control.recv(1):
            self.__exit__()
            raise RuntimeError("`unshare` failed (see stderr): these tests need unprivileged user namespaces")
        return self

    def __exit__(self, *_):
        self._control.close()
        self._unshare.wait()
        self._temporary.cleanup()

    def listen(self):
        """Return a listening socket on the sandbox's loopback, which nothing outside it can reach."""
        self._control.send(b".")
        _, [descriptor], _, _ = socket.recv_fds(self._control, 1, 1)
        return socket.socket(fileno=descriptor)

    def run(self, *command, cwd):
        pid = self._unshare.pid
        enter = [
            require("nsenter"),
            f"--target={pid}",
            "--user",
            "--preserve-credentials",
            "--net",
            "--mount",
        ]
        enter.append(f"--pid=/proc/{pid}/ns/pid_for_children")
        return subprocess.run(
            [*enter, require("env"), f"--chdir={cwd}", *command],
            env={**self.env, "PWD": str(cwd)},  # as from a shell: some CLIs trust PWD over their real folder
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            timeout=COMMAND_TIMEOUT,
            check=False,
        )
