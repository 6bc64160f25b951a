"""A scratch repository, worked through the real `specdojo` command inside a sandbox."""

import json
import sysconfig
from datetime import datetime
from pathlib import Path

import tomli_w

SPECDOJO = Path(sysconfig.get_path("scripts")) / "specdojo"

TASK = "greet"
PROMPT = "Write the greeting in two files, and mention the aardvark."


class Project:
    """Starts with one task, `TASK`, and no agent."""

    def __init__(self, sandbox, path):
        self.sandbox = sandbox
        self.path = path
        # The timeout ends a CLI that hangs, so that the test fails on its assertions.
        self._config = {"base": "main", "timeout": "90s", "agents": {}}
        (path / ".specdojo").mkdir(parents=True)
        self.git("init", "--initial-branch=main")
        self.git("config", "user.name", "Test")
        self.git("config", "user.email", "test@example.invalid")
        self.configure()
        self.specdojo("task", "add", TASK, "--prompt", PROMPT)

    def configure(self, **settings):
        self._config |= settings
        (self.path / ".specdojo" / "config.toml").write_text(tomli_w.dumps(self._config))
        self.git("add", ".specdojo")
        self.git("commit", "--message=Configure specdojo")

    def program(self, name, script):
        """Put a program on the PATH of specdojo and its agents."""
        file = Path(self.sandbox.env["PATH"], name)
        file.unlink(missing_ok=True)  # it may be a link to the machine's
        file.write_text(f"#!/bin/sh\n{script}\n")
        file.chmod(0o755)

    def review(self):
        [result] = json.loads(self.specdojo("review", "--json"))["tasks"]
        return result

    def add_agent(self, name, **settings):
        self.configure(agents={**self._config["agents"], name: settings})

    def change_agent(self, name, **settings):
        self.add_agent(name, **self._config["agents"][name] | settings)

    def specdojo(self, *args, status=0):
        """Return the output of a command that must exit with `status`."""
        result = self.sandbox.run(SPECDOJO, *args, cwd=self.path)
        print(f"$ specdojo {' '.join(args)}\n{result.stdout}{result.stderr}")  # shown if the test fails
        if result.returncode != status or "Traceback" in result.stderr:
            raise AssertionError(f"specdojo {' '.join(args)} exited {result.returncode}\n{result.stderr}")
        return result.stdout

    def git(self, *args):
        result = self.sandbox.run("git", *args, cwd=self.path)
        assert result.returncode == 0, result.stderr
        return result.stdout

    def resume_now(self):
        """Resume without waiting for the reset."""
        self.specdojo("exec", "unblock", TASK)
        self.specdojo("exec", "resume", "--due")

    def task(self, name=TASK):
        tasks = json.loads(self.specdojo("exec", "status", "--json"))["tasks"]
        [task] = (task for task in tasks if task["id"] == name)
        return task

    def history(self):
        return json.loads(self.specdojo("exec", "history", TASK, "--json"))["events"]

    def landed(self):
        """What is on the base branch once all that is in review has been accepted, as file names and contents."""
        self.specdojo("review", "accept", "--all")
        names = self.git("ls-tree", "-r", "--name-only", "main").splitlines()
        names.remove(".specdojo/config.toml")
        return {name: self.git("show", f"main:{name}").strip() for name in names}


def epoch(timestamp):
    return datetime.fromisoformat(timestamp).timestamp()
