"""The source's members and provider settings, as agents and cooldowns."""

import os
import re
from collections import Counter
from datetime import UTC
from pathlib import Path
from shlex import quote
from typing import Annotated

from msgspec import Meta, Struct, field

from specdojo.core.config import Agent, Duration
from specdojo.core.kinds import Kind
from specdojo.errors import InputError
from specdojo.importer.documents import read_yaml
from specdojo.importer.source import Source
from specdojo.importer.strategy import Needs
from specdojo.providers.reading import classify
from specdojo.system import clock
from specdojo.text.phrases import listing

_PLACEHOLDER = re.compile(r"\{([a-z][a-z0-9_]*)\}")
_SAFE_NICKNAME = re.compile(r"[\w.-]+")
# How the source tells the kind of a limit: by the first of these in the output.
_WORDINGS = {
    Kind.QUOTA_EXHAUSTED: "(weekly|monthly|usage) limit|quota( exhausted| exceeded)?|premium request",
    Kind.SESSION_LIMIT: "(session|5-hour) limit",
    Kind.OVERLOADED: "overloaded|over capacity",
    Kind.TIMEOUT: "timeout|timed out",
    Kind.OOM: r"out of memory|\boom\b",
    Kind.RATE_LIMIT: "rate.limit|429|too many requests",
}

type _Variables = dict[str, dict[str, str | int | float]]


class _Member(Struct):
    nickname: str
    type: str = ""
    provider: str = ""
    command: str = ""
    mode: str | None = None
    proficiency: str | None = None
    capabilities: list[str] = []
    priority: float = 999
    disabled: bool = False

    def suits(self, needs: Needs) -> bool:
        return (
            set(needs.capabilities) <= set(self.capabilities)
            and needs.proficiency in (None, self.proficiency)
            and self.mode in (None, needs.mode)
        )


class _Roster(Struct):
    members: list[_Member]


class _Detection(Struct):
    exit_codes: list[int] = []
    stderr_patterns: list[str | int] = []


class _Policy(Struct):
    cooldown_seconds: dict[Kind, Annotated[float, Meta(ge=0, le=3e8)]] = {}
    on_critical: dict[str, object] = {}


class _Params(Struct):
    by_mode: _Variables = {}
    by_proficiency: _Variables = {}


class _Provider(Struct):
    command_template: str = ""
    command_params: _Params = field(default_factory=_Params)
    max_concurrency: int = 0
    rate_limit_detection: _Detection | None = None
    rate_limit_policy: _Policy | None = None


class _Defaults(Struct):
    rate_limit_detection: _Detection = field(default_factory=_Detection)
    rate_limit_policy: _Policy = field(default_factory=_Policy)
    providers: dict[str, _Provider] = {}


