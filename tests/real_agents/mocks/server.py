"""A scripted model server. Subclasses supply one provider's wire format."""

import json
import math
import threading
import time
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@dataclass(frozen=True)
class Response:
    status: int
    body: str
    headers: dict = field(default_factory=dict)


def json_response(status, body, headers=None):
    return Response(status, json.dumps(body), {"content-type": "application/json", **(headers or {})})


def event_stream(events, headers=None):
    """Server-sent events, each named after its `type` if it has one."""
    body = "".join(
        (f"event: {event['type']}\n" if "type" in event else "") + f"data: {json.dumps(event)}\n\n"
        for event in events
    )
    return Response(200, body, {"content-type": "text/event-stream", **(headers or {})})


class MockModel:
    """Plays a script of replies, and keeps the requests that they answered.

    A reply is a function that returns a `Response`, so that a reset counts from the moment it is sent.
    """

    def __init__(self, listener):
        self.url = "http://{}:{}".format(*listener.getsockname())
        self.requests = []
        self.limited_at = self.reset_at = None
        self._script = []
        self._lock = threading.Lock()
        self._server = _Server(listener, self._answer)

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=[0.05], daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()

    def will(self, *replies):
        """Start a new script and a new record. The last reply repeats, since CLIs retry."""
        with self._lock:
            self._script = list(replies)
            self.requests = []

    def finish(self, summary="Done.", status="done", **options):
        """The reply that ends a run with a verdict."""
        return self.conclude({"status": status, "summary": summary, "subject": None}, **options)

    def conclude(self, verdict, **options):
        return self.say(json.dumps(verdict), **options)

    def first_request(self):
        """The first request since `will`, as text to search."""
        return json.dumps(self.requests[0], ensure_ascii=False)

    def announce_reset(self, after):
        """Note that a limit is sent now, and return the epoch second of its reset."""
        self.limited_at = time.time()
        self.reset_at = math.ceil(self.limited_at + after.total_seconds())
        return self.reset_at

    def _answer(self, request):
        # Titles and summaries are asked for without tools, at moments that vary: they are not in the script.
        if not self.is_agent_turn(request):
            return self.say("A title")()
        with self._lock:
            self.requests.append(request)
            if not self._script:
                return json_response(400, {"error": {"message": "the test expected no request"}})
            return (self._script.pop(0) if len(self._script) > 1 else self._script[0])()

    def is_agent_turn(self, request):
        return bool(request.get("tools"))


class _Server(ThreadingHTTPServer):
    def __init__(self, listener, answer):
        super().__init__(listener.getsockname(), _Handler, bind_and_activate=False)
        self.socket.close()
        self.socket = listener
        self.answer = answer


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["content-length"])))
        response = self.server.answer(request)
        body = response.body.encode()
        self.send_response(response.status)
        for name, value in {**response.headers, "content-length": len(body)}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(body)

    def do_GET(self):
        self.send_error(404)
