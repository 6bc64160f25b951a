"""Starts a program of the user's own, which nothing confines."""

from collections.abc import Mapping
from typing import override

from specdojo.launch.base import Launch, Launcher


class Custom(Launcher):
    login_hint = "Log in with the agent's own command."
    how_to_end = "To end, write this JSON object to the file that $SPECDOJO_RESULT names"

    @override
    def variables(self, launch: Launch) -> Mapping[str, str]:
        model = {"SPECDOJO_MODEL": launch.agent.model} if launch.agent.model else {}
        return {"SPECDOJO_RESULT": str(launch.folder / "result.json")} | model


LAUNCHER = Custom()
