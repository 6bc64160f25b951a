"""A sandbox's first process: raises loopback, hands out sockets on it, and lives until the test hangs up.

Its stdin is a Unix socket to the test. When it exits, the kernel ends every other process in the sandbox.
"""

import fcntl
import signal
import socket
import struct
import sys

SIOCSIFFLAGS = 0x8914
IFF_UP = 1


def main():
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)  # reaps the orphans that process 1 inherits
    with socket.socket() as handle:
        fcntl.ioctl(handle, SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", IFF_UP))
    test = socket.socket(fileno=sys.stdin.fileno())
    test.send(b".")
    while test.recv(1):
        with socket.create_server(("127.0.0.1", 0)) as listener:
            socket.send_fds(test, [b"."], [listener.fileno()])


if __name__ == "__main__":
    main()
