"""Starts Copilot CLI: it may edit files, and run only the checks."""

from collections.abc import Iterator, Mapping
from typing import override

from specdojo.launch import checks
from specdojo.launch.base import Launch, Launcher, model_flag, unless_given

_ALLOW_ALL = {"--allow-all", "--allow-all-tools", "--yolo"}


class Copilot(Launcher):
    executable = "copilot"
    login_hint = "Run `copilot login`, or set COPILOT_GITHUB_TOKEN."

    @override
    def arguments(self, launch: Launch) -> list[str]:
        given, conversation = launch.given, launch.conversation
        return [
            "--allow-tool=write",  # May be repeated, so the user's own add to it.
            "--deny-tool=write(.git/config)",  # it lets `git status` run, which runs what that file names
            *(f"--allow-tool=shell({program}:*)" for program in checks.allowed_programs(launch.checks)),
            *unless_given(given, ["--output-format", "json"]),
            *unless_given(given, ["--usage-output-file", str(launch.folder / "usage.json")]),
            *model_flag(launch),
            *([f"--resume={conversation}"] if launch.resume else ["--session-id", conversation]),
            *launch.agent.args,
        ]

    @override
    def variables(self, launch: Launch) -> Mapping[str, str]:
        # What the user's shell sets for sessions that they watch must not open one that nobody does.
        inherited = "COPILOT_ALLOW_ALL" in launch.environment.keys() - launch.agent.env.keys()
        return checks.install_script(launch) | ({"COPILOT_ALLOW_ALL": "false"} if inherited else {})

    @override
    def how_to_verify(self, launch: Launch) -> str:
        return "" if _allows_all(launch) else checks.advice(launch)

    @override
    def warnings(self, launch: Launch) -> Iterator[str]:
        if _allows_all(launch) and "--sandbox" not in launch.given:
            yield "Its `args` or `env` let it run anything, unconfined."


def _allows_all(launch: Launch) -> bool:
    variable = launch.agent.env.get("COPILOT_ALLOW_ALL", "").lower()
    return variable in ("true", "1", "yes", "on", "y") or not _ALLOW_ALL.isdisjoint(launch.given)


LAUNCHER = Copilot()
