"""Anthropic's Messages API, as Claude Code sees it on a subscription."""

import json
import time
import uuid

from tests.real_agents.mocks.server import MockModel, event_stream, json_response

UNIFIED = "anthropic-ratelimit-unified"


class Claude(MockModel):
    def connect(self, home):
        """Point the CLI at this server, and return its part of the agent's configuration."""
        self.sessions = home / ".claude" / "projects"
        return {
            "env": {
                "ANTHROPIC_BASE_URL": self.url,
                "CLAUDE_CODE_OAUTH_TOKEN": "dummy",
                "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
                "DISABLE_TELEMETRY": "1",
                "DISABLE_AUTOUPDATER": "1",
            }
        }

    def say(self, text, used_percent=None):
        block, delta = {"type": "text", "text": ""}, {"type": "text_delta", "text": text}
        return lambda: _message(block, delta, "end_turn", _usage_headers(used_percent))

    def call(self, tool, arguments, used_percent=None):
        block = {"type": "tool_use", "id": f"toolu_{uuid.uuid4().hex}", "name": tool, "input": {}}
        delta = {"type": "input_json_delta", "partial_json": json.dumps(arguments)}
        return lambda: _message(block, delta, "tool_use", _usage_headers(used_percent))

    def write(self, path, content):
        return self.call("Write", {"file_path": path, "content": f"{content}\n"})

    def run(self, command, **options):
        return self.call("Bash", {"command": command, **options})

    def conclude(self, verdict, **options):
        return self.call("StructuredOutput", verdict, **options)

    def results(self):
        contents = (message["content"] for message in self.requests[-1]["messages"])
        blocks = (block for content in contents if isinstance(content, list) for block in content)
        return [str(block["content"]) for block in blocks if block["type"] == "tool_result"]

    def limit(self, resets_in):
        def reply():
            headers = {
                f"{UNIFIED}-status": "rejected",
                f"{UNIFIED}-reset": self.announce_reset(resets_in),
                f"{UNIFIED}-representative-claim": "five_hour",
            }
            return _error(429, "rate_limit_error", "This request would exceed your rate limit.", headers)

        return reply

    def refuse_login(self):
        return lambda: _error(401, "authentication_error", "Invalid bearer token")


def _message(block, delta, stop_reason, headers=None):
    usage = {"input_tokens": 10, "output_tokens": 5}
    message = {"id": f"msg_{uuid.uuid4().hex}", "type": "message", "role": "assistant", "model": "mock"}
    events = [
        {"type": "message_start", "message": {**message, "content": [], "usage": usage}},
        {"type": "content_block_start", "index": 0, "content_block": block},
        {"type": "content_block_delta", "index": 0, "delta": delta},
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": {"stop_reason": stop_reason}, "usage": usage},
        {"type": "message_stop"},
    ]
    return event_stream(events, headers)


def _usage_headers(used_percent):
    if used_percent is None:
        return {}
    reset = int(time.time()) + 3600
    return {
        f"{UNIFIED}-status": "allowed",
        f"{UNIFIED}-reset": reset,
        f"{UNIFIED}-representative-claim": "five_hour",
        f"{UNIFIED}-5h-utilization": used_percent / 100,
        f"{UNIFIED}-5h-reset": reset,
    }


def _error(status, kind, message, headers=None):
    return json_response(status, {"type": "error", "error": {"type": kind, "message": message}}, headers)
