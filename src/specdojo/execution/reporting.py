"""What the log gets to know of one run of an agent."""

from specdojo.core import events as e
from specdojo.core.evolve import MOST_DENIED
from specdojo.core.outcome import Cost, Outcome, RunReport, Verdict
from specdojo.execution.run import Run
from specdojo.system.process import DetachedProcess
from specdojo.text.printable import one_line, printable

_LONGEST_LINE = 300


def report_of(run: Run, job: DetachedProcess, outcome: Outcome | None) -> RunReport:
    """A run that was cut short has no `outcome`, and only its time is known."""
    seconds = round(max(job.ended_ns - job.started_ns, 0) / 1e9, 3)
    if outcome is None:
        return RunReport(seconds=seconds)

    def line(text: str) -> str:
        return one_line(run.text(text))[:_LONGEST_LINE]

    cost = outcome.cost.since(_conversations_cost(run)) if outcome.cost_is_cumulative else outcome.cost
    denied = [*outcome.denied_commands, *(f"edit {file}" for file in outcome.denied)][:MOST_DENIED]
    said = outcome.verdict
    return RunReport(
        seconds=seconds,
        tokens=cost.tokens,
        cost_usd=cost.cost_usd,
        denied=tuple(map(line, denied)),
        verdict=said
        and Verdict(said.status, run.text(printable(said.summary)).strip(), line(said.subject or "") or None),
    )


def _conversations_cost(run: Run) -> Cost:
    """What the earlier runs in this run's conversation are known to have used."""
    if (conversation := run.task.conversation(run.agent_name or "")) is None:
        return Cost()
    ends = (event for event in run.context.workspace.history(run.task.id) if isinstance(event, e.RunEnd))
    return sum((end.report.cost for end in ends if end.report and end.conversation == conversation), Cost())
