"""Git as people really have it."""

import os
import shutil

import pytest

from specdojo import Project, RefusedError
from tests.repo import WRITE, Repo


def defer_with_work(repo, script=WRITE):
    repo.agent(script=f"first && {{ {script}; limit 3600; }}; {WRITE}")
    repo.add("one")
    repo.project.run()
    repo.project.unblock("one")


def test_a_persons_staged_and_unstaged_changes_stay_as_they_are(repo):
    repo.git("config", "merge.autoStash", "true")
    (repo.path / "staged").write_text("staged")
    repo.git("add", "staged")
    (repo.path / "README.md").write_text("edited")
    before = repo.git("status", "--short")
    repo.agent(script=f"{WRITE}; mkdir unplanned; touch unplanned/file")
    repo.add("one")
    repo.project.run()
    assert repo.git("status", "--short") == before
    assert repo.git("show", "--name-only", "--format=").split() == ["one.txt", "unplanned/file"]


@pytest.mark.parametrize("how", ["edited", "staged", "untracked", "ignored"])
def test_on_an_overlap_the_task_waits_and_lands_on_a_later_tick(repo, how):
    name = "README.md" if how in ("edited", "staged") else "new"
    repo.agent(script=f"echo agent > {name}; git add -f {name}")
    repo.add("one")
    (repo.path / name).write_text("mine")
    if how == "staged":
        repo.git("add", name)
    if how == "ignored":
        (repo.path / ".git" / "info" / "exclude").write_text("new\n")
    assert not repo.project.cycle().failed
    assert (repo.path / name).read_text() == "mine"
    assert f"overlap this work: {name}" in repo.project.task("one").reason
    assert not repo.project.cycle().events, "waiting must not grow the log"

    repo.git("stash", "--all", "--", name)
    repo.project.resume_due()
    assert (repo.landed(name), len(repo.launches())) == ("agent", 1)


@pytest.mark.parametrize(
    ("mine", "work", "flag"),
    [
        ("notes", "notes/a", None),
        ("notes/a", "notes", None),
        ("ignored", "ignored/a", None),
        ("notes/ignored", "notes", None),
        ("README.md", "README.md", "--skip-worktree"),
        ("README.md", "README.md", "--assume-unchanged"),
    ],
)
def test_an_overlap_that_git_status_does_not_spell_out_is_waited_for_too(repo, mine, work, flag):
    repo.agent(script=f'mkdir -p "$(dirname {work})"; echo agent > {work}; git add -f {work}')
    repo.add("one")
    (repo.path / ".git" / "info" / "exclude").write_text("ignored\n")
    if flag:
        repo.git("update-index", flag, mine)
    (repo.path / mine).parent.mkdir(exist_ok=True)
    (repo.path / mine).write_text("mine")
    repo.project.cycle()
    assert not repo.project.resume_due().events
    assert f"overlap this work: {work}" in repo.project.task("one").reason
    assert (repo.states(), (repo.path / mine).read_text()) == ({"one": "review"}, "mine")

    if flag:
        repo.git("update-index", flag.replace("--", "--no-"), mine)
    repo.git("stash", "--all", "--", mine)
    repo.project.resume_due()
    assert repo.landed(work) == "agent"


def test_a_command_in_a_folder_that_is_gone_says_so(repo):
    (gone := repo.path / "gone").mkdir()
    assert "working directory is gone" in repo.cli("exec", "status", code=1, cwd=gone, preexec_fn=gone.rmdir)


def test_nothing_lands_on_a_base_in_mid_rebase(repo):
    repo.commit({"second": ""})
    repo.git("rebase", "--exec=false", "HEAD~", check=False)
    repo.agent()
    repo.add("one")
    repo.project.run()
    assert "being rebased" in repo.project.task("one").reason
    repo.git("rebase", "--continue")
    repo.project.resume_due()
    assert repo.landed("one.txt") == "one by a"


def test_work_lands_on_a_base_that_is_not_checked_out(repo):
    repo.git("switch", "-qc", "feature")
    repo.agent()
    repo.add("one", "two")
    repo.project.run(parallel=2)
    assert repo.git("ls-tree", "--name-only", "main").split() == ["README.md", "one.txt", "two.txt"]
    assert repo.git("branch", "--show-current") == "feature"
    assert not (repo.path / "one.txt").exists()


