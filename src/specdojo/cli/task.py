"""`specdojo task add|load|show`."""

from pathlib import Path

import click
from msgspec.structs import asdict

from specdojo.cli.common import complete_task, json_option, open_project, print_json, say, task_argument
from specdojo.system import clock
from specdojo.text.phrases import count, spending, when


@click.group()
def task() -> None:
    """Queue tasks, and look at one.

    \b
    Example:
      specdojo task add fix-login --prompt "Fix the login redirect"
    """


@task.command()
@click.argument("task_id", metavar="ID")
@click.option("--prompt", help="What the agent should do.")
@click.option("--prompt-file", type=click.Path(path_type=Path), help="Take the prompt from this file.")
@click.option("--title", default="", help="A line for people. [default: the prompt's first]")
@click.option(
    "--after", multiple=True, metavar="ID", shell_complete=complete_task, help="Wait for this task."
)
@click.option("--agent", "agents", multiple=True, metavar="NAME", help="Let only these agents take it.")
@click.option(
    "--verify", metavar="COMMAND", help="Check the work with this too, beside the project's verify."
)
@click.option("--estimate", default="1h", metavar="DURATION", help="How long it takes, for the order.")
@click.option("--allow-empty", is_flag=True, help="Count a run that changes nothing as finished.")
@click.option("--human", is_flag=True, help="It is for a person; no agent takes it.")
@json_option
def add(
    task_id: str,
    prompt: str | None,
    prompt_file: Path | None,
    title: str,
    after: tuple[str, ...],
    agents: tuple[str, ...],
    verify: str | None,
    estimate: str,
    allow_empty: bool,
    human: bool,
    as_json: bool,
) -> None:
    """Queue a task. --after and --agent may be repeated.

    \b
    Example:
      specdojo task add login-tests --prompt "Test the login redirect" --after fix-login
    """
    from specdojo.sources.task_file import hours, read_prompt

    if (prompt is None) == (prompt_file is None) and not (human and prompt is None):
        raise click.UsageError("Give either --prompt or --prompt-file.")
    event = open_project().add(
        task_id,
        read_prompt(prompt_file) if prompt_file else prompt or "",
        title=title,
        after=after,
        agents=agents,
        verify=verify,
        estimate=hours(estimate),
        allow_empty=allow_empty,
        human=human,
    )
    if as_json:
        print_json({"events": [event]})
    else:
        say(f"Added {task_id}")


@task.command()
@click.argument("file", type=click.Path(path_type=Path))
@json_option
def load(file: Path, as_json: bool) -> None:
    """Queue the [[task]] tables of a TOML file, all or nothing.

    Loading it again adds what is new, and revises the tasks that have not started.

    \b
    Example:
      specdojo task load tasks.toml
    """
    events = open_project().load(file)
    added, revised = ([event.task for event in events if event.type == kind] for kind in ("added", "revised"))
    if as_json:
        print_json({"added": added, "revised": revised})
    elif events:
        say(f"Added {count(len(added), 'task')}" + (f", revised {len(revised):,}" if revised else ""))
    else:
        say("Nothing to add or revise.")


@task.command()
@task_argument
@json_option
def show(task: str, as_json: bool) -> None:
    """Show a task's state, settings and prompt.

    \b
    Example:
      specdojo task show fix-login
    """
    project, now = open_project(), clock.now()
    status, spec = project.task(task), project.spec(task)
    if as_json:
        print_json(asdict(spec) | asdict(status))
        return
    facts = {
        "state": f"{status.state}{', ready' if status.ready else ''}, since {when(status.since, now)}",
        "actor": status.actor,
        "cause": status.cause,
        "limit": status.kind,
        "reason": status.reason,
        "resets": status.resume_at and f"{when(status.resume_at, now)}, from {status.resume_source}",
        "due": status.due_at and when(status.due_at, now),
        "attempts": status.attempts,
        "cost": spending(status.tokens, status.cost_usd),
        "summary": status.summary,
        "worktree": status.worktree,
        "commit": status.commit,
        "after": ", ".join(spec.after),
        "agents": "none: it is for a person" if spec.human else ", ".join(spec.agents),
        "verify": spec.verify,
        "no change": spec.allow_empty and "allowed",
    }
    say(f"{status.id}: {status.title}")
    for name, value in facts.items():
        if value:
            say(f"  {name:10}{value}".replace("\n", "\n" + " " * 12))
    say(f"\n{spec.prompt.rstrip()}")
