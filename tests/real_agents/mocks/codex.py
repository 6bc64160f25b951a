"""OpenAI's Responses API, with the usage windows of a ChatGPT plan."""

import json
import time
import uuid

import tomli_w

from tests.real_agents.mocks.server import MockModel, event_stream, json_response

WINDOW_MINUTES = {"primary": 5 * 60, "secondary": 7 * 24 * 60}


class Codex(MockModel):
    def connect(self, home):
        """Point the CLI at this server, and return its part of the agent's configuration."""
        # Not the default place, so that specdojo must look for rollout files where the agent's `env` says.
        codex_home = home / "codex-account"
        codex_home.mkdir()
        self.sessions = codex_home / "sessions"
        provider = {
            "name": "mock",
            "base_url": f"{self.url}/v1",
            "wire_api": "responses",
            "env_key": "MOCK_KEY",
            "request_max_retries": 0,
            "stream_max_retries": 0,
        }
        config = {
            "model_provider": "mock",
            "model_providers": {"mock": provider},
            "check_for_update_on_startup": False,
            "analytics": {"enabled": False},
            "features": {"plugins": False, "apps": False},
        }
        (codex_home / "config.toml").write_text(tomli_w.dumps(config))
        return {"env": {"CODEX_HOME": str(codex_home), "MOCK_KEY": "dummy"}}

    def is_agent_turn(self, request):
        """Codex lists no `tools` for its newer models, and asks for no titles."""
        return True

    def say(self, text, used_percent=None):
        item = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": text}]}
        headers = _window("primary", used_percent, int(time.time()) + 3600) if used_percent else {}
        return lambda: _response({"id": f"msg_{uuid.uuid4().hex}", **item}, headers)

    def write(self, path, content):
        patch = json.dumps(f"*** Begin Patch\n*** Add File: {path}\n+{content}\n*** End Patch\n")
        return self.call("apply_patch", patch)

    def run(self, command):
        return self.call("exec_command", json.dumps({"cmd": command}))

    def call(self, tool, argument):
        call = {"type": "custom_tool_call", "call_id": f"call_{uuid.uuid4().hex}", "name": "exec"}
        return lambda: _response({**call, "input": f"text(await tools.{tool}({argument}))"})

    def results(self):
        items = self.requests[-1]["input"]
        return [str(item["output"]) for item in items if item.get("type") == "custom_tool_call_output"]

    def limit(self, resets_in, weekly=False, windows=True):
        full, other = ("secondary", "primary") if weekly else ("primary", "secondary")

        def reply():
            reset = self.announce_reset(resets_in)
            error = {"type": "usage_limit_reached", "plan_type": "plus", "resets_at": reset}
            headers = _window(full, 100, reset) | _window(other, 40, reset + 3600) if windows else {}
            return json_response(429, {"error": {**error, "message": "Usage limit reached"}}, headers)

        return reply

    def refuse_login(self):
        error = {"type": "invalid_request_error", "code": "invalid_api_key", "message": "Incorrect API key"}
        return lambda: json_response(401, {"error": error})


def _response(item, headers=None):
    response = {"id": f"resp_{uuid.uuid4().hex}"}
    usage = {"input_tokens": 10, "output_tokens": 5, "total_tokens": 15}
    events = [
        {"type": "response.created", "response": response},
        {"type": "response.output_item.done", "item": item},
        {"type": "response.completed", "response": {**response, "usage": usage}},
    ]
    return event_stream(events, headers)


def _window(name, used_percent, reset):
    return {
        f"x-codex-{name}-used-percent": used_percent,
        f"x-codex-{name}-window-minutes": WINDOW_MINUTES[name],
        f"x-codex-{name}-reset-at": reset,
    }
