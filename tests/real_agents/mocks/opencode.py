"""A provider of one's own for opencode."""

import itertools
import json

from tests.real_agents.mocks.chat import ChatCompletions, too_many_requests

RETRIES = 5


class Opencode(ChatCompletions):
    def connect(self, home):
        """Point the CLI at this server, and return its part of the agent's configuration."""
        self.sessions = home / ".local" / "share" / "opencode"
        provider = {
            "npm": "@ai-sdk/openai-compatible",
            "options": {"baseURL": f"{self.url}/v1", "apiKey": "dummy"},
            "models": {"model": {"name": "model"}},
        }
        return {
            "model": "mock/model",
            "env": {
                "OPENCODE_CONFIG_CONTENT": json.dumps({"provider": {"mock": provider}}),
                "OPENCODE_DISABLE_AUTOUPDATE": "1",
                "OPENCODE_DISABLE_MODELS_FETCH": "1",
            },
        }

    def write(self, path, content):
        return self.call("write", filePath=path, content=f"{content}\n")

    def limit(self, resets_in):
        refusals = itertools.count()

        def reply():
            # opencode sleeps through each Retry-After while it has retries left, so only the last has a wait.
            if next(refusals) < RETRIES:
                return too_many_requests({"retry-after": 0})
            self.announce_reset(resets_in)
            return too_many_requests({"retry-after": int(resets_in.total_seconds())})

        return reply
