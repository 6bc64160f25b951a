import os
import re
import shlex
import signal
import subprocess
import sys
from datetime import timedelta

import pytest
from click import unstyle
from rich.cells import cell_len

from specdojo.store import projection
from specdojo.system import clock
from specdojo.views import live, terminal
from specdojo.views.overview import overview
from tests.repo import WRITE, wait_until
from tests.views.screen import CLAUDE_EDITS, HOSTILE, Screen, says

LONG_ID = "a-task-with-an-id-so-long-that-it-can-not-fit-on-a-line-of-eighty-columns-beside-anything"


def shown(repo, width=None):
    return unstyle("\n".join(terminal.lines(overview(repo.project.workspace, None), width)))


def section(repo, heading):
    return next((part for part in shown(repo).split("\n\n") if part.startswith(heading)), "")


def command(repo, purpose):
    return shlex.split(re.search(rf"^ +{purpose}: +(.*)", shown(repo), re.MULTILINE)[1])


def stop(repo, task, **how):
    repo.add(task)
    repo.project.claim(task)
    repo.project.block(task, **how)


def in_hours(hours):
    return clock.now() + timedelta(hours=hours)


def test_an_empty_project_says_how_to_add_a_task(repo):
    assert "specdojo task add" in shown(repo)


def test_sections_come_most_urgent_first(repo):
    repo.agent()
    repo.configure(land="review")
    repo.add("verified")
    repo.project.run()
    repo.configure(verify="false")
    repo.add("unverified")
    repo.project.run()
    repo.add("finished", "mine", "ready")
    repo.add("later", after=["ready"])
    repo.project.claim("finished")
    repo.project.complete("finished")
    repo.project.claim("mine")
    stop(repo, "limited", kind="rate_limit", resume_at=in_hours(1))
    stop(repo, "broken")

    headings = re.findall(r"^(\w[\w ]*) \(\d\)$", shown(repo), re.MULTILINE)

    assert headings == [
        "Needs you",
        "To review",
        "Running",
        "Verifying",
        "Waiting",
        "Next",
        "Later",
        "Finished",
    ]
    assert "Claimed by hand, by tester" in section(repo, "Running")
    assert "After ready." in section(repo, "Later")


def test_the_command_shown_for_a_failure_works_whatever_the_id(repo):
    task = "it's  $odd\N{IDEOGRAPHIC SPACE}名前"
    repo.agent(script="fail 'no database'")
    repo.add(task)
    repo.add("other", after=[task])
    repo.project.run()
    assert "no database" in section(repo, "Needs you")
    assert "It holds up other." in section(repo, "Needs you")

    repo.cli(*command(repo, "retry")[1:])

    assert repo.states()[task] == "deferred"
    assert not section(repo, "Needs you")


def test_a_failed_verify_shows_its_last_words_and_the_worktree(repo):
    repo.agent()
    repo.configure(verify="seq 100; test ! -e t.txt", repair_rounds=0)
    repo.add("t")
    repo.project.run()

    assert re.findall("│ (.*)", shown(repo)) == ["98", "99", "100"]
    assert command(repo, "fix") == ["cd", str(repo.worktree("t"))]
    assert command(repo, "go on") == ["specdojo", "exec", "unblock", "t"]


def test_a_quota_with_a_reset_can_be_scheduled_for_it(repo):
    stop(repo, "t", kind="quota_exhausted", resume_at=in_hours(50))
    assert command(repo, "schedule") == ["specdojo", "exec", "unblock", "t", "--at", "reset"]


@pytest.mark.parametrize("hours", [None, -1])
def test_a_quota_with_no_reset_ahead_is_simply_retried(repo, hours):
    stop(repo, "t", kind="quota_exhausted", resume_at=hours and in_hours(hours))
    assert command(repo, "retry") == ["specdojo", "exec", "unblock", "t"]
    assert "--at" not in shown(repo)


