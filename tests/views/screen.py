"""A terminal to run commands on, and things for agents to print."""

import json
import os
import select
import shlex

HOSTILE = "\x1b]0;title\x07\x1b[2J[bold]<b>marked</b>[/bold]\u202e"
CLAUDE_EDITS = {
    "type": "assistant",
    "message": {"content": [{"type": "tool_use", "name": "Edit", "input": {"file_path": "src/app.py"}}]},
}


def says(output):
    """A shell command that prints a line of text, or a JSON event."""
    return f"printf '%s\\n' {shlex.quote(output if isinstance(output, str) else json.dumps(output))}"


class Screen:
    def __init__(self, repo, *args, **variables):
        self._ours, theirs = os.openpty()
        self._seen = b""
        terminal = {"TERM": "xterm", "COLUMNS": "80", "LINES": "24", "NO_COLOR": ""}
        self.process = repo.start(*args, stdout=theirs, env=os.environ | terminal | variables)
        os.close(theirs)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        os.close(self._ours)

    def until(self, text):
        """Waits for the text, and returns all that was printed so far."""
        while text.encode() not in self._seen:
            assert select.select([self._ours], [], [], 30)[0], self._seen
            block = os.read(self._ours, 65536)
            assert block, self._seen
            self._seen += block
        return self._seen.decode(errors="replace")
