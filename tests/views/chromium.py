"""Headless Chromium, driven over the DevTools protocol on a pair of pipes."""

import json
import os
import select
import shutil
import subprocess
from itertools import count

from tests.repo import wait_until

_FLAGS = [
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--remote-debugging-pipe",
]
# Chromium takes commands on descriptor 3, and answers on 4.
_ON_PIPES = 'exec "$@" 3<&0 4>&1 </dev/null >/dev/null'


class Chromium:
    """One tab. `events` is what the browser has reported since the page was opened."""

    def __init__(self, profile):
        program = next(
            filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None
        )
        assert program, "The browser tests need chromium on PATH."
        as_root = ["--no-sandbox"] if os.geteuid() == 0 else []
        self._process = subprocess.Popen(
            ["sh", "-c", _ON_PIPES, "sh", program, *_FLAGS, *as_root, f"--user-data-dir={profile}"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            bufsize=0,
        )
        self._ids, self._unread, self._session, self.events = count(1), b"", {}, []
        tab = self.call("Target.createTarget", url="about:blank")
        self._session = self.call("Target.attachToTarget", flatten=True, **tab)
        self.call("Log.enable")
        self.call("Network.enable")

    def close(self):
        self._process.terminate()
        with self._process:
            pass

    def call(self, method, **params):
        request = {"id": next(self._ids), "method": method, "params": params} | self._session
        self._process.stdin.write(json.dumps(request).encode() + b"\0")
        while (message := self._receive()).get("id") != request["id"]:
            self.events.append(message)
        assert "error" not in message, message
        return message["result"]

    def _receive(self):
        while b"\0" not in self._unread:
            assert select.select([self._process.stdout], [], [], 60)[0], "Chromium does not answer."
            block = self._process.stdout.read(1 << 16)
            assert block, "Chromium has exited."
            self._unread += block
        message, _, self._unread = self._unread.partition(b"\0")
        return json.loads(message)

    def open(self, path, *, scheme="light", width=1200, height=900):
        self.call("Emulation.setEmulatedMedia", features=[{"name": "prefers-color-scheme", "value": scheme}])
        self.call(
            "Emulation.setDeviceMetricsOverride",
            width=width,
            height=height,
            deviceScaleFactor=1,
            mobile=False,
        )
        self.events.clear()
        self.call("Page.navigate", url=path.as_uri())
        wait_until(lambda: self.evaluate("document.readyState + location.href") == f"complete{path.as_uri()}")

    def evaluate(self, expression):
        answer = self.call("Runtime.evaluate", expression=expression, returnByValue=True)
        assert "exceptionDetails" not in answer, answer
        return answer["result"].get("value")

    def each(self, selector, expression):
        """The expression's value for each element that matches, which it knows as `it`."""
        return self.evaluate(
            f"[...document.querySelectorAll({json.dumps(selector)})].map(it => {expression})"
        )

    def boxes(self, selector):
        return self.each(selector, "it.getBoundingClientRect().toJSON()")

    def click(self, selector):
        box = self.boxes(selector)[0]
        where = {"x": box["x"] + box["width"] / 2, "y": box["y"] + box["height"] / 2}
        for kind in ("mousePressed", "mouseReleased"):
            self.call("Input.dispatchMouseEvent", type=kind, button="left", clickCount=1, **where)
