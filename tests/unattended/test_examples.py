"""Follows each example's README, with stand-ins for the agents and for whatever would use the network."""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.repo import wait_until

EXAMPLES = Path(__file__).parents[2] / "examples"
EDIT = 'echo "$(basename "$0")" >> "$SPECDOJO_TASK.txt"'
CLAUDE_DONE = """echo '{"type":"result","subtype":"success","is_error":false,"result":"Done"}'"""
CLAUDE_LIMITED = (
    """echo '{"type":"result","is_error":true,"result":"Session limit reached · resets 3am (UTC)"}'; exit 1"""
)
CODEX_DONE = """echo '{"type":"turn.completed"}'"""
NASTY = """say "hi" \\n <!channel> & $(id) 日本語"""


@pytest.fixture(autouse=True)
def stand_ins(programs):
    programs.add("specdojo", f'exec "{sys.executable}" -m specdojo "$@"')
    programs.add("claude", f"{EDIT}; {CLAUDE_DONE}")
    programs.add("codex", f"{EDIT}; {CODEX_DONE}")
    for name in ("npm", "curl", "notify-send", "osascript"):
        programs.add(name)


def follow(repo, example, step):
    """Runs one block of commands from the README."""
    folder = EXAMPLES / example
    block = re.findall(r"```sh\n(.*?)```", (folder / "README.md").read_text(), re.DOTALL)[step]
    environment = os.environ | {"EXAMPLE": str(folder)}
    done = subprocess.run(
        ["sh", "-ec", block], cwd=repo.path, env=environment, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def keep_secret(name, text):
    file = Path.home() / ".config" / name
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(f"{text}\n")


def test_overnight_waits_for_the_night_and_hands_over_to_codex(repo, programs, wall):
    checkup = """case "$*" in --version) echo 99.0.0; exit;; "auth status"*) echo '{"loggedIn": true}'; exit;; esac"""
    verdict = {"type": "agent_message", "text": '{"status": "done", "summary": "Done."}'}
    ending = json.dumps({"type": "item.completed", "item": verdict}), '{"type": "turn.completed"}'
    programs.add("claude", f"{checkup}; {EDIT}; {CLAUDE_LIMITED}")
    programs.add(
        "codex", f'{checkup}; [ "$1" = exec ] || exit 0; {EDIT}; printf "%s\\n" {shlex.join(ending)}'
    )
    follow(repo, "overnight", 0)
    wall.set("2031-01-06T12:00Z")
    wall.stamp(repo.path / ".specdojo/config.toml")
    assert repo.project.run_routines().started == []
    wall.set("2031-01-06T23:00Z")
    for _ in range(3):
        repo.project.run_routines()
        wall.advance(minutes=5)
    assert set(repo.states().values()) == {"review"}
    assert repo.git("ls-tree", "--name-only", "main") == "README.md"
    assert "+codex" in follow(repo, "overnight", 1)
    assert set(repo.states().values()) == {"done"}
    assert repo.landed("export-api.txt") == "claude\ncodex"
    # Two tasks that run side by side may be verified together.
    assert programs.calls("npm").count(["test"]) in (2, 3)


def test_custom_agent_gets_its_key_and_is_resumed_after_its_own_kind_of_limit(repo, programs):
    keep_secret("my-agent/key", "sesame")
    busy = '[ "$SPECDOJO_ATTEMPT" = 1 ] && { echo "Sorry, all workers are busy" >&2; exit 1; }'
    programs.add("my-agent", f'{busy}; echo "$MY_AGENT_API_KEY $3" > seen.txt')
    follow(repo, "custom-agent", 0)
    task = repo.project.task("typos")
    assert (task.state, task.kind, task.resume_source) == ("deferred", "overloaded", "cooldown_policy")
    repo.project.unblock("typos")
    repo.project.run_routines()
    follow(repo, "custom-agent", 1)
    assert re.match(r"sesame .*Fix the typos", repo.landed("seen.txt"), re.DOTALL)


def send(script, event):
    environment = os.environ | {"SPECDOJO_EVENT": event, "SPECDOJO_MESSAGE": NASTY}
    subprocess.run([EXAMPLES / "notify" / script], env=environment, check=True)


def test_ntfy_hears_of_a_real_run(repo, programs):
    keep_secret("specdojo/ntfy-url", "https://ntfy.invalid/topic")
    shutil.copy(EXAMPLES / "notify/ntfy.sh", repo.path / ".specdojo")
    repo.agent(script="fail nope")
    repo.configure(notify=".specdojo/ntfy.sh")
    repo.add("t")
    repo.project.cycle()
    wait_until(lambda: len(programs.calls("curl")) == 2)
    expected = ["Priority: high", "--data-raw", "repo: t is blocked and needs you: nope"]
    assert programs.calls("curl")[0][-4:] == [*expected, "https://ntfy.invalid/topic"]


@pytest.mark.parametrize(
    ("event", "priority", "slack"), [("stalled", "high", True), ("review", "low", False)]
)
def test_a_stall_is_urgent_and_a_task_to_review_is_not(programs, event, priority, slack):
    keep_secret("specdojo/ntfy-url", "https://ntfy.invalid/topic")
    keep_secret("specdojo/slack-url", "https://slack.invalid/hook")
    send("ntfy.sh", event)
    send("slack.sh", event)
    ntfy, *others = programs.calls("curl")
    assert f"Priority: {priority}" in ntfy
    assert bool(others) is slack


def test_slack_gets_valid_json_that_alerts_nobody(programs):
    keep_secret("specdojo/slack-url", "https://slack.invalid/hook")
    send("slack.sh", "resumed")
    send("slack.sh", "blocked")
    ((*_, body, url),) = programs.calls("curl")
    assert json.loads(body) == {"text": """say "hi" \\n &lt;!channel&gt; &amp; $(id) 日本語"""}
    assert url == "https://slack.invalid/hook"


@pytest.mark.parametrize(("system", "command"), [("Linux", "notify-send"), ("Darwin", "osascript")])
def test_the_desktop_gets_the_message_as_one_argument(programs, system, command):
    programs.add("uname", f"echo {system}")
    send("desktop.sh", "done")
    assert programs.calls(command)[0][-1] == NASTY
