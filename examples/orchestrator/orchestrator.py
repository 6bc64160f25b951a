"""An orchestrator that runs its own agent, and uses specdojo only to read limits and to keep deferrals.

    python orchestrator.py AGENT [ARGUMENT]...

Any number of these can run at once in one repository: each task and each deferral goes to just one.
"""

import subprocess
import sys
from collections.abc import Iterator
from datetime import UTC, datetime

from tzlocal import get_localzone

import specdojo

ME = "orchestrator"


def claims(project: specdojo.Project) -> Iterator[str]:
    """The deferred tasks that are due, and then the ready ones."""
    for _ in project.due():
        if task := project.claim_due(by=ME):
            yield task.id
    for task in project.status("todo"):
        try:
            project.claim(task.id, by=ME)
        except specdojo.RefusedError:
            continue  # it isn't ready, or another orchestrator was quicker
        yield task.id


def main(agent: list[str]) -> None:
    with specdojo.Project() as project:
        for task in claims(project):
            run = subprocess.run(agent, input=project.spec(task).prompt, capture_output=True, text=True)
            outcome = specdojo.classify(
                "custom",
                exit_code=run.returncode,
                stdout=run.stdout,
                stderr=run.stderr,
                observed_at=datetime.now(UTC),
                tz=get_localzone(),
            )
            print(f"{task}: {outcome.kind}")
            if outcome.kind == "success":
                project.complete(task, by=ME)
            elif outcome.kind == "failure":
                project.block(task, by=ME, msg=outcome.message)
            else:
                project.block(task, by=ME, msg=outcome.message, kind=outcome.kind, resume_at=outcome.reset_at)
                return  # the next task would meet the same limit


if __name__ == "__main__":
    main(sys.argv[1:])
