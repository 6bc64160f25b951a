"""The command line. Each command parses, calls the library, and renders."""

import click

from specdojo.cli.groups import LazyGroup, MainGroup


@click.group(
    cls=MainGroup,
    homes={
        "init": "setup:init",
        "demo": "demo:demo",
        "status": "status:status",
        "review": "review:review",
        "config": "setup:config",
        "pause": "pausing:pause",
        "unpause": "pausing:unpause",
        "doctor": "doctor:doctor",
        "gc": "gc:gc",
        "report": "report:report",
        "import": "importing:import_",
        "task": "task:task",
        "agent": "agent:agent",
    },
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(package_name="specdojo")
def main() -> None:
    """Run coding agents unattended, and resume them once their usage limits reset.

    \b
    Example:
      specdojo init
      specdojo task add fix-login --prompt "Fix the login redirect"
      specdojo routine install
      specdojo status
      specdojo review
    """


@main.group(
    "exec",
    cls=LazyGroup,
    homes={
        **{name: f"running:{name}" for name in ("run", "resume", "cycle")},
        **{name: f"{name}:{name}" for name in ("status", "history", "logs", "rebuild", "classify")},
        **{name: f"verbs:{name}" for name in ("claim", "block", "unblock", "complete")},
        **{name: f"verbs:{name}" for name in ("release", "cancel", "reopen", "note", "retry")},
    },
)
def exec_() -> None:
    """Run tasks, look at them, and move them by hand.

    \b
    Example:
      specdojo exec cycle --wait
    """


@main.group(
    cls=LazyGroup,
    homes={
        "list": "routine:list_",
        "run": "routine:run",
        "install": "scheduler:install",
        "uninstall": "scheduler:uninstall",
    },
)
def routine() -> None:
    """Have a scheduler run tasks while you are away.

    \b
    Example:
      specdojo routine install
    """
