"""`specdojo init`."""

import click

from specdojo.cli.common import json_option, open_project, print_json, say, warn


@click.command()
@json_option
def init(as_json: bool) -> None:
    """Write .specdojo/config.toml for the agent CLIs on PATH.

    An existing configuration is left as it is.

    \b
    Example:
      specdojo init
    """
    project = open_project(configured=False)
    path = project.workspace.layout.config
    existed = path.exists()
    agents = list(project.workspace.config.agents) if existed else project.init()
    if as_json:
        print_json({"config": str(path), "created": not existed, "agents": agents})
        return
    say(f"{path} exists already, and was left as it is." if existed else f"Wrote {path}")
    if agents:
        say(f"Agents: {', '.join(agents)}")
    else:
        warn("No agent CLI was found on PATH. Name one in that file.")
    if path.with_name("specdojo.config.json").exists():
        warn("There is a project of the TypeScript SpecDojo here. `specdojo import` brings it over.")
    say('Next: specdojo task add ID --prompt "What to do"')


@click.group()
def config() -> None:
    """Choose which configuration is in force.

    \b
    Example:
      specdojo config adopt
    """


@config.command()
@json_option
def adopt(as_json: bool) -> None:
    """Put .specdojo/config.toml in force, although it came with another branch than the base.

    Read it first: its commands will run as you.

    \b
    Example:
      specdojo config adopt
    """
    project = open_project()
    project.adopt_config()
    if as_json:
        print_json({"config": str(project.workspace.layout.config)})
    else:
        say(f"{project.workspace.layout.config} is in force.")