def test_a_base_in_another_worktree_is_updated_there(repo):
    repo.git("worktree", "add", "-qb", "review", "../review")
    repo.configure(base="review")
    repo.agent()
    repo.add("one")
    repo.project.run()
    assert (repo.top / "review" / "one.txt").exists()
    assert not repo.git("status", "--short", cwd=repo.top / "review")


def test_without_a_configured_base_the_first_runs_branch_stays_the_base(repo):
    del repo.config["base"]
    repo.agent()
    repo.add("one", "two")
    repo.project.run()
    repo.git("switch", "-qc", "feature")
    repo.project.run()
    assert repo.landed("two.txt") == "two by a"


@pytest.mark.parametrize("before", ["true", "git switch -qc mine", "git switch -q --detach"])
def test_an_agents_own_commits_land_as_one(repo, before):
    repo.agent(script=f"{before}; {WRITE}; git add .; git commit -qm 'My own'; {WRITE}")
    repo.add("one")
    repo.project.run()
    assert repo.git("log", "--format=%s").splitlines() == ["Do one", "A person's commit"]
    assert repo.landed("one.txt") == "one by a\none by a"


@pytest.mark.parametrize("branch", ["exec", "exec/one"])
def test_a_persons_branch_is_left_alone_whatever_its_name(repo, branch):
    repo.git("switch", "-qc", branch)
    repo.commit({"old": "someone's"})
    repo.git("switch", "-q", "main")
    repo.agent()
    repo.add("one")
    repo.project.run()
    assert repo.git("ls-tree", "--name-only", "main").split() == ["README.md", "one.txt"]
    assert repo.landed("old", branch) == "someone's"


def test_a_deleted_worktree_is_restored_with_its_work(repo):
    defer_with_work(repo, "touch kept")
    shutil.rmtree(repo.worktree("one"))
    repo.project.resume_due()
    assert (repo.path / "kept").exists()
    assert "was restored from its last saved work" in repo.cli("exec", "history", "one")


def test_a_task_whose_worktree_and_ref_are_gone_starts_again(repo):
    defer_with_work(repo)
    shutil.rmtree(repo.worktree("one"))
    repo.git("update-ref", "-d", "refs/specdojo/tasks/one")
    repo.project.resume_due()
    assert repo.landed("one.txt") == "one by a"


def test_a_folder_in_the_way_is_left_alone(repo):
    (folder := repo.top / "repo.worktrees" / "one").mkdir(parents=True)
    (folder / "precious").touch()
    repo.agent()
    repo.add("one")
    repo.project.run()
    assert "in the way" in repo.project.task("one").reason
    assert (folder / "precious").exists()


def test_commits_are_made_without_a_git_identity(repo):
    repo.git("config", "--remove-section", "user")
    repo.git("config", "user.useConfigOnly", "true")
    repo.agent()
    repo.add("one")
    repo.project.run()
    assert repo.git("log", "-1", "--format=%an") == "specdojo"


def test_a_base_without_a_commit_is_refused_before_anything_is_claimed(repo):
    repo.git("update-ref", "-d", "refs/heads/main")
    repo.agent()
    repo.add("one")
    assert "no commit yet" in repo.cli("exec", "run", "--auto", code=1)
    assert repo.states() == {"one": "todo"}


@pytest.mark.parametrize("moved", [["repo"], ["repo", "repo.worktrees"]])
def test_a_moved_repository_keeps_its_deferred_work(repo, moved):
    defer_with_work(repo)
    (repo.top / "new").mkdir()
    for name in moved:
        (repo.top / name).rename(repo.top / "new" / name)
    with Project(repo.top / "new" / "repo") as project:
        project.resume_due()
    assert (repo.top / "new" / "repo" / "one.txt").read_text() == "one by a\none by a\n"


