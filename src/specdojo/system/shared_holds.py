"""Copies of the holds that each project has on accounts. They are in one file, so that a tick reads just one."""

import time
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, suppress
from datetime import datetime
from pathlib import Path

from msgspec import Struct, json
from msgspec.structs import replace

from specdojo.core.config import Config
from specdojo.core.state import ProjectState
from specdojo.core.values import Instant, Limit
from specdojo.system import clock, locks, user_state
from specdojo.system.accounts import Account, account_of
from specdojo.system.layout import Layout

_FILE, _LOCK = "holds.json", "holds.lock"
_LOCK_TRIES, _LOCK_SECONDS = 200, 0.01


class SharedHold(Struct, frozen=True, kw_only=True):
    """A hold in the log of the project at `root`. `cut_to` is an end that a person set but that log lacks."""

    root: str
    common: str
    scope: str
    account: Account
    limit: Limit
    cut_to: Instant | None = None

    @property
    def layout(self) -> Layout:
        return Layout(Path(self.root), Path(self.common))

    @property
    def as_seen_elsewhere(self) -> Limit:
        return replace(self.limit, ends_at=self.cut_to or self.limit.ends_at, met_in=self.root)

    def copies(self, limit: Limit) -> bool:
        """Whether it is the same limit, whatever end a person has given it since."""
        return replace(self.limit, ends_at=limit.ends_at) == limit


def limits_of(project: ProjectState) -> dict[str, Limit]:
    """What a project has to share. A limit that stated no time holds the others until its next trial."""
    limits = dict(project.holds)
    for scope, stall in project.stalls.items():
        if stall.limit and not (scope in limits and limits[scope].lasts_beyond(stall.retry_at)):
            limits[scope] = replace(stall.limit, ends_at=stall.retry_at)
    return limits


def of_others(layout: Layout, config: Config) -> dict[str, list[SharedHold]]:
    """For each agent, the holds in force that other projects have on its account."""
    now, own = clock.now(), str(layout.common)
    holds = [hold for hold in _read() if hold.common != own and hold.as_seen_elsewhere.lasts_beyond(now)]
    if not holds or layout.unlisted.exists():
        return {}
    accounts = {name: account_of(agent, layout.root) for name, agent in config.agents.items()}
    return {
        name: [hold for hold in holds if account.is_same(hold.account)]
        for name, account in accounts.items()
        if account
    }


def publish(
    layout: Layout, project: ProjectState, config: Callable[[], Config], just_met: Collection[str] = ()
) -> None:
    """Brings the copies of a project's holds up to date. `just_met` names the scopes that are news."""
    now, own, holds = clock.now(), str(layout.common), limits_of(project)

    def copy(scope: str, limit: Limit, present: list[SharedHold]) -> SharedHold | None:
        same = [hold for hold in present if hold.scope == scope and hold.copies(limit)]
        # This command's environment may name another login than that of the run that met the limit.
        account = next((hold.account for hold in same if hold.common == own), None)
        if account is None and (agent := config().agents.get(limit.actor)):
            account = account_of(agent, layout.root)
        if account is None or scope != f"account:{account.name}":
            return None
        cut_to = next((hold.cut_to for hold in same if hold.cut_to and scope not in just_met), None)
        return SharedHold(
            root=str(layout.root), common=own, scope=scope, account=account, limit=limit, cut_to=cut_to
        )

    def updated(present: list[SharedHold]) -> list[SharedHold]:
        ours = (copy(scope, limit, present) for scope, limit in holds.items() if limit.lasts_beyond(now))
        return [*(hold for hold in present if hold.common != own), *filter(None, ours)]

    _update(updated)


def cut_short(hold: SharedHold, end: datetime) -> None:
    """Ends a hold for the other projects, where its own can't be told."""
    _update(lambda present: [replace(found, cut_to=end) if found == hold else found for found in present])


def _read() -> list[SharedHold]:
    if content := user_state.read(_FILE):
        with suppress(ValueError, RecursionError):
            return json.decode(content, type=list[SharedHold])
    return []


def _update(change: Callable[[list[SharedHold]], list[SharedHold]]) -> None:
    if set(change(present := _read())) == set(present):
        return
    try:
        with _locked():
            now = clock.now()
            user_state.write(_FILE, json.encode([h for h in change(_read()) if h.limit.lasts_beyond(now)]))
    except OSError, UnicodeError:
        # A hold that can't be taken back is worse than none, and each project copies its own again.
        with suppress(OSError):
            (user_state.folder() / _FILE).unlink()


@contextmanager
def _locked() -> Iterator[None]:
    """Gives up waiting in the end: a suspended command in one repository must not stop the others."""
    file = user_state.prepare() / _LOCK
    for _ in range(_LOCK_TRIES):
        if (lock := locks.try_lock(file)) is not None:
            break
        time.sleep(_LOCK_SECONDS)
    try:
        yield
    finally:
        if lock is not None:
            locks.release(lock)
