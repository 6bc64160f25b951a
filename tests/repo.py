"""A real git repository with shell scripts for agents, to drive through the command line or the library."""

import json
import shlex
import subprocess
import sys
import time
from pathlib import Path

import tomli_w
from freezegun import freeze_time

from specdojo import Project

WRITE = 'echo "$SPECDOJO_TASK by $AGENT" >> "$SPECDOJO_TASK.txt"'

LANDED = "finished", "verified", "completed"

# What each agent does before its own script. $TOP is the folder above the repository.
_PRELUDE = """\
cat > "$TOP/prompts/$SPECDOJO_TASK.$SPECDOJO_ATTEMPT"
printf '%s\\t%s\\n' "$AGENT" "$SPECDOJO_TASK" >> "$TOP/launches"
first() { [ "$SPECDOJO_ATTEMPT" = 1 ]; }
fail() { echo "$1" >&2; exit 1; }
limit() { fail "429 Too Many Requests; retry-after: $1"; }
past_limit() { fail "Claude AI usage limit reached|$(($(date +%s) - 5))"; }
verdict() { printf '{"status": "%s", "summary": "%s", "subject": "%s"}' "$@" > "$SPECDOJO_RESULT"; }
hang() { echo $$ > "$TOP/pid.new"; mv "$TOP/pid.new" "$TOP/pid"; until [ -e "$TOP/go" ]; do sleep 0.02; done; }
"""


def claude_says(status="done", summary="Done.", **more):
    """A shell command that prints how a run of Claude Code ends: with that verdict, or with none."""
    verdict = {"structured_output": {"status": status, "summary": summary}} if status else {}
    result = {"type": "result", "subtype": "success", "is_error": False, "result": summary}
    return f"printf '%s\\n' {shlex.quote(json.dumps(result | verdict | more))}"


def wait_until(condition, seconds=30):
    """Returns the condition's first true value."""
    for _ in range(seconds * 50):
        if value := condition():
            return value
        time.sleep(0.02)
    raise AssertionError("the condition never came true")


class Repo:
    def __init__(self, top: Path, name="repo"):
        self.top = top
        self.path = top / name
        # Most tests are not about the review, and look for their work on the base.
        self.config = {"base": "main", "land": "merge", "agents": {}}
        self.processes = []
        self.path.mkdir()
        (top / "prompts").mkdir()
        (top / "launches").touch()
        self.git("init", "-q", "-b", "main")
        self.git("config", "user.name", "Test")
        self.git("config", "user.email", "test@example.invalid")
        self.commit({"README.md": "start\n"})
        self.configure()
        self.project = Project(self.path)

    @property
    def state(self):
        return self.path / ".git" / "specdojo"

    @property
    def log(self):
        return self.state / "events.jsonl"

    def worktree(self, task):
        return Path(self.project.task(task).worktree)

    def git(self, *args, cwd=None, check=True):
        done = subprocess.run(["git", *args], cwd=cwd or self.path, capture_output=True, text=True)
        assert not (check and done.returncode), done.stderr
        return done.stdout.strip()

    def commit(self, files, message="A person's commit"):
        for name, text in files.items():
            (self.path / name).parent.mkdir(parents=True, exist_ok=True)
            (self.path / name).write_text(text)
        self.git("add", "--", *files)
        self.git("commit", "-qm", message)

    def landed(self, name, branch="main"):
        return self.git("show", f"{branch}:{name}")

    def configure(self, **settings):
        self.config |= settings
        (self.path / ".specdojo").mkdir(exist_ok=True)
        (self.path / ".specdojo" / "config.toml").write_text(tomli_w.dumps(self.config))

    def agent(self, name="a", script=WRITE, **settings):
        """Adds or replaces a custom agent, by default on an account of its own."""
        file = self.top / f"{name}.sh"
        file.write_text(f"AGENT={name}; TOP='{self.top}'\n{_PRELUDE}{script}\n")
        self.config["agents"][name] = {
            "provider": "custom",
            "command": ["sh", str(file)],
            "account": name,
        } | settings
        self.configure()

    def add(self, *tasks, **spec):
        for task in tasks:
            self.project.add(task, f"Do {task}", **spec)

    def launches(self):
        """(agent, task) for each launch so far."""
        return [tuple(line.split("\t")) for line in (self.top / "launches").read_text().splitlines()]

    def prompt(self, task, attempt):
        return (self.top / "prompts" / f"{task}.{attempt}").read_text()

    def states(self):
        return {task.id: task.state for task in self.project.status()}

    def types(self, task):
        return [event.type for event in self.project.history(task)]

    def when_due(self, task):
        """One cycle, at the moment for which the task is deferred."""
        with freeze_time(self.project.task(task).due_at, tick=True):
            return self.project.cycle()

    def hanging_agent(self):
        """Waits for an agent to call `hang`, and returns its pid."""
        file = self.top / "pid"
        pid = int(wait_until(lambda: file.exists() and file.read_text()))
        file.unlink()
        return pid

    def let_go(self):
        (self.top / "go").touch()

    def start(self, *args, cwd=None, **options):
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        command = [sys.executable, "-m", "specdojo", *args]
        self.processes.append(subprocess.Popen(command, cwd=cwd or self.path, text=True, **pipes | options))
        return self.processes[-1]

    def cli(self, *args, code=0, **options):
        """Runs the command, checks its exit status, and returns all that it printed."""
        process = self.start(*args, **options)
        out, err = process.communicate(timeout=120)
        assert "Traceback" not in err, err
        assert process.returncode == code, out + err
        return out + err

    def json(self, *args):
        out, err = self.start(*args, "--json").communicate(timeout=120)
        assert out, err
        return json.loads(out)

    def close(self):
        self.let_go()
        for process in self.processes:
            process.kill()
            with process:  # closes its pipes and waits
                pass
        self.project.close()
