"""What a task's one commit holds, and when there can be none."""

import os
import sys

import pytest

from tests.checkout.steps import COMMIT, change, is_stored, result, sh, work

MARKERS = "<<<<<<< ours\n1\n=======\n2\n>>>>>>> theirs\n"


def test_the_subject_is_one_printable_line_and_the_trailer_names_the_task(repo):
    repo.agent()
    repo.project.add("titled", "Anything", title="#12 fix:\x1b[31m caf\u00e9\tmenu")
    repo.project.add("with space", "\n\nFirst line\nSecond line")
    repo.project.add("long", "Anything", title="word " * 60)
    repo.project.cycle()
    messages = {x.id: repo.git("log", "-1", "--format=%B", x.commit) for x in repo.project.review()}
    assert messages["titled"] == "#12 fix: caf\u00e9 menu\n\nSpecdojo-Task: titled"
    assert messages["with space"] == "First line\n\nSpecdojo-Task: with space"
    assert len(messages["long"].partition("\n")[0]) <= 100


def test_files_of_any_name_are_added_changed_and_deleted(repo):
    names = ["-n", ":(top)x", "*", "a b", "new\nline", 'quo"te', "back\\slash", "日本語", "HEAD", "[x]/y"]
    if sys.platform == "linux":
        names.append(os.fsdecode(b"latin-\xe9"))
    for name in names:
        (file := repo.top / "files" / name).parent.mkdir(exist_ok=True)
        file.write_text("1")
    scripts = 'cp -R "$TOP/files/." .', "find . -name .git -prune -o -type f -exec cp /dev/null {} ';'"
    for task, script, content in zip("tu", scripts, ("1", ""), strict=True):
        work(repo, script, task)
        assert len(repo.json("review")["tasks"][0]["files"]) >= len(names)
        repo.cli("review", "accept", task)
        assert {(repo.path / name).read_text() for name in names} == {content}
    work(repo, "git rm -qr .", "v")
    repo.project.accept("v")
    assert {file.name for file in repo.path.iterdir()} == {".git", ".specdojo"}


def test_modes_links_and_swaps_of_file_and_folder_land_as_they_are(repo):
    repo.commit(dict.fromkeys(["run", "was-file", "was-folder/x", "to-link/x", "real/x", "plain"], "1\n"))
    sh(repo.path, "ln -s real was-link; git add was-link; git commit -qm link")
    script = f"""chmod +x run; rm -r was-file was-folder to-link was-link plain
        mkdir was-file was-link; echo 2 | tee was-file/x was-link/x was-folder
        ln -s real to-link; ln -s nowhere plain; {COMMIT}; git ls-tree -r HEAD > "$TOP/expected"
        git reset -q HEAD~"""
    work(repo, script)
    repo.project.accept("t")
    assert repo.git("ls-tree", "-r", "main") == (repo.top / "expected").read_text().strip()
    assert repo.git("status", "--porcelain", "-uno") == ""


def test_an_ignored_file_lands_only_if_the_agent_adds_it_by_force(repo):
    repo.commit({".gitignore": "*.log\n"})
    assert change(repo, "echo 1 > run.log; echo 1 > sample.log; git add -f sample.log") == ["sample.log"]


def test_a_file_that_the_agent_stops_tracking_and_ignores_leaves_the_project(repo):
    repo.commit({"build/out": "1\n", "kept": "1\n"})
    assert change(repo, "git rm -qr --cached build kept; echo build/ > .gitignore") == [
        ".gitignore",
        "build/out",
    ]


@pytest.mark.parametrize("script", ["true", f"echo 1 > new; {COMMIT}; rm new; touch README.md; mkdir empty"])
def test_a_task_that_changed_nothing_is_blocked(repo, script):
    assert work(repo, script).cause == "no_change"


def test_a_task_that_may_change_nothing_comes_to_review_without_a_commit(repo):
    assert change(repo, "true", allow_empty=True) == []
    assert result(repo).commit is None


def test_files_that_changed_in_the_persons_checkout_instead_are_named(repo):
    (repo.path / "from-before").write_text("1")
    task = work(repo, 'sleep 0.05; echo 1 > "$TOP/repo/misplaced"')
    assert task.cause == "no_change"
    assert "misplaced" in task.reason
    assert "from-before" not in task.reason


@pytest.mark.parametrize(
    "script", ["mkdir .SpecDojo; echo 1 > .SpecDojo/config.toml", "ln -s docs .specdojo"]
)
def test_a_change_to_the_configuration_is_blocked_until_the_person_takes_it(repo, script):
    task = work(repo, f"echo 1 > new; {script}")
    assert task.cause == "protected"
    assert "refs/specdojo/tasks/t" in task.reason
    assert repo.landed("new", "refs/specdojo/tasks/t") == "1"


def test_a_nested_repository_blocks_the_task_and_is_kept(repo):
    task = work(repo, "git init -q app; echo 1 > app/main")
    assert task.cause == "submodule"
    sh(repo.worktree("t"), "rm -rf app/.git")
    repo.project.unblock("t")
    repo.project.cycle()
    assert result(repo).files == ["app/main"]


def test_conflict_markers_block_a_task_unless_a_person_lets_them_in(repo):
    repo.configure(repair_rounds=0)
    assert work(repo, f"printf '{MARKERS}' > guide.md").cause == "conflict"
    repo.project.include("t", "guide.md")
    assert result(repo).files == ["guide.md"]


def test_a_file_that_git_moved_aside_for_a_folder_does_not_land_under_that_name(repo):
    work(repo, "case $SPECDOJO_ATTEMPT in 1) echo mine > docs;; 3) mv docs~* docs/mine;; esac")
    repo.commit({"docs/theirs": "1\n"})
    repo.project.cycle()
    assert result(repo).files == ["docs/mine"]


def test_markers_that_the_project_has_already_may_be_kept_and_moved(repo):
    repo.commit({"a.md": MARKERS, "b.md": MARKERS})
    assert change(repo, "echo more >> a.md; mv b.md c.md") == ["a.md", "b.md", "c.md"]


def test_work_that_was_completed_by_force_does_not_land_when_the_task_is_reopened(repo):
    work(repo, "if first; then echo abandoned > old; fail stuck; fi; echo 1 > new")
    repo.project.complete("t", force=True)
    repo.project.reopen("t")
    repo.project.cycle()
    assert result(repo).files == ["new"]
    assert is_stored(repo, "abandoned")
