"""A sandbox's first process: raises loopback, hands out sockets on it, and lives until the test hangs up.

Its stdin is a Unix socket to the test. When it exits, the kernel ends every other process in the sandbox.
"""

import ctypes
import fcntl
import os
import signal
import socket
import struct
import sys
from pathlib import Path

SIOCSIFFLAGS = 0x8914
IFF_UP = 1


def main():
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)  # reaps the orphans that process 1 inherits
    raise_loopback()
    # Codex keeps its daemon's sockets here whatever HOME and TMPDIR say, and the user may have one running.
    make_private(Path(f"/tmp/codex-daemon-{os.getuid()}"))
    test = socket.socket(fileno=sys.stdin.fileno())
    test.send(b".")
    while test.recv(1):
        with socket.create_server(("127.0.0.1", 0)) as listener:
            socket.send_fds(test, [b"."], [listener.fileno()])


def raise_loopback():
    with socket.socket() as handle:
        fcntl.ioctl(handle, SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", IFF_UP))


def make_private(folder):
    """Cover `folder` with an empty one that only this sandbox sees."""
    folder.mkdir(mode=0o700, exist_ok=True)
    libc = ctypes.CDLL(None, use_errno=True)
    if libc.mount(b"tmpfs", bytes(folder), b"tmpfs", ctypes.c_ulong(0), b"mode=700"):
        raise OSError(ctypes.get_errno(), f"cannot mount over {folder}")


if __name__ == "__main__":
    main()
