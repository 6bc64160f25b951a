"""A provider of one's own for Copilot CLI."""

from tests.real_agents.mocks.chat import ChatCompletions, too_many_requests


class Copilot(ChatCompletions):
    def connect(self, home):
        """Point the CLI at this server, and return its part of the agent's configuration."""
        self.sessions = home / ".copilot" / "session-state"
        return {
            "env": {
                "COPILOT_OFFLINE": "true",
                "COPILOT_PROVIDER_BASE_URL": f"{self.url}/v1",
                "COPILOT_PROVIDER_API_KEY": "dummy",
                "COPILOT_MODEL": "mock",
            }
        }

    def write(self, path, content):
        return self.call("create", path=path, file_text=f"{content}\n")

    def limit(self, resets_in):
        """With a wait of hours, Copilot gives up at once, and prints no time."""

        def reply():
            self.announce_reset(resets_in)
            return too_many_requests({"retry-after": int(resets_in.total_seconds())})

        return reply
