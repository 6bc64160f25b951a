"""File locks that the kernel releases when their last holder dies. Lock files are never deleted."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


def _open(path: Path) -> int:
    # Each use opens the file anew, because a lock on a shared descriptor would not exclude threads.
    return os.open(path, os.O_RDWR | os.O_CREAT, 0o600)


def acquire(path: Path, *, shared: bool = False) -> int:
    """Waits for the lock. Returns the descriptor that holds it."""
    descriptor = _open(path)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_SH if shared else fcntl.LOCK_EX)
    except BaseException:
        os.close(descriptor)
        raise
    return descriptor


@contextmanager
def holding(path: Path, *, shared: bool = False) -> Iterator[None]:
    descriptor = acquire(path, shared=shared)
    try:
        yield
    finally:
        release(descriptor)


def try_lock(path: Path) -> int | None:
    """A descriptor that holds the lock, or None if someone else has it."""
    descriptor = _open(path)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        os.close(descriptor)
        return None
    return descriptor


def release(descriptor: int) -> None:
    """Unlocks, also for any child process that inherited the descriptor."""
    fcntl.flock(descriptor, fcntl.LOCK_UN)
    os.close(descriptor)


def is_held(path: Path) -> bool:
    try:
        with path.open("rb") as file:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except BlockingIOError:
        return True
    except FileNotFoundError:
        pass
    return False
