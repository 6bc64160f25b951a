"""Retells a task's records as events that our state machine allows, and that end in the same state."""

from collections.abc import Mapping
from typing import Any

from msgspec import Struct, ValidationError, convert, field
from msgspec.structs import replace

from specdojo.core import events as e
from specdojo.core.decide.endings import MAX_MESSAGE
from specdojo.core.kinds import Kind, ResumeSource
from specdojo.core.values import Cause, Instant, Stage, State
from specdojo.errors import InputError
from specdojo.importer.records import Record
from specdojo.system import clock

IMPLIED = "implied by the next imported event"
_STOPPED = State.BLOCKED, State.DEFERRED
_ENDED = State.DONE, State.CANCELLED


class _LimitMeta(Struct, frozen=True, kw_only=True, rename=lambda name: f"limit_{name}"):
    kind: Kind | None = None
    provider: str = "unknown"
    auto_resume: bool = False
    retryable: bool = False
    resume_at: Instant | None = None
    resume_source: ResumeSource | None = None
    raw_message: str = ""
    attempts: int | None = None


_NO_LIMIT = _LimitMeta()


class History(Struct, kw_only=True):
    """One task's events. The source folds its records without guards, so missing steps are filled in.

    Only a record's own `meta` counts, and a note changes no holder. The source lets both leak into the state.
    """

    task: str
    providers: Mapping[str, str]  # by member
    events: list[e.TaskEvent] = field(default_factory=list)
    state: State = State.TODO
    holder: str | None = None
    attempts: int = 0
    resumed: bool = False

    def tell(self, record: Record) -> None:
        """Appends the events for the task's next record."""
        msg = _message(record)
        active = self.state is State.DOING or self.state in _STOPPED
        match record.type:
            case "unblock" if self.state in _STOPPED:
                self._unblock(record, msg)
            case "claim" | "unblock":
                self._claim(record, msg)
            case "block":
                self._block(record, msg)
            case "complete" if self.state is not State.DONE:
                if not active:
                    self._claim(record, IMPLIED)
                self._add(e.Completed, record, State.DONE, msg=msg)
            case "release" | "cancel" if active:  # once, `cancel` also meant `release`
                self._add(e.Released, record, State.TODO, msg=msg)
            case "cancel" if self.state is not State.CANCELLED:
                self._requeue(record)
                self._add(e.Cancelled, record, State.CANCELLED, msg=msg)
            case "reopen" if self.state is State.DONE:
                self._add(e.Reopened, record, State.TODO, msg=msg)
            case "note":
                self._add(e.Noted, record, self.state, msg=msg)
            case _:
                self._add(e.Noted, record, self.state, msg=f"{record.type}: {msg}")

    @property
    def last_move(self) -> e.TaskEvent | None:
        """The event that brought the task into its state."""
        return next((event for event in reversed(self.events) if not isinstance(event, e.Noted)), None)

    def _add(self, event: type[e.TaskEvent], record: Record, state: State, **fields: Any) -> None:
        self.events.append(event(at=record.ts, task=self.task, by=record.by, **fields))
        self.state = state

    def _requeue(self, record: Record) -> None:
        if self.state is not State.TODO:
            self._add(e.Reopened if self.state in _ENDED else e.Released, record, State.TODO, msg=IMPLIED)

    def _start(self, event: type[e.Started], record: Record, msg: str) -> None:
        self.holder, self.attempts, self.resumed = record.by, self.attempts + 1, event is e.Resumed
        provider = self.providers.get(record.by)
        self._add(event, record, State.DOING, provider=provider, attempts=self.attempts, msg=msg)

    def _claim(self, record: Record, msg: str) -> None:
        self._requeue(record)
        self._start(e.Claimed, record, msg)

    def _unblock(self, record: Record, msg: str) -> None:
        """The source's `unblock` is also a claim, and its `resume --due` writes one too."""
        if self.state is State.BLOCKED or record.meta.get("limit_resume_claimed") != "true":
            self._add(e.Unblocked, record, State.DEFERRED, msg=msg)
            msg = ""
        self._start(e.Resumed, record, msg)

    def _block(self, record: Record, msg: str) -> None:
        limit = _limit_in(record)
        if self.state is State.BLOCKED:
            self._add(e.Unblocked, record, State.DEFERRED, msg=IMPLIED)
        elif self.state not in (State.DOING, State.DEFERRED):
            self._claim(record, IMPLIED)
        resume_at = limit.resume_at and clock.exact(limit.resume_at)
        retryable = limit.kind is not None and limit.kind.retryable and limit.retryable
        due_at = resume_at if retryable and limit.auto_resume else None
        again = due_at and self.resumed and self.state is State.DOING
        words = limit.raw_message.strip()[:MAX_MESSAGE]
        if limit.attempts is not None:
            self.attempts = limit.attempts
        self._add(
            e.Redeferred if again else e.Blocked,
            record,
            State.DEFERRED if due_at else State.BLOCKED,
            stage=Stage.NEW,
            cause=Cause.LIMIT if limit.kind else Cause.FAILURE,
            reason=msg if words in msg else f"{msg}: {words}",
            actor=self.holder,
            provider=self.providers.get(self.holder or "") if limit.provider == "unknown" else limit.provider,
            kind=limit.kind,
            resume_at=resume_at,
            resume_source=limit.resume_source,
            due_at=due_at,
            retryable=retryable,
            auto_resume=due_at is not None,
            attempts=self.attempts,
        )

    def amend(self, **fields: Any) -> None:
        """Gives the last move what is known only of the present, such as a worktree."""
        move = self.last_move
        self.events = [replace(event, **fields) if event is move else event for event in self.events]


def _limit_in(record: Record) -> _LimitMeta:
    if "limit_kind" not in record.meta:
        return _NO_LIMIT
    try:
        limit = convert(record.meta, _LimitMeta, strict=False)
    except ValidationError as error:
        raise InputError(str(error).replace("`$.", "`meta.")) from None
    return limit if limit.kind and limit.kind.is_limit else _NO_LIMIT


def _message(record: Record) -> str:
    details = record.refs | record.meta if record.type in ("note", "link", "estimate") else record.refs
    if not details:
        return record.msg
    return f"{record.msg} ({', '.join(f'{key}={value}' for key, value in details.items())})"
