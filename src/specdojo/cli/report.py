"""`specdojo report`."""

from pathlib import Path

import click

from specdojo.cli.common import json_option, open_project, print_json, say


@click.command()
@click.option(
    "-o",
    "--output",
    type=click.Path(dir_okay=False, allow_dash=True, path_type=Path),
    help="Write it here; - is stdout. [default: report.html beside the event log]",
)
@json_option
def report(output: Path | None, as_json: bool) -> None:
    """Write one self-contained HTML page: what needs you, and a timeline of runs, waits and limits.

    \b
    Example:
      specdojo report -o night.html
    """
    from specdojo.views.report import render_report  # `specdojo --help` needn't load jinja2

    to_stdout = output == Path("-")
    if to_stdout and as_json:
        raise click.UsageError("With --json, give -o a file.")
    workspace = open_project().workspace
    page = render_report(workspace).encode()
    if to_stdout:
        click.echo(page)
        return
    path = (output or workspace.layout.state / "report.html").absolute()
    path.write_bytes(page)
    if as_json:
        print_json({"path": str(path)})
    else:
        say(f"Wrote {path}")
