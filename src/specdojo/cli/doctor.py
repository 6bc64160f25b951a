"""`specdojo doctor`."""

import click

from specdojo import upkeep
from specdojo.cli.common import json_option, open_project, print_json, progress_bar
from specdojo.text.phrases import count
from specdojo.text.printable import printable

_COLOURS = {"ok": "green", "warning": "yellow", "problem": "red"}
_MARGIN = " " * 20


@click.command()
@json_option
def doctor(as_json: bool) -> None:
    """Check that an unattended night would work. Exits 1 if there is a problem.

    It looks at git, the configuration, the log, the agents' programs, the notify hook and the scheduler,
    and at whether anything will resume the deferred tasks. It makes no request to a model.

    \b
    Example:
      specdojo doctor
    """
    with progress_bar("Replaying") as progress:
        findings = upkeep.doctor(open_project(configured=False), progress=progress)
    levels = [finding.level for finding in findings]
    if as_json:
        print_json({"ok": "problem" not in levels, "findings": findings})
    else:
        for finding in findings:
            level = click.style(f"{finding.level:9}", fg=_COLOURS.get(finding.level))
            click.echo(
                f"{level}{finding.check:11}" + printable(finding.message).replace("\n", f"\n{_MARGIN}")
            )
        totals = [count(levels.count(level), level) for level in ("problem", "warning") if level in levels]
        click.echo(f"\n{', '.join(totals) or 'All is well'}.")
    if "problem" in levels:
        raise click.exceptions.Exit(1)