def test_a_copy_of_a_repository_does_not_work_in_the_originals_worktree(repo):
    defer_with_work(repo)
    shutil.copytree(repo.path, repo.top / "copy")
    with Project(repo.top / "copy") as project:
        project.resume_due()
    assert (repo.worktree("one") / "one.txt").read_text() == "one by a\n"
    repo.project.resume_due()
    assert repo.landed("one.txt") == "one by a\none by a"


@pytest.mark.parametrize("task", ["ログイン 修正", "a..b.lock", "$(touch pwned); `x` *?[~^:@{", "長" * 200])
def test_ids_prompts_and_paths_stay_text(tmp_path, isolated, task):
    repo = Repo(tmp_path.resolve(), "私の repo")
    try:
        command = ["sh", "-c", 'cat > "結果 1.txt"; printf %s "$SPECDOJO_TASK" > id']
        repo.agent(command=command)
        repo.cli("task", "add", task, "--prompt", "# 直して $(touch pwned)")
        repo.cli("exec", "run", "--task", task)
        assert (repo.path / "結果 1.txt").read_text().startswith("# 直して $(touch pwned)\n")
        assert (repo.path / "id").read_text() == task
        assert not list(tmp_path.rglob("pwned"))
    finally:
        repo.close()


def test_commands_work_from_any_folder_or_worktree_and_read_the_main_configuration(repo):
    defer_with_work(repo, "mkdir -p .specdojo; echo broken > .specdojo/config.toml")
    assert "one" in repo.cli("exec", "status", cwd=repo.worktree("one") / ".specdojo")


def test_a_tick_from_inside_a_git_hook_works_on_the_right_checkout(repo):
    repo.agent(script=f"{WRITE}; git add .")
    repo.add("one")
    hook_variables = {"GIT_DIR": str(repo.path / ".git"), "GIT_INDEX_FILE": str(repo.path / ".git" / "index")}
    repo.cli("exec", "run", "--auto", env=os.environ | hook_variables)
    assert repo.git("ls-tree", "--name-only", "main").split() == ["README.md", "one.txt"]


def test_a_task_is_not_completed_by_hand_while_its_work_is_unmerged(repo):
    defer_with_work(repo)
    with pytest.raises(RefusedError, match="not on main"):
        repo.project.complete("one")
    worktree = repo.worktree("one")
    repo.project.complete("one", force=True)
    assert (worktree / "one.txt").exists()


def test_no_environment_value_reaches_the_log(repo, monkeypatch):
    monkeypatch.setenv("SOME_API_KEY", "sk-from-the-shell")
    monkeypatch.setenv("PLAIN", "from-the-dump")
    repo.agent(
        script='fail "bad keys $SOME_API_KEY and $MINE, $(env | grep ^PLAIN)"',
        env={"MINE": "from-the-config"},
    )
    repo.add("one")
    repo.project.run()
    assert repo.project.task("one").reason == "bad keys $SOME_API_KEY and $MINE, PLAIN=$PLAIN"
    assert b"from-the" not in repo.log.read_bytes()
    assert repo.state.stat().st_mode & 0o077 == 0


def test_a_file_that_a_person_has_deleted_is_not_brought_back(repo):
    repo.agent(script="echo agent > README.md")
    repo.add("one")
    (repo.path / "README.md").unlink()
    repo.project.run()
    assert (repo.states(), (repo.path / "README.md").exists()) == ({"one": "review"}, False)


def test_a_configuration_that_is_stashed_in_mid_run_still_applies(repo):
    repo.configure(verify="! ls *.txt", repair_rounds=0)
    repo.agent(script=f'{WRITE}; git -C "$TOP/repo" stash -qu')
    repo.add("one", "two")
    repo.project.cycle()
    assert repo.states() == {"one": "blocked", "two": "blocked"}


def test_a_base_that_is_changed_in_mid_run_gets_all_that_is_yet_to_land(repo):
    repo.git("branch", "review")
    repo.agent(script=f"hang; {WRITE}")
    repo.add("one", "two")
    runner = repo.start("exec", "cycle")
    repo.hanging_agent()
    repo.configure(base="review")
    repo.let_go()
    runner.wait()
    assert repo.git("ls-tree", "--name-only", "review").split() == ["README.md", "one.txt", "two.txt"]
    assert repo.git("ls-tree", "--name-only", "main") == "README.md"