class Members:
    """Every agent is `custom`: a built-in provider would add flags that the command never had."""

    def __init__(self, source: Source, checkout: Path) -> None:
        self._source = source
        self._defaults = read_yaml(source.defaults, _Defaults) if source.defaults else _Defaults()
        everyone = read_yaml(source.members, _Roster).members if source.members else []
        for nickname, times in Counter(member.nickname for member in everyone).items():
            if times > 1:
                raise InputError(f"{source.members}: {times} members are called {nickname}. Rename one.")
        agents = [member for member in everyone if member.type == "agent"]
        agents.sort(key=lambda member: (member.priority, len(member.capabilities)))
        self._members = [m for m in agents if m.command.strip() or self._provider(m).command_template]
        self.providers = {member.nickname: member.provider for member in agents if member.provider}
        self.agents = {member.nickname: self._agent(member, checkout) for member in self._members}
        self.cooldown = self._cooldown()
        source.left_out.extend(self._unmatched(agents))

    def suited(self, needs: Needs) -> tuple[str, ...]:
        """The agents for a task, best first. A disabled one is listed, and takes part once it is enabled."""
        return tuple(member.nickname for member in self._members if member.suits(needs))

    def _provider(self, member: _Member) -> _Provider:
        return self._defaults.providers.get(member.provider) or _Provider()

    def _detection(self, member: _Member) -> _Detection:
        return self._provider(member).rate_limit_detection or self._defaults.rate_limit_detection

    def _policy(self, member: _Member) -> _Policy:
        return self._provider(member).rate_limit_policy or self._defaults.rate_limit_policy

    def _agent(self, member: _Member, checkout: Path) -> Agent:
        # The source tells an agent where these folders are in its worktree, which only the shell knows.
        folders = {"SCHEDULE": self._source.schedule, "EXECUTION": self._source.execution}
        exports = "".join(
            f'export SPECDOJO_{name}_PATH="$PWD"/{quote(os.path.relpath(folder, checkout))}\n'
            for name, folder in folders.items()
        )
        most = self._provider(member).max_concurrency
        return Agent(
            provider="custom",
            command=("/bin/sh", "-c", exports + (member.command.strip() or self._expand(member))),
            account=member.provider or member.nickname,
            max_concurrency=most if most > 0 else None,
            enabled=not member.disabled,
            limit_patterns=_own_patterns(self._detection(member)),
        )

    def _expand(self, member: _Member) -> str:
        if not _SAFE_NICKNAME.fullmatch(member.nickname):
            raise InputError(
                f"{self._source.members}: the nickname {member.nickname!r} can't go into a shell command. "
                "Use letters, digits and hyphens."
            )
        provider = self._provider(member)
        variables = {
            **provider.command_params.by_mode.get(member.mode or "", {}),
            **provider.command_params.by_proficiency.get(member.proficiency or "", {}),
            **{name: getattr(member, name) for name in ("nickname", "mode", "proficiency")},
        }

        def value(found: re.Match[str]) -> str:
            if variables.get(found[1]) is None:
                raise InputError(
                    f"{self._source.defaults}: the command_template of {member.provider} has {found[0]}, "
                    f"for which the member {member.nickname} has no value. Give it one in command_params."
                )
            return str(variables[found[1]])

        return _PLACEHOLDER.sub(value, provider.command_template).strip()

    def _cooldown(self) -> dict[Kind, Duration]:
        """Ours are for the whole project, so the longest counts: no provider is tried early."""
        policies = [self._policy(member) for member in self._members] or [self._defaults.rate_limit_policy]
        longest = {}
        for kind in (kind for kind in Kind if kind.retryable):
            lengths = {round(policy.cooldown_seconds.get(kind, 0)) for policy in policies}
            if seconds := max(lengths):
                longest[kind] = Duration(seconds=seconds)
            if len(lengths) > 1:
                self._source.left_out.append(f"Cooldowns by provider: {kind} waits {seconds} s for all.")
        return longest

    def _unmatched(self, agents: list[_Member]) -> list[str]:
        """The settings that have no counterpart."""
        members = self._members
        sharing = Counter(m.provider for m in members if self._provider(m).max_concurrency > 0)
        concerned = {
            "Members with no command: {}.": [m.nickname for m in agents if m.nickname not in self.agents],
            "max_concurrency of {}: it now counts for each agent, not for the provider.": [
                provider for provider, number in sharing.items() if number > 1
            ],
            "rate_limit_detection.exit_codes of {}: a limit is told by the final error.": [
                m.nickname for m in members if self._detection(m).exit_codes
            ],
        }
        notes = [note.format(listing(names)) for note, names in concerned.items() if names]
        if any("retry" in self._policy(member).on_critical for member in members):
            notes.append("rate_limit_policy's retries: a limited task goes to another agent or is deferred.")
        return notes


def _own_patterns(detection: _Detection) -> dict[str, Kind]:
    """The patterns that our reader does not know. It is better at the others: "429" may be a line number."""
    own = {}
    for text in filter(None, (str(pattern).strip().lower() for pattern in detection.stderr_patterns)):
        read = classify("custom", exit_code=1, stdout="", stderr=text, observed_at=clock.now(), tz=UTC)
        if not (read.kind.is_limit or any(re.fullmatch(words, text) for words in _WORDINGS.values())):
            kinds = (kind for kind, words in _WORDINGS.items() if re.search(words, text))
            own[re.escape(text).replace("\\ ", " ")] = next(kinds, Kind.RATE_LIMIT)
    return own
