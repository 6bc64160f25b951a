"""The configuration that `init` writes."""

import shutil

import tomli_w

from specdojo import launch, providers

_TEMPLATE = """\
{base}parallel = 2                # runs at once, in the whole project
timeout = "2h"              # for one run
# setup = "npm ci"          # in each new worktree, and before verify
# verify = "pytest -q"      # must pass before work reaches the review
# land = "merge"            # accept verified work at once, with no review
# notify = "ntfy publish me"  # gets each notable event as JSON on stdin

# How long to wait after a limit that states no time. A kind that is not listed waits for a person.
[cooldown]
rate_limit = "15m"
session_limit = "1h"
overloaded = "5m"
timeout = "5m"
oom = "15m"

# Agents are tried in this order. Each takes `args`, such as ["--model", "opus"].
{agents}
# What `specdojo routine run --due` does. `specdojo routine install` runs that every minute.
[routines.resume]
action = "exec-resume"      # resume deferred tasks whose time has come
interval = "1m"

[routines.start]
action = "exec-auto"        # start ready tasks
interval = "5m"
"""

_NO_AGENT = """\
# No agent CLI was found on PATH. Install one, then name it here:
# [agents.claude]
# provider = "claude"       # claude, codex, gemini, copilot, opencode or custom
"""


def installed_agents() -> list[str]:
    return [name for name in providers.NAMES if shutil.which(launch.get(name).executable or "")]


def starter_config(base: str | None, agents: list[str]) -> str:
    tables = "\n".join(f'[agents.{name}]\nprovider = "{name}"\n' for name in agents)
    base_line = f"{tomli_w.dumps({'base': base}).strip():27} # where accepted work lands\n" if base else ""
    return _TEMPLATE.format(base=base_line, agents=tables or _NO_AGENT)
