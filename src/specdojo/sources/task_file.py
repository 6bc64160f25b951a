"""Reads a file of `[[task]]` tables."""

from pathlib import Path

from msgspec import Struct

from specdojo.config.toml import MIB, read_text, read_toml, shell_problem
from specdojo.core.decide.tasks import MAX_PROMPT_BYTES, MAX_TASKS
from specdojo.core.values import TaskSpec
from specdojo.errors import InputError
from specdojo.limits.durations import parse_duration

MAX_FILE_BYTES = 64 * MIB


class _Entry(Struct, kw_only=True, forbid_unknown_fields=True):
    id: str
    prompt: str | None = None
    prompt_file: str | None = None
    title: str = ""
    after: tuple[str, ...] = ()
    agents: tuple[str, ...] = ()
    verify: str | None = None
    estimate: float | str = 1.0
    allow_empty: bool = False
    human: bool = False


class _TaskFile(Struct, forbid_unknown_fields=True):
    task: list[_Entry] = []


def read_tasks(path: Path) -> dict[str, TaskSpec]:
    entries = read_toml(path, _TaskFile, MAX_FILE_BYTES).task
    if not entries:
        raise InputError(f"{path} has no [[task]] table.")
    if len(entries) > MAX_TASKS:
        raise InputError(f"{path} is over the limit of {MAX_TASKS:,} tasks.")
    specs: dict[str, TaskSpec] = {}
    for entry in entries:
        try:
            if entry.id in specs:
                raise InputError("this id is used twice.")
            specs[entry.id] = _spec(entry, path.parent)
        except InputError as error:
            raise InputError(f"{path}: task[{entry.id!r}]: {error}") from None
    return specs


def read_prompt(path: Path) -> str:
    return read_text(path, MAX_PROMPT_BYTES)


def hours(estimate: float | str) -> float:
    """An estimate in hours, from a number of hours or a duration."""
    try:
        return float(estimate)
    except ValueError:
        if (length := parse_duration(str(estimate))) is None:
            raise InputError(f'The estimate {estimate!r} is no duration, such as "30m" or "2h".') from None
        return length.total_seconds() / 3600


def _spec(entry: _Entry, folder: Path) -> TaskSpec:
    if entry.prompt_file is not None:
        if entry.prompt is not None:
            raise InputError("give `prompt` or `prompt_file`, not both.")
        entry.prompt = read_prompt(folder / Path(entry.prompt_file).expanduser())
    elif entry.prompt is None and not entry.human:
        raise InputError("it lacks the key `prompt` or `prompt_file`.")
    if problem := shell_problem(entry.verify):
        raise InputError(f"verify {problem}")
    return TaskSpec(
        prompt=entry.prompt or "",
        title=entry.title,
        after=entry.after,
        agents=entry.agents,
        verify=entry.verify,
        estimate=hours(entry.estimate),
        allow_empty=entry.allow_empty,
        human=entry.human,
    )
