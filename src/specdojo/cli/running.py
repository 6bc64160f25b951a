"""`specdojo exec run|resume|cycle`."""

import click

from specdojo.cli.common import complete_task, json_option
from specdojo.cli.narration import narrate
from specdojo.core.state import Strategy

dry_run_option = click.option("--dry-run", is_flag=True, help="Show what would start, and change nothing.")
_task_option = click.option("--task", metavar="ID", shell_complete=complete_task, help="Take only this task.")
_wait_option = click.option("--wait", is_flag=True, help="Sleep through limits until nothing is left.")
_parallel_option = click.option(
    "--parallel", type=click.IntRange(min=1), metavar="N", help="Allow N runs at once in the whole project."
)
_strategy_option = click.option(
    "--strategy",
    type=click.Choice(["critical-first", "fifo"], case_sensitive=False),
    default="critical-first",
    help="Start the tasks with the least slack first (the default), or in the order added.",
)


@click.command()
@click.option("--auto", is_flag=True, help="Fill the free slots with ready tasks.")
@_task_option
@click.option("--loop", is_flag=True, help="Go on until nothing can run now.")
@_wait_option
@_parallel_option
@_strategy_option
@dry_run_option
@json_option
def run(
    auto: bool,
    task: str | None,
    loop: bool,
    wait: bool,
    parallel: int | None,
    strategy: Strategy,
    dry_run: bool,
    as_json: bool,
) -> None:
    """Start ready tasks, each in a worktree of its own, and verify their work.

    \b
    Example:
      specdojo exec run --auto --loop
    """
    if auto == (task is not None):
        raise click.UsageError("Give either --auto or --task ID.")
    narrate(
        lambda project, listener: project.run(
            task,
            loop=loop,
            wait=wait,
            parallel=parallel,
            strategy=strategy,
            dry_run=dry_run,
            listener=listener,
        ),
        dry_run=dry_run,
        as_json=as_json,
        idle="Nothing can start now.",
    )


@click.command()
@click.option("--due", is_flag=True, required=True, help="Take the deferred tasks whose time has come.")
@_task_option
@_parallel_option
@dry_run_option
@json_option
def resume(due: bool, task: str | None, parallel: int | None, dry_run: bool, as_json: bool) -> None:
    """Resume deferred tasks: each once, and never early.

    \b
    Example:
      specdojo exec resume --due
    """
    narrate(
        lambda project, listener: project.resume_due(
            task, parallel=parallel, dry_run=dry_run, listener=listener
        ),
        dry_run=dry_run,
        as_json=as_json,
        idle="Nothing to resume now.",
    )


@click.command()
@_wait_option
@_parallel_option
@_strategy_option
@dry_run_option
@json_option
def cycle(wait: bool, parallel: int | None, strategy: Strategy, dry_run: bool, as_json: bool) -> None:
    """Resume what is due and start what is ready, until nothing can run now.

    \b
    Example:
      specdojo exec cycle --wait
    """
    narrate(
        lambda project, listener: project.cycle(
            wait=wait, parallel=parallel, strategy=strategy, dry_run=dry_run, listener=listener
        ),
        dry_run=dry_run,
        as_json=as_json,
        idle="Nothing can run now.",
    )
