"""Writes what is generated from the code: `python -m tests.contract.generate`."""

import json
import re

import msgspec

from specdojo.core.events import FORMAT, AnyEvent
from specdojo.core.machine import MACHINE, TABLE
from tests.contract.golden import EVENTS

SCHEMA = EVENTS / "schema.json"
STATES_PAGE = EVENTS.parent / "docs" / "events.md"


def schema():
    generated = msgspec.json.schema(AnyEvent)
    for definition in generated["$defs"].values():
        if {"type", "seq"} <= set(definition.get("properties", ())):  # an event lacks it only until appended
            definition["properties"]["seq"] = {"type": "integer", "minimum": 1}
            definition["required"].insert(1, "seq")
    header = {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": f"specdojo event, format {FORMAT}",
    }
    return json.dumps(header | generated, indent=2) + "\n"


def states_page():
    arrows = {}
    for (source, trigger), target in TABLE.items():
        if trigger != "noted":
            arrows.setdefault((source, target), []).append(
                "blocked (with due_at)" if trigger == "deferred" else trigger
            )
    lines = [f"    {source} --> {target}: {', '.join(labels)}" for (source, target), labels in arrows.items()]
    diagram = "\n".join(
        ["```mermaid", "stateDiagram-v2", f"    [*] --> {MACHINE.initial.lower()}: added", *lines, "```"]
    )
    return re.sub(r"(?s)```mermaid.*?```", diagram, STATES_PAGE.read_text())


if __name__ == "__main__":
    SCHEMA.write_text(schema())
    STATES_PAGE.write_text(states_page())
