"""OpenAI's Chat Completions API, which opencode and Copilot CLI speak to a provider of one's own."""

import json
import uuid

from tests.real_agents.mocks.server import MockModel, event_stream, json_response


class ChatCompletions(MockModel):
    def say(self, text):
        return lambda: _completion({"content": text}, "stop")

    def call(self, tool, **arguments):
        function = {"name": tool, "arguments": json.dumps(arguments)}
        call = {"index": 0, "id": f"call_{uuid.uuid4().hex}", "type": "function", "function": function}
        return lambda: _completion({"tool_calls": [call]}, "tool_calls")

    def run(self, command):
        return self.call("bash", command=command, description="Run a command")

    def results(self):
        return [
            str(message["content"]) for message in self.requests[-1]["messages"] if message["role"] == "tool"
        ]

    def refuse_login(self):
        error = {"code": "invalid_api_key", "message": "Incorrect API key provided"}
        return lambda: json_response(401, {"error": error})


def too_many_requests(headers):
    error = {"type": "tokens", "code": "rate_limit_exceeded", "message": "Rate limit reached"}
    return json_response(429, {"error": error}, headers)


def _completion(delta, finish_reason):
    chunk = {"id": f"chatcmpl-{uuid.uuid4().hex}", "object": "chat.completion.chunk", "model": "mock"}
    usage = {"prompt_tokens": 10, "completion_tokens": 5, "total_tokens": 15}
    return event_stream(
        [
            {**chunk, "choices": [{"index": 0, "delta": {"role": "assistant", **delta}}]},
            {**chunk, "choices": [{"index": 0, "delta": {}, "finish_reason": finish_reason}], "usage": usage},
        ]
    )