def test_an_account_that_is_held_until_cleared_is_shown_once(repo):
    repo.agent("a", account="team")
    repo.agent("b", account="team")
    stop(repo, "t", kind="quota_exhausted", agent="a")
    repo.add("ready")

    assert re.findall("specdojo agent clear .*", shown(repo)) == ["specdojo agent clear a"]
    assert "Waiting for a (quota_exhausted until cleared)" in section(repo, "Next")


def test_a_task_for_a_person_needs_them_only_once_it_is_ready(repo):
    repo.add("sign", human=True)
    repo.add("publish", human=True, after=["sign"])

    assert command(repo, "take") == ["specdojo", "exec", "claim", "sign"]
    assert "publish" not in section(repo, "Needs you")
    assert section(repo, "Later (1)")
    assert not section(repo, "Next")


def test_a_cancelled_task_needs_a_person_only_while_others_wait_for_it(repo):
    repo.add("base")
    repo.add("stuck", after=["base"])
    repo.project.cancel("base")
    assert "stuck can never start" in section(repo, "Needs you")
    assert command(repo, "reopen") == ["specdojo", "exec", "reopen", "base"]

    repo.project.cancel("stuck")

    assert not section(repo, "Needs you")


def test_work_that_a_dirty_checkout_keeps_out_needs_a_person(repo):
    repo.agent(script="echo agent > README.md")
    (repo.path / "README.md").write_text("mine")
    repo.add("t")
    repo.project.run()

    assert "README.md; commit, stash or move them" in section(repo, "Needs you")
    assert re.search(r"held +accept +holds up 1 finished task", section(repo, "Needs you"))
    assert not section(repo, "Waiting")


def test_work_in_review_is_listed_with_what_was_left_out_and_the_command_shown_lands_it(repo):
    repo.agent(script=f"{WRITE}; echo KEY=1 > .env")
    repo.configure(land="review")
    repo.add("t")
    repo.project.run()

    assert shown(repo).startswith("repo: 1 to review\n")
    assert re.search(r"review +t +Do t +a, .* ago\n +Left out: .env.", section(repo, "To review (1)"))
    assert not section(repo, "Needs you")

    repo.cli(*re.findall("`specdojo (.*?)`", section(repo, "To review"))[-1].split())

    assert repo.states() == {"t": "done"}
    assert not section(repo, "To review")


def test_a_verify_that_fails_by_itself_needs_a_person_and_blocks_no_task(repo):
    repo.agent()
    repo.configure(verify="seq 100; false")
    repo.add("one", "two")
    repo.project.cycle()

    stall = section(repo, "Needs you (1)")

    assert re.search(r"held +verify +holds up 2 finished tasks\n +it fails without any task's change", stall)
    assert re.findall("│ (.*)", stall) == ["98", "99", "100"]
    assert "It is tried again" in stall
    assert "\n100\n" in repo.cli(*command(repo, "look")[1:])
    assert re.findall(r"verifying +(\w+)", section(repo, "Verifying (2)")) == ["one", "two"]
    assert "held" in repo.cli("exec", "status", "--state", "verifying")
    assert "held" not in repo.cli("exec", "status", "--state", "done")
    assert repo.project.task("one").waiting_for.startswith("verify to work")

    repo.project.reject("one", "two")

    assert not section(repo, "Needs you")


def test_a_change_that_waits_for_another_says_for_which(repo):
    repo.agent()
    repo.configure(land="review")
    repo.add("lower")
    repo.add("upper", after=["lower"])
    repo.project.cycle()
    repo.project.release("lower")

    assert section(repo, "Verifying").endswith("Waits for lower to be back in review.")
    assert "Nothing is verifying" not in shown(repo)


