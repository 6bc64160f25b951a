"""A night and a morning in each kind of repository."""

import subprocess

import pytest

from specdojo import Project
from tests.checkout.steps import COMMIT, change, hook, is_stored, needs, result, sh, work

IDENTITY = "git config --global user.name Test; git config --global user.email test@example.invalid"


def remake(repo, script):
    """The script makes the project's checkout anew, and finds the old one at `source`."""
    repo.project.close()
    repo.commit({"a/file": "1\n", "b/file": "1\n"})
    repo.commit({"b/file": "2\n"})
    sh(repo.top, f"{IDENTITY}; git config --global protocol.file.allow always; mv repo source; {script}")
    repo.configure()
    repo.project = Project(repo.path)


def night_and_morning(repo):
    """Two tasks that use git, one on top of the other, and a person who commits in between."""
    repo.configure(verify='test -f b/file && test -n "$(git diff --name-only main)"')
    repo.agent(script=f'set -e; echo "$SPECDOJO_TASK" | tee -a a/file >> b/file; {COMMIT}; git log -p')
    repo.add("t")
    repo.add("u", after=["t"])
    repo.project.cycle()
    assert repo.states() == {"t": "review", "u": "review"}, repo.project.history(last=2)
    repo.commit({"a/mine": "1\n"})
    repo.project.accept_all()
    assert repo.landed("b/file") == "2\nt\nu"
    assert (repo.path / "a/file").read_text() == "1\nt\nu\n"
    assert repo.git("status", "--porcelain", "--", ":!.specdojo") == ""
    repo.git("fsck")


def from_scratch(option):
    return f"git init -q -b main {option} repo; cp -R source/a source/b repo; cd repo; {COMMIT}"


def test_a_reftable_repository_works(repo):
    if subprocess.run(
        ["git", "init", "--ref-format=reftable", repo.top / "x"], capture_output=True
    ).returncode:
        pytest.skip("needs git 2.45")
    remake(
        repo, f"git config --global init.defaultRefFormat reftable; {from_scratch('--ref-format=reftable')}"
    )
    night_and_morning(repo)


def test_a_sha_256_repository_works(repo):
    remake(repo, from_scratch("--object-format=sha256"))
    night_and_morning(repo)


def test_a_sparse_checkout_stays_sparse_and_its_tasks_have_every_file(repo):
    remake(repo, "git clone -q source repo; git -C repo sparse-checkout set --sparse-index a .specdojo")
    night_and_morning(repo)
    assert not (repo.path / "b").exists()


@pytest.mark.parametrize("omitted", ["blob:none", "tree:0"])
def test_a_partial_clone_fetches_what_a_task_needs(repo, omitted):
    clone = f'git clone -q --sparse --filter={omitted} "file://$PWD/source" repo'
    remake(
        repo, f"git -C source config uploadpack.allowFilter true; {clone}; git -C repo sparse-checkout set a"
    )
    night_and_morning(repo)


def test_a_shallow_clone_works(repo):
    remake(repo, 'git clone -q --depth=1 "file://$PWD/source" repo')
    night_and_morning(repo)


def test_a_clone_that_borrows_its_objects_and_splits_its_index_works(repo):
    remake(repo, "git config --global core.splitIndex true; git clone -q --shared source repo")
    night_and_morning(repo)


def test_a_linked_worktree_of_a_bare_repository_works(repo):
    remake(repo, "git clone -q --bare source bare.git; git -C bare.git worktree add -q ../repo main")
    night_and_morning(repo)


def test_a_linked_worktree_that_has_the_base_gets_the_work(repo):
    remake(repo, "git -C source switch -qc other; git -C source worktree add -q ../repo main")
    (repo.top / "source/.specdojo/config.toml").unlink()
    (repo.top / "source/.specdojo/config.toml").symlink_to(repo.path / ".specdojo/config.toml")
    night_and_morning(repo)
    assert (repo.top / "source/a/file").read_text() == "1\n"


def test_a_project_that_is_a_submodule_leaves_nothing_in_its_superproject(repo):
    remake(repo, 'git init -q; git submodule add -q "$PWD/source" repo')
    night_and_morning(repo)
    assert "worktrees" not in repo.git("status", "--porcelain", cwd=repo.top)


def test_line_endings_are_converted_as_the_person_has_set(repo):
    repo.git("config", "core.autocrlf", "true")
    assert change(repo, "grep -q \"$(printf '\\r')\" README.md; printf 'a\\r\\n' > new; touch README.md") == [
        "new"
    ]
    assert repo.git("cat-file", "-s", "specdojo/review:new") == "2"


def test_an_identity_that_depends_on_the_folder_is_the_agents_and_the_commits(repo):
    (repo.top / "work").write_text("[user]\nemail = work@example.invalid\n")
    sh(repo.path, f"{IDENTITY}; git config --remove-section user")
    repo.git("config", "--global", f"includeIf.gitdir:{repo.path}/.path", str(repo.top / "work"))
    work(repo, "git config user.email > new")
    repo.project.accept("t")
    assert {repo.landed("new"), *repo.git("log", "-1", "--format=%ae %ce").split()} == {
        "work@example.invalid"
    }


