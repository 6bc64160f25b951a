"""The source's routines, of which those that run tasks become ours."""

import re
from pathlib import Path
from typing import Literal

from cronsim import CronSim, CronSimError
from msgspec import Struct, field
from msgspec.structs import replace

from specdojo.core.config import Duration, Positive, Routine
from specdojo.core.state import Strategy
from specdojo.errors import InputError
from specdojo.importer.documents import files_under, read_yaml
from specdojo.importer.source import Source
from specdojo.system import clock

_MINUTES = {"m": 1, "h": 60, "d": 24 * 60, "w": 7 * 24 * 60}


class _Action(Struct):
    kind: Literal["exec-auto", "exec-cycle", "exec-resume", "register", "job"]
    strategy: Strategy = "critical-first"
    parallel: Positive | None = None
    loop: bool = False
    max_rounds: int | None = None


class _Trigger(Struct):
    cron: str
    timezone: str


class _Policy(Struct):
    missed_run: str = "latest"


class _File(Struct):
    id: str
    action: _Action
    enabled: bool = True
    interval: str | None = None
    trigger: _Trigger | None = None
    policy: _Policy = field(default_factory=_Policy)


def read_routines(source: Source) -> dict[str, Routine]:
    routines: dict[str, Routine] = {}
    for path in map(Path, files_under(source.routines, r"rtn-.*\.ya?ml") if source.routines else []):
        file = read_yaml(path, _File)
        try:
            if file.id in routines:
                raise InputError(f"another file has the id {file.id} too.")
            if routine := _routine(file, source.left_out):
                routines[file.id] = routine
        except InputError as error:
            raise InputError(f"{path}: {error}") from None
    return routines


def _routine(file: _File, left_out: list[str]) -> Routine | None:
    action = file.action
    if action.kind == "register" or action.kind == "job":
        left_out.append(f"The routine {file.id}: its action, {action.kind}, is out of scope.")
        return None
    if (file.interval is None) == (file.trigger is None):
        raise InputError("it needs one of `interval` and `trigger`, and not both.")
    if action.max_rounds and action.loop:
        left_out.append(f"max_rounds of {file.id}: its loop goes on until nothing can run.")
    if file.policy.missed_run == "all":
        left_out.append(f"missed_run of {file.id}: it fires once for all the slots that it has missed.")

    routine = Routine(
        action=action.kind,
        enabled=file.enabled,
        parallel=action.parallel,
        strategy=action.strategy,
        loop=action.loop or action.kind == "exec-resume",
    )
    if file.trigger is None:
        return replace(routine, interval=_interval(file.interval or ""))
    _check(file.trigger)
    _, _, day, _, weekday = fields = file.trigger.cron.split()
    if not (day.startswith("*") or weekday.startswith("*")):
        left_out.append(
            f"The schedule of {file.id}, which is disabled until you rewrite it: "
            "our cron fires on its day of the month or its weekday, not only when both match."
        )
        routine = replace(routine, enabled=False)
    return replace(routine, cron=" ".join(fields), timezone=file.trigger.timezone)


def _interval(text: str) -> Duration:
    if not (found := re.fullmatch(r"0*([1-9]\d{0,5})([mhdw])", text.strip())):
        raise InputError(f"the interval {text!r} is not one such as 15m, 6h, 1d or 1w.")
    return Duration(minutes=int(found[1]) * _MINUTES[found[2]])


def _check(trigger: _Trigger) -> None:
    if clock.named_zone(trigger.timezone) is None:
        raise InputError(f"the timezone {trigger.timezone!r} is not a name such as Asia/Tokyo or UTC.")
    if len(trigger.cron.split()) != 5:
        raise InputError(f"the cron expression {trigger.cron!r} must have five fields.")
    try:
        CronSim(trigger.cron, clock.now())
    except CronSimError as error:
        raise InputError(
            f"the cron expression {trigger.cron!r} is not valid: {str(error).lower()}."
        ) from None