def test_a_configuration_that_is_not_in_force_is_warned_of_with_the_way_out(repo):
    file = ".specdojo/config.toml"
    repo.commit({file: (repo.path / file).read_text()})
    assert "stays in force" not in shown(repo)
    repo.git("switch", "-qc", "contributor")
    repo.commit({file: 'verify = "make"\n'})
    assert re.search(
        r"stays in force.* another version of it than main .*`specdojo config adopt`", shown(repo)
    )

    repo.cli("config", "adopt")
    assert "stays in force" not in " ".join(repo.cli("exec", "status").split())

    (repo.path / file).unlink()
    assert re.search(r"stays in force.*: it is gone\.$", shown(repo))


def test_deferred_tasks_come_soonest_first_with_a_warning_if_nothing_will_resume_them(repo):
    repo.agent()
    stop(repo, "second", kind="session_limit", resume_at=in_hours(3), agent="a")
    stop(repo, "first", kind="rate_limit", resume_at=in_hours(1), msg="slow down")

    waiting = section(repo, "Waiting")

    assert re.findall(r"^  \w+ +(\w+)", waiting, re.MULTILINE) == ["first", "second", "a"]
    assert re.search(r"in 59 min\n +Due at .* but waits for a \(session_limit .*\n +│ slow down", waiting)
    assert re.search(r"in 2 h 59 min\n +Resumes at ", waiting)
    assert "nothing will resume them" in shown(repo)


def test_tasks_with_no_enabled_agent_are_warned_of(repo):
    repo.agent("a")
    repo.agent("b", enabled=False)
    repo.add("t", agents=["b"])
    assert re.search("until one of these is enabled in .*: b", shown(repo))


def test_a_run_is_shown_in_words_also_after_its_runner_is_gone(repo):
    noise = '{"type": "user"}\n{"type": "assistant", "mess'
    repo.agent(script=f"{says(CLAUDE_EDITS)}; printf %s {shlex.quote(noise)}; hang; {WRITE}")
    repo.add("t")
    runner = repo.start("exec", "run", "--auto")
    repo.hanging_agent()
    assert section(repo, "Running").endswith("│ Edit src/app.py")

    runner.kill()
    runner.wait()
    assert "Its runner is gone. The agent works on" in section(repo, "Running")

    repo.let_go()
    wait_until(lambda: "the next tick collects it" in section(repo, "Running"))


def test_a_run_says_whom_it_took_over_from_and_what_it_repairs(repo):
    repo.agent("a", "limit 60")
    repo.agent("b", f'{WRITE}; [ "$SPECDOJO_ATTEMPT" = 2 ] || hang')
    (hook := repo.path / ".git/hooks/pre-commit").write_text("#!/bin/sh\nexit 1\n")
    hook.chmod(0o755)
    repo.add("t")
    runner = repo.start("exec", "run", "--auto")
    repo.hanging_agent()

    assert "Took over from a. Repairing: the pre-commit hook refused" in section(repo, "Running")

    repo.let_go()
    runner.wait()


def test_a_run_after_a_failed_verify_says_that_it_repairs_that(repo):
    repo.agent(script=f"{WRITE}; first || hang")
    repo.configure(verify="test ! -e t.txt")
    repo.add("t")
    runner = repo.start("exec", "run", "--auto")
    repo.hanging_agent()

    assert "Repairing: verify failed" in section(repo, "Running")

    repo.let_go()
    runner.wait()


def test_a_verify_in_progress_is_shown_with_its_latest_drawing(repo):
    repo.agent()
    repo.configure(verify=rf"printf '10%%\r60%%'; until [ -e '{repo.top}/go' ]; do sleep 0.02; done")
    repo.add("t")
    runner = repo.start("exec", "run", "--auto")

    wait_until(lambda: re.search(r"Running verify: 60%\n +verifying +t ", section(repo, "Verifying")))
    assert not section(repo, "Running")

    runner.kill()
    runner.wait()
    assert "Nothing is verifying now" in section(repo, "Verifying")


