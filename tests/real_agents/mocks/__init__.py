"""A mock model server for each CLI.

Each has `connect`, which also sets `sessions` to the folder where the CLI keeps its conversations, and the
replies `say`, `write`, `run`, `finish`, `limit` and `refuse_login`. `results` has what the tools answered.
"""

from tests.real_agents.mocks.claude import Claude
from tests.real_agents.mocks.codex import Codex
from tests.real_agents.mocks.copilot import Copilot
from tests.real_agents.mocks.gemini import Gemini
from tests.real_agents.mocks.opencode import Opencode

MOCKS = {"claude": Claude, "codex": Codex, "gemini": Gemini, "opencode": Opencode, "copilot": Copilot}
