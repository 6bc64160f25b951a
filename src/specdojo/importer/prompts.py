"""What an agent is told about an imported task."""

import re
from pathlib import Path

from msgspec import Struct

from specdojo.importer.documents import files_under, read_json
from specdojo.importer.schedule import Entry
from specdojo.importer.source import Source
from specdojo.sources.task_file import read_prompt

_CODE_OR_LINK = re.compile(r"(`+|~{3,}).*?\1|\[\[(?P<id>[^]|\n]+)[^]\n]*]]", re.DOTALL)


class _Index(Struct):
    entries: dict[str, str] = {}


class Prompts:
    def __init__(self, source: Source) -> None:
        index = source.root / ".specdojo/doc-index.json"
        self._documents = read_json(index, _Index).entries if index.exists() else {}
        self._folder = source.execution / "exec/plans"
        self._plans = set(files_under(self._folder, r".*-plan\.md"))

    def plan(self, task: str) -> str | None:
        """The task's plan file, with its `[[links]]` turned into paths as they were for the source's agents."""
        path = f"{self._folder}/{task}-plan.md"
        if path not in self._plans or not (text := read_prompt(Path(path))).strip():
            return None
        return _CODE_OR_LINK.sub(
            lambda found: self._documents.get((found["id"] or "").strip(), found[0]), text
        )


def outline(task: str, entry: Entry) -> str:
    """The prompt of a task with no plan. A description is its phase's, so it names no deliverable."""
    deliverables = ", ".join(entry.target_local_ids) or entry.local_id
    parts = [str(entry.name) or task, entry.description, deliverables and f"Deliverable: {deliverables}"]
    return "\n\n".join(part.strip() for part in parts if part.strip()) + "\n"