def test_long_sections_are_cut_and_the_command_shown_lists_everything(repo):
    repo.agent()
    repo.add(*(f"t{n}" for n in range(12)))

    brief = repo.cli("exec", "status")
    full = repo.cli(*re.search("and 7 more: specdojo (.*)", brief)[1].split())

    assert re.findall(r"todo +(t\d+)", full) == [task.id for task in repo.project.status()]


def test_json_has_every_task(repo):
    repo.add(*(f"t{n}" for n in range(12)))
    assert len(repo.json("exec", "status")["tasks"]) == 12


def test_japanese_lines_up_within_80_columns(repo):
    for task, title in [("短い", "長い題名、" * 20), ("ascii", "a long title " * 10)]:
        repo.add(task, title=title)
        repo.project.claim(task)
        repo.project.block(task, msg="Error: " + "データベースに接続できません。" * 10)

    lines = shown(repo, 80).splitlines()
    headlines = [line for line in lines if line.startswith("  blocked")]

    assert max(map(cell_len, lines)) == 80
    assert [cell_len(line) for line in headlines] == [80, 80]
    assert len({cell_len(re.split("長い|a long", line)[0]) for line in headlines}) == 1


def test_ids_and_commands_are_never_cut(repo):
    stop(repo, LONG_ID)
    text = shown(repo, 40)
    assert f"blocked   {LONG_ID}\n" in text
    assert f"specdojo exec unblock {LONG_ID}" in text


def test_a_pipe_gets_plain_text_and_loads_no_terminal_library(repo):
    stop(repo, "t", msg=HOSTILE)
    status = [sys.executable, "-X", "importtime", "-m", "specdojo", "exec", "status"]

    done = subprocess.run(status, cwd=repo.path, capture_output=True, text=True, check=True)

    assert "[bold]<b>marked" in done.stdout
    assert "\x1b" not in done.stdout
    assert not re.search(r"rich\.console|jinja2|portalocker|specdojo\.providers", done.stderr)


@pytest.mark.parametrize("no_color", ["", "1"])
def test_a_terminal_gets_colour_unless_it_is_unwanted(repo, no_color):
    stop(repo, "t")
    with Screen(repo, "exec", "status", NO_COLOR=no_color) as screen:
        assert ("\x1b[" in screen.until("unblock t")) == (not no_color)


def test_finished_tasks_are_not_loaded(repo, monkeypatch):
    for task in (f"t{n}" for n in range(10)):
        repo.add(task)
        repo.project.cancel(task)
    decoder, loaded = projection._task_decoder(), []
    monkeypatch.setattr(projection, "_task_decoder", lambda: loaded.append(1) or decoder)

    finished = overview(repo.project.workspace, 3).sections[-1]

    assert (finished.total, len(loaded)) == (10, 3)


def test_watch_shows_changes_and_gives_the_terminal_back_on_ctrl_c(repo):
    repo.add("t")
    with Screen(repo, "exec", "status", "--watch") as screen:
        screen.until("Next")
        stop(repo, "broken", msg=HOSTILE)
        screen.until("[bold]<b>marked")

        screen.process.send_signal(signal.SIGINT)

        assert "\x1b]0;" not in screen.until("\x1b[?1049l")
        assert screen.process.wait() == 0


def test_watch_into_a_pipe_prints_plain_pages(repo):
    watcher = repo.start("exec", "status", "--watch", env=os.environ | {"COLUMNS": "80"})
    assert watcher.stdout.readline() == "repo: no tasks yet\n"


def test_watch_fills_a_small_screen_with_the_most_urgent_and_keeps_every_heading(repo):
    repo.agent()
    repo.add("ready")
    for n in range(8):
        stop(repo, f"t{n}")

    lines = [unstyle(line) for line in live.fitted(overview(repo.project.workspace, 10), 80, 20)]

    assert 17 < len(lines) <= 20
    assert "  and 4 more: specdojo exec status --state blocked" in lines
    assert "Next (1)" in lines
