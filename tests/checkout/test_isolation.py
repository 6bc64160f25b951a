"""Whatever is done with git in a worktree stays there."""

import sys

import pytest

from tests.checkout.steps import COMMIT, change, hook, program, result, sh, without_root, work

MEDDLE = """
git config user.name Intruder; git config alias.st status
git branch -f scratch; git tag -f v9; git branch -D mine || true
echo 'exit 1' > "$(git rev-parse --git-path hooks)/pre-push"
git stash clear; git gc -q --prune=now
git config core.bare true
"""


def persons_git(repo):
    refs = repo.git("for-each-ref", "refs/heads", "refs/tags", "refs/stash", "refs/remotes")
    files = [repo.path / ".git/config", repo.path / ".git/HEAD", *(repo.path / ".git/hooks").glob("*")]
    return refs, {file: file.read_bytes() for file in files}, repo.git("status", "--porcelain")


@pytest.mark.parametrize("who", ["agent", "setup", "hook", "verify"])
def test_no_program_in_a_worktree_changes_the_persons_settings_refs_or_hooks(repo, who):
    sh(repo.path, "git branch mine; echo idea > README.md; git stash -q")
    script = f"set -e\n{MEDDLE}"
    if who == "hook":
        hook(repo, script)
    elif who != "agent":
        repo.configure(**{who: script})
    before = persons_git(repo)
    assert change(repo, f"echo 1 > new\n{MEDDLE if who == 'agent' else ''}") == ["new"]
    assert persons_git(repo) == before


def test_hooks_still_work_after_an_agent_left_its_repository_bare(repo):
    hook(repo, "git status --porcelain")
    assert change(repo, "echo 1 > new; git config core.bare true") == ["new"]


def test_setup_installs_no_hook_in_the_folder_that_the_person_has_set(repo):
    (repo.top / "hooks").mkdir()
    repo.git("config", "--global", "core.hooksPath", str(repo.top / "hooks"))
    repo.configure(setup='touch "$(git rev-parse --git-path hooks)/pre-commit"')
    assert change(repo, "echo 1 > new") == ["new"]
    assert not list((repo.top / "hooks").iterdir())


def test_an_agent_sees_the_persons_branches_tags_and_settings(repo, origin):
    sh(repo.path, "git branch mine; git tag -am one v1; git remote set-head origin main")
    repo.git("config", 'odd.a "b".key', 'two\nlines "quoted" \\ # kept')
    seen = "git describe; git rev-parse mine; git symbolic-ref refs/remotes/origin/HEAD; git config --get-regexp odd"
    work(repo, f'({seen}) > "$TOP/seen"; echo 1 > new')
    assert (repo.top / "seen").read_text().strip() == sh(repo.path, seen)


def test_git_asks_for_no_message_password_or_passphrase(repo, monkeypatch):
    program(asker := repo.top / "asker", f"touch '{repo.top}/asked'; exit 1")
    for name in ("GIT_EDITOR", "VISUAL", "GIT_ASKPASS", "SSH_ASKPASS"):
        monkeypatch.setenv(name, str(asker))
    for key in ("core.editor", "sequence.editor", "core.askPass", "gpg.program"):
        repo.git("config", "--global", key, str(asker))
    repo.git("config", "--global", "commit.gpgsign", "true")
    asking = """git commit -q --allow-empty -m x; git commit -q --amend --allow-empty; git rebase -qi HEAD~
        if printf 'protocol=https\\nhost=example.invalid\\n' | git credential fill; then exit 1; fi"""
    repo.configure(setup=f"set -e; {asking}")
    hook(repo, f"set -e; {asking}")
    assert change(repo, f"{asking}; echo 1 > new") == ["new"]
    assert not (repo.top / "asked").exists()


@pytest.mark.parametrize(
    "damage",
    ["rm -rf .git", "rm -rf .git; git init -q; git add -A", "rm -rf .git/objects", "echo > .git/HEAD"],
)
def test_work_survives_the_loss_of_the_worktrees_git_folder(repo, damage):
    hook(repo, "git diff --cached --name-only | grep -qx new")
    assert change(repo, f"echo 1 > new; {COMMIT}; {damage}") == ["new"]


def test_an_empty_project_may_be_scaffolded_with_a_repository_of_its_own(repo):
    sh(repo.path, "git rm -q README.md; git commit -qm empty")
    assert change(repo, "rm -rf .git; git init -q; echo 1 > new") == ["new"]


def test_git_finds_no_outer_repository_once_the_worktrees_own_is_gone(repo):
    repo.git("init", "-q", str(repo.top))
    assert change(repo, "rm -rf .git; echo 1 > new; git add -A || true") == ["new"]
    assert repo.git("ls-files", cwd=repo.top) == ""


