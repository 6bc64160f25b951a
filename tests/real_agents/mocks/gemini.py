"""The Gemini API, as Gemini CLI sees it with an API key."""

import json

from tests.real_agents.mocks.server import MockModel, event_stream, json_response


class Gemini(MockModel):
    def connect(self, home):
        """Point the CLI at this server, and return its part of the agent's configuration."""
        settings = {
            "security": {"auth": {"selectedType": "gemini-api-key"}},
            "privacy": {"usageStatisticsEnabled": False},
            # By default it retries a 429 for about four minutes.
            "general": {"maxAttempts": 1, "enableAutoUpdate": False},
        }
        (home / ".gemini").mkdir()
        (home / ".gemini" / "settings.json").write_text(json.dumps(settings))
        self.sessions = home / ".gemini" / "tmp"
        return {
            "model": "gemini-2.5-pro",
            "env": {"GOOGLE_GEMINI_BASE_URL": self.url, "GEMINI_API_KEY": "dummy"},
        }

    def say(self, text):
        return lambda: _candidate({"text": text})

    def write(self, path, content):
        call = {"name": "write_file", "args": {"file_path": path, "content": f"{content}\n"}}
        return lambda: _candidate({"functionCall": call})

    def run(self, command):
        return lambda: _candidate(
            {"functionCall": {"name": "run_shell_command", "args": {"command": command}}}
        )

    def results(self):
        parts = (part for content in self.requests[-1]["contents"] for part in content["parts"])
        return [str(part["functionResponse"]["response"]) for part in parts if "functionResponse" in part]

    def limit(self, resets_in):
        def reply():
            self.announce_reset(resets_in)
            message = f"Resource has been exhausted. Please retry in {resets_in.total_seconds():.0f}s."
            return json_response(
                429, {"error": {"code": 429, "status": "RESOURCE_EXHAUSTED", "message": message}}
            )

        return reply

    def refuse_login(self):
        error = {"code": 401, "status": "UNAUTHENTICATED", "message": "API key not valid."}
        return lambda: json_response(401, {"error": error})


def _candidate(part):
    candidate = {"index": 0, "content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}
    usage = {"promptTokenCount": 10, "candidatesTokenCount": 5, "totalTokenCount": 15}
    return event_stream([{"candidates": [candidate], "usageMetadata": usage}])
