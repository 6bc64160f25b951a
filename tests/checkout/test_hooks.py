"""The person's commit hooks run on each change."""

import sys

import pytest

from tests.checkout.steps import COMMIT, change, hook, program, result, sh, work


def message(repo):
    return repo.git("log", "-1", "--format=%B", result(repo).commit)


def test_a_hook_sees_the_whole_change_staged_although_the_agent_committed_it(repo):
    hook(repo, f"git diff --cached --name-only > '{repo.top}/staged'")
    work(repo, f"echo 1 > a; {COMMIT}; echo 1 | tee b .env; rm README.md")
    assert (repo.top / "staged").read_text().split() == ["README.md", "a", "b"]


def test_a_refusal_goes_to_the_agent_and_then_blocks_the_task(repo):
    hook(repo, "echo 'line 1 is too long'; exit 1")
    task = work(repo, "echo 1 >> new")
    assert (task.cause, len(repo.launches())) == ("hook", 2)
    assert "line 1 is too long" in task.reason
    assert "line 1 is too long" in repo.prompt("t", 2)


def test_huskys_hooks_run_from_a_folder_that_git_does_not_track(repo):
    repo.commit({".husky/pre-commit": "! git diff --cached | grep -q TODO\n"})
    program(repo.path / ".husky/_/pre-commit", 'sh -e "$(dirname "$(dirname "$0")")/$(basename "$0")"')
    (repo.path / ".husky/_/.gitignore").write_text("*")
    repo.git("config", "core.hooksPath", ".husky/_")
    repo.configure(setup="mkdir .husky/_; echo '*' > .husky/_/.gitignore; git config core.hooksPath .husky/_")
    work(repo, "if first; then echo TODO > new; else echo done > new; fi")
    repo.project.accept("t")
    assert repo.landed("new") == "done"


@pytest.mark.parametrize(
    "install", ["git config core.hooksPath tools", "ln -s ../../tools/pre-commit .git/hooks"]
)
def test_a_tracked_hook_that_goes_by_its_own_path_works_on_the_worktree(repo, install):
    program(repo.path / "tools/pre-commit", 'cd "$(dirname "$(realpath "$0")")/.."; echo tidy > README.md')
    sh(repo.path, f"git add tools; git commit -qm hook; {install}")
    assert change(repo, "echo 1 > new") == ["README.md", "new"]
    assert repo.git("status", "--porcelain", "-uno") == ""


def test_an_agent_that_edits_a_tracked_hook_is_still_held_to_the_persons(repo):
    program(repo.path / "tools/pre-commit", "exit 1")
    sh(repo.path, "git add tools; git commit -qm hook; git config core.hooksPath tools")
    assert work(repo, "echo 'exit 0' > tools/pre-commit").cause == "hook"


@pytest.mark.parametrize("ending", ["exit 1", "git add new", "true"])
def test_what_a_hook_reformats_lands_without_another_run(repo, ending):
    hook(repo, f"touch lint-cache; grep -q tidy new && exit; echo tidy > new; {ending}")
    assert change(repo, "echo messy > new") == ["new"]
    assert (repo.landed("new", "specdojo/review"), len(repo.launches())) == ("tidy", 1)


def test_a_file_that_a_hook_stages_lands_unless_it_is_protected(repo):
    hook(repo, 'mkdir -p "$(cat new)"; echo 1 > "$(cat new)/index"; git add "$(cat new)"')
    assert change(repo, "echo docs > new") == ["docs/index", "new"]
    assert work(repo, "echo .specdojo > new", "u").cause == "protected"


def test_a_hook_that_never_settles_is_given_up(repo):
    repo.configure(repair_rounds=0)
    hook(repo, "echo again >> new; exit 1")
    assert work(repo, "echo 1 > new").cause == "hook"


def test_message_hooks_edit_the_message_in_gits_order(repo):
    hook(repo, 'echo "Prepared: $2" >> "$1"', "prepare-commit-msg")
    hook(repo, 'echo "Change-Id: 1" >> "$1"', "commit-msg")
    work(repo, "echo 1 > new")
    assert message(repo) == "Do t\n\nSpecdojo-Task: t\nPrepared: message\nChange-Id: 1"


def test_the_trailer_outlasts_a_hook_that_writes_its_own_message(repo):
    hook(repo, 'echo "ABC-1 $(head -1 "$1")" > x; mv x "$1"', "commit-msg")
    work(repo, "echo 1 > new")
    assert message(repo) == "ABC-1 Do t\n\nSpecdojo-Task: t"


def test_a_hook_without_a_shebang_runs_and_one_that_is_not_executable_does_not(repo):
    hook(repo, "exit 1", "commit-msg")
    sh(
        repo.path / ".git/hooks",
        "chmod -x commit-msg; echo 'echo tidy > new' > pre-commit; chmod +x pre-commit",
    )
    work(repo, "echo messy > new")
    assert repo.landed("new", "specdojo/review") == "tidy"


def test_a_hook_that_is_only_in_the_settings_runs_if_git_would_run_it(repo):
    repo.git("config", "--global", "hook.tidy.event", "pre-commit")
    repo.git("config", "--global", "hook.tidy.command", "echo tidy > new")
    knows_them = "hook list" in sh(repo.path, "git hook -h 2>&1 || true")
    work(repo, "echo messy > new")
    assert repo.landed("new", "specdojo/review") == ("tidy" if knows_them else "messy")


def test_200_mb_from_a_hook_are_not_held_in_memory(repo):
    repo.configure(repair_rounds=0)
    hook(repo, "head -c 200000000 /dev/zero; echo ' the last words'; exit 1")
    repo.agent()
    repo.add("t")
    traced = "import specdojo, tracemalloc as t; t.start(); specdojo.Project().cycle(); print(t.get_traced_memory()[1])"
    peak = sh(repo.path, f"'{sys.executable}' -c '{traced}'; rm -r .git/specdojo/runs")
    assert int(peak) < 50_000_000
    assert repo.project.task("t").reason.endswith("the last words")
