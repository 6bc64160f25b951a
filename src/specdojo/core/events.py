"""The events of the log. `events/schema.json` is generated from these types."""

from typing import Literal

from msgspec import UNSET, Struct, UnsetType

from specdojo.core.kinds import Kind, ResumeSource
from specdojo.core.outcome import RunReport, Window
from specdojo.core.values import Cause, Change, Instant, Limit, Stage, Stall, Suspicion, TaskSpec

FORMAT = 2
SPECDOJO = "specdojo"  # `by`, where no agent or person acted
STANDING = "resume_quota"  # `by`, for a person's standing permission


class Event(Struct, frozen=True, kw_only=True, gc=False, tag_field="type", tag=str.lower):
    """Something that happened. The appender gives it its `seq`, which alone orders events."""

    seq: int = 0
    at: Instant

    @property
    def type(self) -> str:
        return str(self.__struct_config__.tag)


class Opened(Event, frozen=True, kw_only=True):
    """The first line of every log, and the line at which an older log goes on in a newer format."""

    format: int = FORMAT


class Based(Event, frozen=True, kw_only=True):
    """The branch that work lands on, for as long as the configuration names none."""

    branch: str


class Held(Event, frozen=True, kw_only=True):
    """`scope` waits: until its `limit` ends, or for a trial to show that its `stall` is over. It has one of the two."""

    scope: str
    limit: Limit | UnsetType = UNSET
    stall: Stall | UnsetType = UNSET


class Cleared(Event, frozen=True, kw_only=True):
    """A stall is over. If a person says so, any limit is lifted too, and what was known of the account's usage."""

    scope: str
    by: str


class Measured(Event, frozen=True, kw_only=True):
    """An agent's CLI reported how much of its account's usage windows is spent."""

    scope: str
    windows: tuple[Window, ...]


class Fired(Event, frozen=True, kw_only=True):
    """A routine did some work for the slot at `slot`."""

    routine: str
    slot: Instant
    result: str


class Paused(Event, frozen=True, kw_only=True):
    """Nothing more is started, `until` a time or until `unpaused`."""

    by: str
    until: Instant | None = None


class Unpaused(Event, frozen=True, kw_only=True):
    by: str


class Accepting(Event, frozen=True, kw_only=True):
    """`branch` is about to move from `old` to `new`, which has each task's commit. `accepted` or `aborted` follows."""

    by: str
    branch: str
    checkout: str
    old: str
    new: str
    commits: dict[str, str | None]


class Accepted(Event, frozen=True, kw_only=True):
    """The base has moved, as the last `accepting` said."""


class Aborted(Event, frozen=True, kw_only=True):
    """The last `accepting` was undone: the base and the checkout are as they were."""


class TaskEvent(Event, frozen=True, kw_only=True):
    task: str
    by: str


class Added(TaskEvent, frozen=True, kw_only=True):
    """A task was queued."""

    spec: TaskSpec


class Revised(TaskEvent, frozen=True, kw_only=True):
    """A task that nobody works on was given a new specification."""

    spec: TaskSpec


class Started(TaskEvent, frozen=True, kw_only=True):
    """`by` now holds the task. A claim by hand has no `run`; a run that only commits has no `agent`."""

    run: str | None = None
    agent: str | None = None
    provider: str | None = None
    attempts: int
    worktree: str | None = None
    via: str = ""
    msg: str = ""


class Claimed(Started, frozen=True, kw_only=True):
    """Work on a task began."""


class Resumed(Started, frozen=True, kw_only=True):
    """A deferred task was taken up again. There is one of these for each deferral."""

    after_fault: Literal[True] | UnsetType = UNSET  # it had waited on a stall


class Continued(Started, frozen=True, kw_only=True):
    """A run ended, and the next one began at once in the same worktree."""

    previous_run: str
    conversation: str | None = None
    report: RunReport | UnsetType = UNSET


class Switched(Continued, frozen=True, kw_only=True):
    """An agent met a limit, and another took over."""

    limit: Limit


class Retried(Continued, frozen=True, kw_only=True):
    """The task went back to an agent: to repair or finish its work, or to start without its conversation or sandbox."""

    cause: Literal["repair", "unfinished", "lost_conversation", "sandbox"]
    reason: str
    fault: Cause | UnsetType = UNSET  # what is to be repaired; format 1 doesn't say


class Finished(TaskEvent, frozen=True, kw_only=True):
    """A run ended with the task's work done. Its change waits to be verified."""

    run: str
    conversation: str | None = None
    report: RunReport | UnsetType = UNSET
    change: Change


class Verified(TaskEvent, frozen=True, kw_only=True):
    """The change `commit` passed the commands in `checks`, and is in the review stack."""

    commit: str
    checks: tuple[str, ...] = ()