@needs("ssh-keygen")
def test_accepted_commits_are_signed_if_the_person_signs(repo):
    script = """ssh-keygen -q -t ed25519 -N '' -f ../key; echo "* $(cat ../key.pub)" > ../signers
        git config gpg.format ssh; git config gpg.ssh.allowedSignersFile "$PWD/../signers"
        git config user.signingKey "$PWD/../key"; git config commit.gpgsign true"""
    remake(repo, f"git clone -q source repo; cd repo; {script}")
    night_and_morning(repo)
    assert repo.git("log", "-2", "--format=%G? %s").split("\n") == ["G Do u", "G Do t"]


@pytest.fixture
def lfs(repo, origin):
    sh(repo.path, "git lfs install --local; git lfs track '*.bin'")
    repo.commit({".gitattributes": (repo.path / ".gitattributes").read_text(), "old.bin": "old\n"})
    return repo


@needs("git-lfs")
def test_lfs_files_are_whole_in_worktrees_and_pointers_in_git_whatever_their_size(lfs):
    lfs.configure(verify="grep -qx old old.bin && test $(wc -c < big.bin) = 10000001")
    assert change(lfs, "grep -qx old old.bin; head -c 10000001 /dev/zero > big.bin") == ["big.bin"]
    lfs.project.accept("t")
    assert lfs.landed("big.bin").startswith("version https://git-lfs")
    assert (lfs.path / "big.bin").stat().st_size == 10_000_001
    assert lfs.git("status", "--porcelain", "--", ":!.specdojo") == ""


@needs("git-lfs")
def test_lfs_files_in_review_outlast_a_prune(lfs):
    lfs.configure(verify="grep -qx new new.bin")
    work(lfs, f"echo new > new.bin; {COMMIT}")
    lfs.git("lfs", "prune")
    assert work(lfs, "cp new.bin copy", "u").state == "review"
    lfs.git("lfs", "prune")
    lfs.project.accept_all()
    assert (lfs.path / "new.bin").read_text() == (lfs.path / "copy").read_text() == "new\n"


@needs("git-crypt")
def test_git_crypt_files_are_plain_in_worktrees_and_encrypted_in_git(repo):
    sh(repo.path, "git-crypt init")
    first = "made-up-1, and long enough for git-crypt to show it in a diff\n"
    repo.commit({".gitattributes": "*.conf filter=git-crypt diff=git-crypt\n", "app.conf": first})
    repo.configure(verify="grep -q made-up-2 app.conf")
    hook(repo, "git diff --cached | grep -q made-up-2")
    work(repo, f"grep -q made-up-1 app.conf; echo made-up-2 | tee new.conf >> app.conf; {COMMIT}")
    assert "+made-up-2" in repo.project.diff("t")
    repo.project.accept("t")
    assert (repo.path / "app.conf").read_text() == f"{first}made-up-2\n"
    assert not is_stored(repo, "made-up")


@pytest.fixture
def superproject(repo):
    remake(repo, f'git clone -q source repo; cd repo; git submodule add -q "$PWD/../source" lib; {COMMIT}')
    return repo


def test_submodules_that_setup_checks_out_are_there_for_the_agent_and_for_verify(superproject):
    repo = superproject
    repo.configure(setup="git submodule update -q --init; touch lib/built", verify="test -f lib/a/file")
    assert change(repo, "cp lib/a/file new") == ["new"]
    folder = repo.worktree("t")
    repo.project.accept("t")
    assert not folder.exists()
    assert repo.git("status", "--porcelain", "--", "lib") == ""


@pytest.mark.parametrize(
    "script",
    [
        "echo 1 > lib/work",
        "git submodule update -q --init; echo 1 > lib/work",
        f"git submodule update -q --init; cd lib; echo 1 > work; {COMMIT}; cd ..; {COMMIT}",
    ],
)
def test_work_in_a_submodule_blocks_the_task_and_outlasts_gc(superproject, script):
    repo = superproject
    assert work(repo, f"echo 1 > new; {script}").cause == "submodule"
    folder = repo.worktree("t")
    repo.project.cancel("t")
    repo.cli("gc")
    assert (folder / "lib/work").exists()


def test_a_submodule_is_removed_by_git_rm_but_not_with_its_empty_folder(superproject):
    assert change(superproject, "rmdir lib; echo 1 > new") == ["new"]
    work(superproject, "git rm -q lib", "u")
    assert result(superproject, "u").files == [".gitmodules", "lib"]


def test_a_submodule_follows_its_pointer_when_a_worktree_is_moved_for_a_repair(superproject):
    repo = superproject
    repo.configure(setup="git submodule update -q --init")
    work(repo, "cp lib/b/file README.md")
    sh(repo.path, "git -C lib checkout -q HEAD~; echo theirs > README.md; git commit -qam older")
    repo.project.cycle()
    assert result(repo).files == ["README.md"]
    assert repo.landed("README.md", "specdojo/review") == "1"