def test_a_verify_that_deletes_its_git_folder_does_not_spoil_the_next(repo):
    repo.configure(setup="touch made", setup_inputs=["README.md"], verify="git status && rm -rf .git")
    work(repo, 'echo 1 > "$SPECDOJO_TASK"')
    work(repo, 'echo 1 > "$SPECDOJO_TASK"', "u")
    assert repo.states() == {"t": "review", "u": "review"}, repo.project.history(last=2)


def test_a_worktree_deleted_under_its_agent_lands_neither_half_work_nor_deletions(repo):
    repo.commit({"src/a": "1\n", "LICENSE": "1\n"})
    script = """case $SPECDOJO_ATTEMPT in
        1) echo half > new; past_limit;;
        2) here=$PWD; cd ..; rm -rf "$here"; mkdir -p "$here/src"; echo 1 > "$here/src/b";;
        *) echo whole >> new;;
    esac"""
    work(repo, script)
    repo.when_due("t")
    assert result(repo).files == ["new"]
    assert repo.landed("new", "specdojo/review") == "half\nwhole"


def test_an_agents_sparse_checkout_deletes_nothing(repo):
    repo.commit({"a/kept": "1\n", "a/old": "1\n", "b/kept": "1\n"})
    assert change(repo, "git sparse-checkout set a; rm a/old") == ["a/old"]


def test_a_task_goes_on_after_the_persons_gc_took_what_its_history_borrowed(repo):
    sh(
        repo.path,
        "git switch -qc spike; echo spike > spike; git add spike; git commit -qm spike; git switch -q main",
    )
    script = f"""if first; then git checkout -q spike -- spike; {COMMIT}; git rm -q spike; echo 1 > new; {COMMIT}
        fail stuck; fi; git log -p; git status; echo 2 >> new; {COMMIT}"""
    assert work(repo, script).state == "blocked"
    sh(repo.path, "git branch -qD spike; git reflog expire --expire=now --all; git gc -q --prune=now")
    repo.project.unblock("t")
    repo.project.cycle()
    assert result(repo).files == ["new"]
    assert repo.landed("new", "specdojo/review") == "1\n2"


def test_the_persons_gc_takes_nothing_from_a_task_whose_start_they_amended(repo):
    purge = "git commit -q --amend -m other; git reflog expire --expire=now --all; git gc -q --prune=now"
    assert change(repo, f'echo 1 > new; {COMMIT}; (cd "$TOP/repo"; {purge}); git log') == ["new"]
    sh(repo.path, purge)
    repo.project.accept("t")
    assert repo.landed("new") == "1"
    repo.git("fsck")


@pytest.mark.parametrize(
    "aside", ["git stash -qu", f"git switch -qc idea; {COMMIT}; git switch -q -; git pack-refs --all"]
)
def test_a_worktree_with_a_stash_or_a_branch_of_its_own_outlasts_accept_and_gc(repo, aside):
    sh(repo.path, "git branch spike $(git commit-tree -m spike HEAD^{tree})")
    work(repo, f"echo 1 > idea; {aside}; echo 1 > new")
    folder = repo.worktree("t")
    sh(repo.path, "git branch -qD spike; git gc -q --prune=now")
    repo.project.accept("t")
    assert "it has work in refs/" in repo.cli("gc")
    assert folder.exists()


def test_empty_leftover_folders_are_not_in_a_worktrees_way(repo):
    (repo.top / "repo.worktrees/t/.vite/deps").mkdir(parents=True)
    assert change(repo, "echo 1 > new") == ["new"]


def test_someone_elses_files_in_a_worktrees_place_are_left_alone(repo):
    (folder := repo.top / "repo.worktrees/t").mkdir(parents=True)
    (folder / "notes").write_text("mine")
    assert "is in the way" in work(repo, "echo 1 > new").reason
    assert [file.name for file in folder.iterdir()] == ["notes"]


def test_read_only_folders_stop_neither_a_repair_nor_the_removal(repo):
    specdojo = f"{without_root()} '{sys.executable}' -m specdojo"
    repo.commit({"src/a": "1\n", ".gitignore": "cache/\n"})
    repo.configure(setup="mkdir -p cache/x; touch cache/x/y; chmod -R a-w cache")
    repo.agent(script="if first; then echo 2 > src/a; chmod -R a-w .; else rm -f src/a; echo 4 > src/a; fi")
    repo.add("t")
    sh(repo.path, f"{specdojo} exec cycle")
    repo.commit({"src/a": "3\n"})
    sh(repo.path, f"{specdojo} exec cycle; {specdojo} review accept t; {specdojo} gc")
    assert repo.landed("src/a") == "4"
    assert not list((repo.top / "repo.worktrees").iterdir())
