"""An import is all or nothing, can be repeated, and names what is broken."""

import signal
import subprocess
import sys

import pytest

from specdojo import InputError, LogError, RefusedError
from specdojo.store.log import Log
from tests.importer.source import PATHS, limit, member, task

# Kills the import just before the given operation on the given file.
_CRASH = """
import os, signal, sys
from specdojo.cli import main
def hook(event, args):
    if event == sys.argv[1] and any(str(arg).endswith(sys.argv[2]) for arg in args):
        os.kill(os.getpid(), signal.SIGKILL)
sys.addaudithook(hook)
main(["import"])
"""
TRACK, EVENT, ROUTINE = "schedule/sch-track-main.yaml", "execution/exec/events/e.json", "routines/rtn-a.yaml"
RECORD = {"v": 1, "ts": "2026-01-01T00:00:00Z", "type": "block", "task_id": "one", "by": "a", "msg": ""}
RESUME = {"id": "rtn-a", "action": {"kind": "exec-resume"}}


def track(*tasks):
    return {"kind": "track", "track": "main", "tasks": tasks}


def test_a_new_user_is_led_to_the_import_and_told_what_it_did(repo, source):
    source.event("claim", by="\x1b[2Jann")
    source.event("note", "\x1b[31mstray")
    assert "specdojo import" in repo.cli("exec", "status", code=1)
    said = repo.cli("import", str(repo.path / "schedule"), cwd=repo.top)
    assert "1 task: 1 doing" in said
    assert "schedule: stray" in said
    assert "specdojo review accept" in said
    assert repo.json("import")["changed"] is False


def test_a_dry_run_writes_nothing_and_an_import_changes_no_file_of_the_source(source):
    source.defer()
    source.worktree()
    before = source.snapshot()
    rehearsed = source.bring(dry_run=True)
    assert source.snapshot() == before
    assert source.bring().left_out == rehearsed.left_out
    changed = {name for name, content in source.snapshot().items() if before.get(name) != content}
    assert changed == {source.config, source.repo.log, "refs"}


def test_a_repeat_changes_nothing_whatever_has_happened_since(repo, source):
    source.tasks(task("one"), task("two"))
    source.defer()
    source.worktree()
    source.bring()
    repo.project.resume_due()
    source.config.write_text("parallel = 4\n")
    assert source.bring().left_out == []

    source.event("cancel", "two")
    before = source.snapshot()
    again = source.bring()
    assert not again.changed
    assert again.left_out[0].endswith("after the import: two.")
    assert source.snapshot() == before


def test_imports_that_start_together_import_once(repo, source):
    source.defer()
    source.worktree()
    said = sorted(process.communicate()[0] for process in [repo.start("import") for _ in range(2)])
    assert [text.split()[0] for text in said] == ["Imported", "Project"]
    assert repo.types("one") == ["added", "claimed", "blocked"]


@pytest.mark.parametrize(
    ("step", "tasks"), [("open events.batch", {"mine"}), ("os.rename config.toml", {"mine", "one"})]
)
def test_a_repeat_finishes_an_import_that_was_killed(repo, source, step, tasks):
    source.config.write_text("parallel = 3\n")
    repo.add("mine")
    source.defer()
    source.worktree()
    assert (
        subprocess.run([sys.executable, "-c", _CRASH, *step.split()], cwd=repo.path).returncode
        == -signal.SIGKILL
    )
    assert set(repo.states()) == tasks

    source.config.write_text("parallel = 4\n")
    assert source.bring().changed
    config = repo.project.workspace.config
    assert (config.parallel, list(config.agents)) == (4, ["a"])
    assert repo.types("one") == ["added", "claimed", "blocked"]
    assert not [*repo.path.rglob("*.importing")]


def test_a_full_disk_leaves_nothing_behind(repo, source, monkeypatch):
    def full(log, lines):
        raise OSError(28, "No space left on device")

    source.defer()
    source.worktree()
    before = source.snapshot()
    monkeypatch.setattr(Log, "append", full)
    with pytest.raises(LogError, match="No space left"):
        source.bring()
    assert source.snapshot() == before


def test_a_task_of_ours_with_the_same_id_stops_the_import(repo, source):
    repo.add("ONE")
    source.defer()
    source.worktree()
    before = source.snapshot()
    for dry_run in (True, False):
        with pytest.raises(RefusedError, match="already has tasks with the ids one"):
            source.bring(dry_run=dry_run)
    assert source.snapshot() == before


