"""Reads and checks `.specdojo/config.toml`."""

import re
from collections.abc import Iterator
from pathlib import Path

from specdojo.config.toml import MIB, parse_toml, read_text, shell_problem
from specdojo.core.config import Agent, Config, Routine
from specdojo.core.hours import parse_hours
from specdojo.errors import InputError


def read_config(path: Path) -> Config:
    return parse_config(read_text(path, MIB), path)


def parse_config(text: str, path: Path) -> Config:
    config = parse_toml(text, path, Config)
    for problem in _problems(config):
        raise InputError(f"{path}: {problem}")
    return config


def _problems(config: Config) -> Iterator[str]:
    if not config.timeout:
        yield "timeout must be longer than zero."
    if config.base is not None and not re.fullmatch(
        r"(?!-)(?!.*\.\.)(?!.*@\{)[^\s~^:?*\[\\\0]+", config.base
    ):
        yield f"base can't be {config.base!r}, which is no name for a branch."
    for key in ("setup", "verify", "notify"):
        if problem := shell_problem(getattr(config, key)):
            yield f"{key} {problem}"
    if config.hours is not None and parse_hours(config.hours) is None:
        yield f'hours can\'t be {config.hours!r}. Give two different times of day, as in "22:00-07:00".'
    if any("\0" in pattern for pattern in config.setup_inputs):
        yield "setup_inputs has a NUL character."
    for name, agent in config.agents.items():
        yield from (f"agents.{name}{problem}" for problem in _agent_problems(agent))
    for name, routine in config.routines.items():
        yield from (f"routines.{name}{problem}" for problem in _routine_problems(routine))


def _agent_problems(agent: Agent) -> Iterator[str]:
    if agent.provider == "custom" and not agent.command:
        yield ' lacks the key `command`, which a custom agent needs, as in ["./agent.sh"].'
    if any("\0" in word for word in (*agent.command, *agent.args, *agent.env.values())):
        yield " has a NUL character in its command, args or env."
    yield from (f".env can't have a variable {name!r}." for name in agent.env if "=" in name or "\0" in name)
    for pattern in agent.limit_patterns:
        try:
            re.compile(pattern)
        except re.error as error:
            yield f".limit_patterns has {pattern!r}, which is no regular expression: {error}."
    for pattern, kind in agent.limit_patterns.items():
        if kind == "success":
            yield f".limit_patterns can't turn {pattern!r} into a success."


def _routine_problems(routine: Routine) -> Iterator[str]:
    if (routine.interval is None) == (routine.cron is None):
        yield " needs one of the keys `interval` and `cron`, and not both."
    if routine.interval is not None and routine.interval.total_seconds() < 1:
        yield ".interval must be a second or more."
    if routine.timezone is not None:
        from specdojo.system.clock import named_zone

        if named_zone(routine.timezone) is None:
            yield f'.timezone can\'t be {routine.timezone!r}. Use a name such as "Asia/Tokyo" or "UTC".'
    if routine.cron is not None:
        from cronsim import CronSim, CronSimError

        from specdojo.system.clock import now

        try:
            CronSim(routine.cron, now())
        except CronSimError as error:
            yield f'.cron can\'t be {routine.cron!r}: {str(error).lower()}. An example is "0 1,6 * * *".'