class Displaced(TaskEvent, frozen=True, kw_only=True):
    """The change waits for the tasks in `behind`, which are out of the review stack.

    It builds on them; or with `in_turn`, they conflict in the same files, and are to be repaired first.
    """

    behind: tuple[str, ...]
    in_turn: bool = False


class Included(TaskEvent, frozen=True, kw_only=True):
    """A person let in files that were left out of the change. It is due to be committed again."""

    paths: tuple[str, ...]


class Stopped(TaskEvent, frozen=True, kw_only=True):
    """Work stopped before the task was done. `stage` is where it will pick up."""

    run: str | None = None
    conversation: str | None = None
    report: RunReport | UnsetType = UNSET
    stage: Stage
    reason: str
    suspicion: Suspicion | UnsetType = UNSET


class Halted(Stopped, frozen=True, kw_only=True):
    """A stop that may be a limit: `actor`'s. If `by` met one that ends later, that is `own_limit`."""

    actor: str | None = None
    provider: str | None = None
    kind: Kind | None = None
    scope: str | None = None
    resume_at: Instant | None = None
    resume_source: ResumeSource | None = None
    due_at: Instant | None = None
    retryable: bool = False
    auto_resume: bool = False
    attempts: int
    worktree: str | None = None
    ends_at: Instant | None = None
    own_limit: Limit | None = None
    cause: Cause | UnsetType = UNSET  # format 1 has none
    dropped: tuple[str, ...] | UnsetType = UNSET  # for the cause `dependency`: the tasks that were cancelled

    @property
    def limit(self) -> Limit | None:
        if self.kind is None:
            return None
        return Limit(
            kind=self.kind,
            message=self.reason,
            actor=self.actor or self.by,
            provider=self.provider,
            scope=self.scope,
            resume_at=self.resume_at,
            resume_source=self.resume_source,
            ends_at=self.ends_at or self.due_at or self.resume_at,
        )


class Blocked(Halted, frozen=True, kw_only=True):
    """The task met a limit (`kind`) or failed. With a `due_at` it is deferred; without, it needs a person."""


class Redeferred(Halted, frozen=True, kw_only=True):
    """A resumed task met a limit again, and is deferred until `due_at`."""


class Interrupted(Stopped, frozen=True, kw_only=True):
    """A run was cut short, on request or by a crash. The task is due at once."""

    requested: bool = False


class Postponed(Stopped, frozen=True, kw_only=True):
    """Something that is no limit is in the way, such as a busy agent. The task goes on once it is not.

    With a `cause` that is a fault of its agent or of the project, which counts against no bound of the task's.
    """

    cause: Cause | UnsetType = UNSET


class Returned(Stopped, frozen=True, kw_only=True):
    """A finished change failed `verify` or no longer applies. The task is due at once, for an agent to repair."""

    cause: Cause


class Completed(TaskEvent, frozen=True, kw_only=True):
    """The task is done. `commit` is where its work landed on the base branch, if it changed anything."""

    run: str | None = None
    commit: str | None = None
    msg: str = ""


class Unblocked(TaskEvent, frozen=True, kw_only=True):
    """A person made the task due: at `due_at`, or at once."""

    resume_at: Instant | None = None
    due_at: Instant | None = None
    msg: str = ""


class Remark(TaskEvent, frozen=True, kw_only=True):
    msg: str = ""


class Released(Remark, frozen=True, kw_only=True):
    """The task went back into the queue, with its work kept. A `run` gives it back if it can launch nothing."""

    run: str | None = None


class Cancelled(Remark, frozen=True, kw_only=True):
    """The task was dropped, with its work kept."""


class Rejected(Remark, frozen=True, kw_only=True):
    """A person turned the finished work down. The task is cancelled, and its change is `kept` under a ref."""

    kept: str


class Reopened(Remark, frozen=True, kw_only=True):
    """A done or cancelled task went back into the queue."""


class Noted(Remark, frozen=True, kw_only=True):
    """A remark, which changes nothing."""

    run: str | None = None


# These may end a run. If an agent was launched in it, they have its `report`.
RunEnd = Continued | Stopped | Finished

AnyEvent = (
    Opened
    | Based
    | Held
    | Cleared
    | Measured
    | Fired
    | Paused
    | Unpaused
    | Accepting
    | Accepted
    | Aborted
    | Added
    | Revised
    | Claimed
    | Resumed
    | Switched
    | Retried
    | Finished
    | Verified
    | Displaced
    | Included
    | Returned
    | Blocked
    | Redeferred
    | Interrupted
    | Postponed
    | Completed
    | Unblocked
    | Released
    | Cancelled
    | Rejected
    | Reopened
    | Noted
)