def test_a_branch_of_the_tasks_name_is_neither_overwritten_nor_taken_for_its_work(repo, source):
    source.defer()
    source.worktree()
    repo.git("branch", "exec/one")
    mine = repo.git("rev-parse", "exec/one")
    source.bring()
    repo.project.resume_due()
    assert source.accepted("committed.txt") == "committed"
    assert repo.git("rev-parse", "exec/one") == mine


def test_a_source_that_is_running_tasks_is_not_imported(source):
    source.write("execution/exec/.locks/exec-run.lock/owner.json", {})
    with pytest.raises(RefusedError, match="is running tasks here"):
        source.bring()


def test_each_project_of_a_source_can_be_imported(repo, source):
    projects = {"docs": PATHS, "site": {"base_path": "site", "schedule_path": "s", "execution_path": "x"}}
    source.write(".specdojo/specdojo.config.json", {"current_project": "site", "projects": projects})
    source.write("site/s/deep/sch-a.yml", track(task("page")))
    assert "The other projects: docs" in source.left_out()
    with pytest.raises(InputError, match="Did you mean docs"):
        source.bring(name="doc")
    source.bring(name="docs")
    assert set(repo.states()) == {"page", "one"}


def test_a_repository_with_nothing_to_import_says_so(repo):
    assert "nothing to import" in repo.cli("import", code=1)


BROKEN = [
    (".specdojo/specdojo.config.json", '{"projects":\n{', "line 2, is not valid JSON"),
    (".specdojo/specdojo.config.json", {"projects": {"docs": {}}}, "`schedule_path`"),
    (".specdojo/exec-defaults.yaml", "providers: []", "Expected `object`, got `array` - at `providers`"),
    (TRACK, "kind: track\ntasks:\n\t- id: a", "line 3, is not valid YAML"),
    (TRACK, "kind: track\nkind: track", "duplicate key"),
    (TRACK, "", "missing required field `kind`"),
    (TRACK, "kind: track\nstart_date: 2026-02-30", "is not valid YAML"),
    (TRACK, "kind: track\nstart_date: 1/2/2026", "is not a date"),
    (TRACK, "kind: track\ntrack: t\ntasks: [{local_id: a, phase_suffix: 010}]", 'quotes: "010"'),
    (TRACK, "kind: track\ntasks: &a [*a]", "nested too deeply"),
    (TRACK, track({"name": "nameless"}), "tasks[0]: it needs an `id`"),
    (TRACK, track(task("a/b")), "it has a slash"),
    (TRACK, track(task("a", days="two")), "at `tasks[0].duration_days`"),
    (TRACK, track(task("first"), task("b", "frist")), "Did you mean first?"),
    (TRACK, track(task("a", "b"), task("b", "a")), "wait for each other"),
    ("schedule/sch-strategy-a.yaml", {"kind": "strategy", "phase_sets": {"a": [{}]}}, "field `id`"),
    ("members.yaml", {"members": [member("a"), member("a")]}, "2 members are called a"),
    (EVENT, '{"v": 1, "ts', "is not valid JSON"),
    (EVENT, RECORD | {"type": "finish"}, "'finish' - at `type`"),
    (EVENT, RECORD | {"meta": limit(resume_at="soon")}, "`meta.limit_resume_at`"),
    (ROUTINE, RESUME, "one of `interval` and `trigger`"),
    (ROUTINE, RESUME | {"interval": "often"}, "such as 15m"),
    (ROUTINE, RESUME | {"trigger": {"cron": "61 * * * *", "timezone": "UTC"}}, "bad minute"),
    (ROUTINE, RESUME | {"trigger": {"cron": "1 * * * *", "timezone": "Mars"}}, "'Mars'"),
]


def test_a_broken_file_is_named_with_the_cause(repo, source):
    for name, content, cause in BROKEN:
        path = repo.path / name
        intact = path.read_text() if path.exists() else None
        source.write(name, content)
        with pytest.raises(InputError) as raised:
            source.bring()
        assert str(path) in str(raised.value)
        assert cause in str(raised.value)
        path.unlink() if intact is None else path.write_text(intact)
    assert not source.config.exists()
    assert not repo.log.exists()


def test_a_template_that_cannot_be_filled_in_is_named(source):
    source.defaults(providers={"a": {"command_template": "run {model}"}})
    source.members(member("a", command=None))
    with pytest.raises(InputError, match=r"exec-defaults\.yaml: .* has \{model\}"):
        source.bring()
